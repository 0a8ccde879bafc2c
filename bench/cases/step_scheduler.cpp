#include "bench/cases/step_scheduler.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

void require_schedulable(std::span<const TracedRequest> requests, const StepLimits& limits) {
  if (limits.token_budget < 1) throw InputError("token_budget is 0; it must be at least 1");
  if (limits.max_requests < 1) throw InputError("max_requests is 0; it must be at least 1");
  int64_t tokens = 0;
  int64_t output_tokens = 0;
  int64_t longest_output = 0;
  for (const TracedRequest& request : requests) {
    tokens += request.final_tokens();
    output_tokens += request.output_tokens;
    longest_output = std::max(longest_output, request.output_tokens);
  }
  if (output_tokens > kMostTraceOutputTokens) {
    throw InputError(fmt::format("the trace has {} output tokens, and the limit is {}; use a part of it",
                                 with_commas(output_tokens), with_commas(kMostTraceOutputTokens)));
  }
  const int64_t fewest_steps =
      std::max({tokens / limits.token_budget, output_tokens / limits.max_requests, longest_output});
  if (fewest_steps > kMostTraceSteps) {
    throw InputError(fmt::format(
        "the trace takes at least {} steps, and the limit is {}; use a part of it, or raise token_budget or "
        "max_requests",
        with_commas(fewest_steps), with_commas(kMostTraceSteps)));
  }
}

bool StepScheduler::advance() {
  std::erase_if(running_, [](const Running& each) { return each.tokens == each.request.final_tokens(); });
  if (running_.empty() && waiting_.empty()) return false;
  ++number_;
  batch_.clear();
  output_tokens_ = 0;
  int64_t budget = limits_.token_budget;
  const auto serve = [&](Running& each) {
    const int64_t new_tokens = std::clamp<int64_t>(each.request.prompt_tokens - each.tokens, 1, budget);
    budget -= new_tokens;
    each.tokens += new_tokens;
    if (each.tokens >= each.request.prompt_tokens) ++output_tokens_;
    batch_.push_back({1, new_tokens, limits_.prefix + each.tokens});
  };
  // Each of these had a token in the last step, so the budget has one for each now.
  for (Running& each : running_) serve(each);
  for (; budget > 0 && !waiting_.empty() && std::ssize(running_) < limits_.max_requests;
       waiting_ = waiting_.subspan(1))
    serve(running_.emplace_back(Running{waiting_.front()}));
  return true;
}

}  // namespace headroom
