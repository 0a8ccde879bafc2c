#pragma once

// The parent's end of bench/cases/worker_protocol.hpp.

#include <unordered_set>

#include "bench/cases/selection.hpp"
#include "bench/process/child_process.hpp"

namespace headroom {

/// A worker stopped before its first case, and has printed why. `headroom` exits with its code.
struct WorkerRefusal {
  int exit_code = 0;
};

/// A benchmark binary runs one operation, and a Python worker runs one backend. A trace has workers of its
/// own.
bool share_a_worker(const Case& a, const Case& b);

/// One process, working through cases that share a worker.
class Worker {
 public:
  /// Starts it and waits for its context. Throws WorkerRefusal or UnavailableError.
  Worker(const Selection& settings, std::vector<Case> cases, Seconds case_timeout);

  [[nodiscard]] const Context& context() const { return context_; }

  /// The next case's row, or nothing once the process has ended, which may leave cases for another worker. A
  /// crash or a hang becomes the row of the case that caused it, so every worker yields at least one row.
  /// Throws Interrupted if somebody asked the worker to stop.
  std::optional<Row> next_row();

 private:
  std::optional<Row> row_of_death();

  std::string program_;
  std::vector<Case> cases_;
  std::unordered_set<std::string> unanswered_;
  Seconds case_timeout_;
  ChildProcess process_;
  Context context_;
  std::string running_;  ///< The case that has begun and has no row yet.
  bool ended_ = false;
};

/// The card that `settings` choose, as a worker describes it. Throws as a Worker does.
GpuLimits local_gpu(const Selection& settings);

}  // namespace headroom
