#include "analysis/record/memory_use.hpp"

#include <algorithm>
#include <utility>

#include "analysis/collect.hpp"
#include "analysis/result/call_site.hpp"

namespace headroom {

void MemoryUse::apply(const MemoryEvent& event) {
  if (event.cache != FrameworkCache::pytorch) {
    if (event.kind == MemoryEvent::Kind::free) segments_.erase(event.address);
    use(event);
  } else if (event.kind == MemoryEvent::Kind::allocate) {
    segments_[event.address] = {event.bytes};
  }
}

void MemoryUse::apply(const TensorEvent& event) {
  using enum MemoryEvent::Kind;
  const int64_t before = in_use_.live_bytes();
  use({.kind = event.bytes > 0 ? allocate : free,
       .address = event.address,
       .bytes = event.bytes,
       .stack = event.stack});
  if (in_use_.live_bytes() == before) return;  // The block is older than the hooks.
  tensor_bytes_ += in_use_.live_bytes() - before;
  occupy(event);
  if (event.bytes > 0 &&
      (stack_peaks_.size() < StackTable::kMaxStacks || stack_peaks_.contains(event.stack))) {
    int64_t& peak_bytes = stack_peaks_[event.stack];
    peak_bytes = std::max(peak_bytes, tensor_bytes_);
  }
  reserved_bytes_[event.device] = event.reserved_bytes;
  int64_t reserved_bytes = 0;
  for (const auto& [device, bytes] : reserved_bytes_) reserved_bytes += bytes;
  const TensorPeaks peaks = tensor_peaks_.value_or(TensorPeaks{});
  tensor_peaks_ = {std::max(peaks.tensor_bytes, tensor_bytes_),
                   std::max(peaks.reserved_bytes, reserved_bytes),
                   std::max(peaks.occupied_bytes, occupied_bytes_)};
}

void MemoryUse::use(const MemoryEvent& event) {
  const bool may_fall = event.kind != MemoryEvent::Kind::allocate && event.kind != MemoryEvent::Kind::create;
  if (may_fall && std::exchange(is_at_peak_, false)) at_peak_ = in_use_.holdings();
  const int64_t peak_bytes = in_use_.peak_bytes();
  in_use_.apply(event);
  is_at_peak_ |= in_use_.peak_bytes() > peak_bytes;
}

void MemoryUse::occupy(const TensorEvent& event) {
  const auto found = std::make_reverse_iterator(segments_.upper_bound(event.address));
  if (found == segments_.rend() ||
      std::cmp_greater_equal(event.address - found->first, found->second.bytes)) {
    occupied_bytes_ += event.bytes;  // An expandable segment can give back any page that has no tensor.
    return;
  }
  Segment& segment = found->second;
  if (event.bytes > 0 && segment.tensors++ == 0) occupied_bytes_ += segment.bytes;
  if (event.bytes < 0 && --segment.tensors == 0) occupied_bytes_ -= segment.bytes;
}

std::vector<MemoryOwner> owners_of(const Holdings& holdings, const StackTable& stacks) {
  std::vector<std::pair<StackId, Holding>> largest_first(holdings.begin(), holdings.end());
  std::ranges::sort(largest_first, std::greater(),
                    [](const auto& entry) { return std::pair(entry.second.bytes, entry.first); });
  std::map<std::pair<std::string, StackId>, MemoryOwner> by_site;
  for (const auto& [id, holding] : largest_first) {
    const CallStack stack = stacks[id];
    const bool is_native = !stack.empty() && !stack.front().object.empty();  // Its names are not known yet.
    MemoryOwner& owner =
        by_site.try_emplace({call_site(stack), is_native ? id : 0}, MemoryOwner{.stack = stack})
            .first->second;
    owner.bytes += holding.bytes;
    owner.count += holding.count;
  }
  std::vector<MemoryOwner> owners = values_of(by_site);
  std::ranges::stable_sort(owners, std::greater(), &MemoryOwner::bytes);
  owners.resize(std::min(owners.size(), MemoryLedger::kLargestKept));
  return owners;
}

std::map<std::string, int64_t> site_peaks_of(const MemoryUse::StackPeaks& peaks, const StackTable& stacks) {
  std::map<std::string, int64_t> by_site;
  for (const auto& [id, bytes] : peaks) {
    const CallStack stack = stacks[id];
    if (stack.empty() || !stack.front().object.empty()) continue;
    int64_t& peak_bytes = by_site[call_site(stack)];
    peak_bytes = std::max(peak_bytes, bytes);
  }
  return by_site;
}

}  // namespace headroom
