#include "analysis/record/idle_clock.hpp"

#include <algorithm>

namespace headroom {

void IdleClock::add(Span span) {
  queue_.push_back(std::move(span));
  std::ranges::push_heap(queue_, std::greater(), &Span::start_ns);
  if (queue_.size() >= kQueued) take_earliest();
}

void IdleClock::finish() {
  while (!queue_.empty()) take_earliest();
}

void IdleClock::take_earliest() {
  std::ranges::pop_heap(queue_, std::greater(), &Span::start_ns);
  const Span& span = queue_.back();
  advance_to(span.start_ns);
  uint64_t& until_ns =
      span.work ? working_until_ns_.at(static_cast<std::size_t>(*span.work)) : busy_until_ns_;
  until_ns = std::max(until_ns, span.end_ns);
  if (span.reader) span.reader({span.end_ns, now_.idle_ns});  // No time is idle before the kernel has ended.
  queue_.pop_back();
}

void IdleClock::advance_to(uint64_t time_ns) {
  const auto pass_until = [&](uint64_t until_ns) {
    const uint64_t from_ns = now_.time_ns;
    now_.time_ns = std::max(from_ns, std::min(until_ns, time_ns));
    return now_.time_ns - from_ns;
  };
  pass_until(busy_until_ns_);
  // Where two apply, the earlier one here is the cause: a launch may have to load its kernel, and a host that
  // waits for launched kernels is not what holds them up.
  using enum HostWork;
  for (const HostWork work : {loading, allocating, launching, synchronising, other}) {
    const auto index = static_cast<std::size_t>(work);
    now_.idle_ns.at(index) += pass_until(work == other ? time_ns : working_until_ns_.at(index));
  }
}

}  // namespace headroom
