#pragma once

// Compares the values of one axis with each other, within the same files: our kernels against a peer's, say.

#include <deque>
#include <filesystem>
#include <string>
#include <vector>

#include "analysis/compare/compare.hpp"
#include "analysis/compare/winners.hpp"

namespace headroom {

struct AxisComparison {
  /// One value of the axis, against the baseline.
  /// It has only the cases that both have, named without the axis.
  struct Variant {
    std::string value;
    std::vector<CaseComparison> cases;
    std::size_t unmatched = 0;
  };

  std::string axis;
  std::string baseline;
  /// A slower variant is what the user came to see, and no regression. A lost row or a failed variant is.
  Verdict verdict = Verdict::pass;
  std::vector<std::string> objections;
  std::vector<std::string> notes;
  std::vector<Variant> variants;
  std::vector<Standing> standings;
  std::deque<Side> sides;  ///< What the variants' cases point into.
};

/// `axis` is a key of `params`, or "key=value" to choose the baseline, which is otherwise the first value in
/// the files. Throws InputError if no row has the axis or the value.
AxisComparison compare_by_axis(const std::vector<std::filesystem::path>& files, const std::string& axis,
                               const CompareOptions& options = {});

}  // namespace headroom
