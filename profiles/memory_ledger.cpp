#include "profiles/memory_ledger.hpp"

#include <algorithm>

namespace headroom {

void MemoryLedger::apply(const MemoryEvent& event) {
  using Kind = MemoryEvent::Kind;
  switch (event.kind) {
    case Kind::allocate:
      forget(event.address);  // An address that comes again was freed unseen.
      allocations_.emplace(event.address, event);
      pooled_bytes_ += event.pooled ? event.bytes : 0;
      return grow(event.bytes, event.stack);
    case Kind::free: return forget(event.address);
    case Kind::end_context: return forget_context(event.context);
    case Kind::fail: ++failures_[event.bytes]; return;
    case Kind::create:
      if (handles_.try_emplace(event.handle, Physical{event.bytes, 1, event.stack}).second)
        grow(event.bytes, event.stack);
      return;
    case Kind::retain:
    case Kind::map:
      if (const auto physical = handles_.find(event.handle); physical != handles_.end()) {
        ++physical->second.references;
        if (event.kind == Kind::map) mappings_[event.address] = event.handle;
      }
      return;
    case Kind::release: return drop_reference(event.handle);
    case Kind::unmap: {
      const auto first = mappings_.lower_bound(event.address);
      const auto end = mappings_.lower_bound(event.address + event.bytes);
      std::for_each(first, end, [&](const auto& mapping) { drop_reference(mapping.second); });
      mappings_.erase(first, end);
    }
  }
}

void MemoryLedger::grow(int64_t bytes, StackId stack) {
  live_sizes_.emplace(bytes, stack);
  Holding& holding = holdings_[stack];
  holding = {holding.bytes + bytes, holding.count + 1};
  live_bytes_ += bytes;
  if (live_bytes_ <= peak_bytes_) return;
  peak_bytes_ = live_bytes_;
  largest_at_peak_.clear();
  stacks_at_peak_.clear();
  for (const auto& [size, maker] : live_sizes_) {
    if (largest_at_peak_.size() == kLargestKept) break;
    largest_at_peak_.push_back(size);
    stacks_at_peak_.push_back(maker);
  }
}

void MemoryLedger::shrink(int64_t bytes, StackId stack) {
  live_sizes_.erase(live_sizes_.find({bytes, stack}));
  Holding& holding = holdings_[stack];
  holding = {holding.bytes - bytes, holding.count - 1};
  if (holding.count == 0) holdings_.erase(stack);
  live_bytes_ -= bytes;
}

void MemoryLedger::forget(uint64_t address) {
  const auto entry = allocations_.extract(address);
  if (!entry) return;
  const MemoryEvent& allocation = entry.mapped();
  pooled_bytes_ -= allocation.pooled ? allocation.bytes : 0;
  shrink(allocation.bytes, allocation.stack);
}

void MemoryLedger::forget_context(uint64_t context) {
  std::vector<uint64_t> addresses;
  for (const auto& [address, allocation] : allocations_) {
    if (allocation.context == context) addresses.push_back(address);
  }
  for (const uint64_t address : addresses) forget(address);
}

void MemoryLedger::drop_reference(uint64_t handle) {
  const auto physical = handles_.find(handle);
  if (physical == handles_.end() || --physical->second.references > 0) return;
  shrink(physical->second.bytes, physical->second.stack);
  handles_.erase(physical);
}

}  // namespace headroom
