#pragma once

// How a benchmark binary, started with --worker, talks to `headroom run`. It reads its cases from standard
// input as a suite, and answers on a descriptor of its own, so that nothing a library prints can get in the
// way. Each line is one JSON object: {"context": ...} once, then {"begin": NAME} and {"row":
// ...} for each case.

#include <string>

#include "analysis/result/result.hpp"

namespace headroom {

inline constexpr int kWorkerDescriptor = 3;

// A worker's exit codes, beside 0 once it has sent every row. It prints the message for the first two itself.
inline constexpr int kWorkerBadInput = 2;
inline constexpr int kWorkerNoGpu = 3;
inline constexpr int kWorkerPoisoned =
    4;  ///< The last row's case broke the CUDA context: start another worker.

/// Each call throws UnavailableError if nobody is listening.
class WorkerChannel {
 public:
  WorkerChannel() = default;
  explicit WorkerChannel(int descriptor) : descriptor_(descriptor) {}

  void send_context(const Context& context) const;
  void send_begin(const std::string& name) const;
  void send_row(const Row& row) const;

 private:
  void send(std::string_view key, const std::string& json) const;

  int descriptor_ = kWorkerDescriptor;
};

}  // namespace headroom
