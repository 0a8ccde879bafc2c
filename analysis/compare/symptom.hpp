#pragma once

// What a bisection follows: the regressions of the bad commit, and whether another commit has them too.

#include "analysis/compare/compare.hpp"

namespace headroom {

class Symptom {
 public:
  enum class Showing {
    present,
    absent,
    likely_absent,  ///< More runs would make sure.
    doubtful,       ///< More runs may tell.
    hidden,         ///< No run will: its case is missing, or fails in another way.
  };

  /// The regressions in `bad`, except those in `control`, which compares the good commit with itself.
  Symptom(const Comparison& bad, const Comparison& control);

  [[nodiscard]] bool exists() const { return !signs_.empty() || !objections_.empty(); }

  /// In a comparison of the good commit with another. One sign is enough for it to be present.
  [[nodiscard]] Showing in(const Comparison& comparison) const;

  /// Each regression in `comparison` that is part of the symptom, in words.
  [[nodiscard]] std::vector<std::string> signs_in(const Comparison& comparison) const;

 private:
  struct Sign {
    Change change = Change::broke;
    double time_ratio = 1;
  };

  std::multimap<std::string, Sign> signs_;  ///< By case.
  /// They are followed only if no case has a regression of its own, as when all are a little slower.
  std::vector<std::string> objections_;
};

/// Whether some case is slower by more than the threshold, although noise could explain that.
bool has_unsure_slowdown(const Comparison& comparison);

}  // namespace headroom
