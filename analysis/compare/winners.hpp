#pragma once

// Which value of an axis is the fastest for each shape: which backend wins where.

#include <deque>
#include <span>

#include "analysis/compare/side.hpp"

namespace headroom {

struct Standing {
  std::string name;  ///< Of the case, without the axis.
  std::string winner;
  double seconds = 0;                    ///< The winner's.
  std::vector<std::string> tied;         ///< The others that are within the threshold of it.
  std::string best_other;                ///< The fastest value other than the baseline.
  std::optional<double> baseline_ratio;  ///< The baseline's time over that one's.
};

/// One for each case that at least two sides have, and one has timed. `values` name the sides.
std::vector<Standing> standings_of(const std::deque<Side>& sides, std::span<const std::string> values,
                                   std::size_t baseline, double threshold);

}  // namespace headroom
