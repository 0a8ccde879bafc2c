#include "profiles/held_memory.hpp"

#include <algorithm>
#include <numeric>

namespace headroom {

std::string_view HeldPeak::likely_cause() const {
  constexpr std::array<std::string_view, 5> kWords{"thread stacks", "instantiated graphs",
                                                   "memory that a pool keeps", "loaded modules",
                                                   "streams, handles and rounding"};
  return kWords.at(std::max_element(by_cause.begin(), by_cause.begin() + kWords.size()) - by_cause.begin());
}

void HeldMemoryLedger::apply(const HeldReading& sample, const MemoryLedger& allocations) {
  using enum MemoryCause;
  if (sample.context_ended) balances_ = {};
  const int64_t plain_bytes = allocations.live_bytes() - allocations.pooled_bytes();
  int64_t change = sample.bytes - plain_bytes - std::reduce(balances_.begin(), balances_.end());

  // Memory can go back unseen, as a pool's does while the program waits for the GPU. So a fall comes out of
  // the call's own kind first, and then out of the others.
  for (const MemoryCause cause : {sample.cause, pools, other, graphs, modules, thread_stacks}) {
    const int64_t charged = std::max(change, -balance(cause));
    balance(cause) += charged;
    change -= charged;
  }

  HeldPeak now{.bytes = std::max<int64_t>(sample.bytes - balance(context), 0), .by_cause = balances_};
  int64_t& kept_by_pools = now.by_cause.at(static_cast<std::size_t>(pools));
  kept_by_pools = std::max<int64_t>(kept_by_pools - allocations.pooled_bytes(), 0);
  if (!peak_ || now.bytes >= peak_->bytes) peak_ = now;
}

}  // namespace headroom
