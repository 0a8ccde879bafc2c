#pragma once

// Continuous batching, as a generator of shapes. It has no clock: every request waits from the start, and
// they are admitted in order as soon as there is room.

#include <span>
#include <vector>

#include "bench/cases/request_trace.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

inline constexpr int64_t kMostTraceSteps = 10'000'000;
inline constexpr int64_t kMostTraceOutputTokens = 1'000'000'000;

struct StepLimits {
  int64_t token_budget = 0;  ///< The most new tokens in a step.
  int64_t max_requests = 0;
  int64_t prefix = 0;  ///< Cached tokens that come before every prompt.
};

/// Throws InputError for limits that make no sense, and for a trace that would take too long to go through.
void require_schedulable(std::span<const TracedRequest> requests, const StepLimits& limits);

/// Each step gives every decoding request one token, and fills the rest of the budget with chunks of prompts.
class StepScheduler {
 public:
  /// The requests must outlive it.
  StepScheduler(std::span<const TracedRequest> requests, const StepLimits& limits)
      : waiting_(requests), limits_(limits) {}

  /// Moves to the next step. False once every request is done.
  bool advance();

  [[nodiscard]] int64_t number() const { return number_; }
  [[nodiscard]] const std::vector<RequestRun>& batch() const { return batch_; }
  /// One for each decoding request, and one for each prompt that ends in this step.
  [[nodiscard]] int64_t output_tokens() const { return output_tokens_; }

 private:
  struct Running {
    TracedRequest request;
    int64_t tokens = 0;  ///< In its cache.
  };

  std::span<const TracedRequest> waiting_;
  StepLimits limits_;
  std::vector<Running> running_;  ///< In order of admission. Only the last can be inside its prompt.
  std::vector<RequestRun> batch_;
  int64_t number_ = 0;
  int64_t output_tokens_ = 0;
};

}  // namespace headroom
