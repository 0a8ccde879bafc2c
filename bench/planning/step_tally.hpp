#pragma once

#include "bench/cases/case.hpp"

namespace headroom {

/// Copies a step's outcome and figures from the row that was planned or measured for it.
void take_figures(const Row& row, ReplayedStep& step);

/// Folds the rows of a trace's steps, planned or measured, into the row of the trace.
class StepTally {
 public:
  explicit StepTally(const Case& trace);

  /// The steps must come in the trace's order.
  void add(int64_t number, const Row& step);

  /// The first of the steps that failed, or were skipped. 0 if there is none.
  [[nodiscard]] int64_t first_failure() const { return first_failure_; }
  [[nodiscard]] int64_t first_skip() const { return first_skip_; }

  /// It has the status of the first failure, or else of the first skip, and the peaks of all the steps.
  [[nodiscard]] const Row& row() const { return row_; }

 private:
  void add_launch(const LaunchRecord& launch);

  Row row_;
  int64_t first_failure_ = 0;
  int64_t first_skip_ = 0;
};

}  // namespace headroom
