#pragma once

// Finds the first commit with a regression. Each commit is measured in turns with the good one, so a machine
// that changes its speed during the search misleads no step.

#include "analysis/compare/compare.hpp"
#include "bench/process/git_bisection.hpp"
#include "bench/runner/experiment.hpp"

namespace headroom {

struct BisectSettings {
  std::string good;  ///< Commits, of which this one is an ancestor of the other.
  std::string bad;
  Experiment experiment;
  CompareOptions gates;
  int64_t rounds = 3;
  int64_t most_rounds = 12;  ///< For a commit that is still unsure after `rounds`.
  std::filesystem::path cache;
  std::filesystem::path results;
};

struct Bisection {
  struct Step {
    std::string commit;
    Mark verdict = Mark::skip;
    int64_t rounds = 0;
    std::vector<std::string> details;  ///< Its regressions, or why it was skipped.
  };

  std::vector<Step> steps;            ///< Without the two ends.
  std::vector<std::string> suspects;  ///< One, unless commits were skipped. None if there is no regression.
  std::vector<std::string> findings;  ///< The regressions of the earliest commit that is known to be bad.
};

/// Throws UnavailableError if either end cannot be built or measured, or if noise hides whether they differ.
Bisection bisect(const Repository& repository, const BisectSettings& settings);

}  // namespace headroom
