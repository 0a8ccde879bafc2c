#pragma once

// How a benchmark binary, started with --worker, talks to `headroom run`. It reads its cases from standard
// input as a suite, and answers on a descriptor of its own, so that nothing a library prints can get in the
// way. Each line is one JSON object: {"context": ...} once,
// then {"begin": NAME} and {"row": ...} for each case.

#include <string>

#include "analysis/result/result.hpp"

namespace headroom {

inline constexpr int kWorkerDescriptor = 3;

// A worker's exit codes, beside 0 once it has sent every row. It prints the message for the first two itself.
inline constexpr int kWorkerBadInput = 2;
inline constexpr int kWorkerNoGpu = 3;
/// The last row's case broke the CUDA context: start another worker.
inline constexpr int kWorkerPoisoned = 4;

// Each of these throws UnavailableError if nobody is listening.
void send_context(const Context& context);
void send_begin(const std::string& name);
void send_row(const Row& row);

}  // namespace headroom
