#pragma once

// Finds speed cliffs: steps in time between neighbouring values that the growth in work does not explain.
//
// Everything is in logarithms of value and time, where any power law is a straight line and noise is
// relative. Across each gap between two timed values, the rise is compared with the trend on the gap's two
// sides. A gap that rises or falls too much is halved until its ends are neighbours, which are then timed
// again until the step is clear of the noise. A gap that is only a little off is timed again before it is
// dismissed.

#include <set>
#include <vector>

#include "analysis/search/cliff.hpp"
#include "analysis/search/search_range.hpp"

namespace headroom {

/// The smallest speed cliff, as a ratio of times beyond the trend.
inline constexpr double kSpeedCliffRatio = 1.25;

/// The times of a search so far, and what follows from them. It makes no trials itself.
class SpeedJudge {
 public:
  struct Step {
    int64_t below = 0;
    int64_t above = 0;
  };
  struct Reading {
    std::vector<Step> cliffs;
    std::vector<Step> open;         ///< Gaps that may hold a cliff.
    std::optional<Step> inversion;  ///< The value that most undercuts a smaller one, with no cliff between.
    std::set<int64_t> wanted;       ///< The values to time next, for the first time or again.
  };

  /// Takes note of one attempt, first or repeated.
  void add(int64_t value, const Trial& trial);

  [[nodiscard]] Reading read(const SearchRange& range, const Trials& trials) const;

  /// A low quantile of a value's attempts, if any was timed.
  [[nodiscard]] std::optional<double> seconds_at(int64_t value) const;

 private:
  std::map<int64_t, std::vector<double>> log_seconds_;
  std::map<int64_t, std::size_t> attempts_;  ///< Timed or not.
};

}  // namespace headroom
