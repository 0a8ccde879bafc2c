#include "profiles/event_fold.hpp"

#include <algorithm>
#include <utility>

#include "profiles/kernel_name.hpp"

namespace headroom {
namespace {

constexpr std::size_t kLaunchesBeforeFault = 4;

}  // namespace

Profile ProfileLog::profile(const GpuLimits& gpu, const StackTable& stacks) const {
  Profile result = rest;
  result.launches = launches.records(gpu, stacks);
  result.busy_seconds = busy.seconds();
  return result;
}

void EventFold::apply(const Event& event, const Scopes& ranges) {
  ranges_ = &ranges;
  std::visit([this](const auto& held) { on(held); }, event);
}

void EventFold::apply(const Detail& detail, const Scopes& ranges) {
  ranges_ = &ranges;
  std::visit([this](const auto& held) { on(held); }, detail);
}

void EventFold::start_again() {
  whole_ = {.rest = {.peak_bytes = live_bytes()}};
  held_ = {};
  last_launches_.clear();
}

void EventFold::for_each_log(const auto& update) {
  update(whole_);
  for (const Scope& range : ranges()) update(*range.log);
}

void EventFold::on(const GpuSeen& gpu) {
  gpu_ = {std::string(gpu.name),   gpu.sm,          gpu.sm_count, gpu.shared_opt_in_bytes,
          gpu.shared_per_sm_bytes, gpu.memory_bytes};
}

void EventFold::on(const LaunchCall& call) {
  if (faulted_ || (!last_launches_.empty() && last_launches_.back() == call.symbol)) return;
  if (last_launches_.size() == kLaunchesBeforeFault) last_launches_.pop_front();
  last_launches_.emplace_back(call.symbol);
}

void EventFold::on(KernelRun run) {
  run.shape.opted_in |= opted_in_.contains(run.symbol);
  for_each_log([&](ProfileLog& log) {
    log.launches.add(run);
    log.busy.add(run.start_ns, run.end_ns);
  });
}

void EventFold::on(const RefusedLaunch& refusal) {
  if (refusal.is_graph_update && gpu_ && !diagnose({}, refusal.shape, *gpu_, refusal.facts).broken_limit)
    return;
  for_each_log([&](ProfileLog& log) { log.launches.add(refusal); });
}

void EventFold::on(const RefusedTensorMap& refusal) {
  for_each_log([&](ProfileLog& log) { log.launches.add(refusal); });
}

void EventFold::on(const MemoryEvent& event) {
  const int64_t before = live_bytes();
  allocations_.apply(event);
  if (event.kind == MemoryEvent::Kind::fail)
    for_each_log([&](ProfileLog& log) { ++log.rest.failed_allocations[event.bytes]; });
  if (live_bytes() <= before) return;
  if (live_bytes() > whole_.rest.peak_bytes) {
    whole_.rest.peak_bytes = live_bytes();
    whole_.largest_at_peak = allocations_.largest_at_peak();
    whole_.stacks_at_peak = allocations_.stacks_at_peak();
  }
  for (const auto& [log, entry_bytes] : ranges())
    log->rest.peak_bytes = std::max(log->rest.peak_bytes, live_bytes() - entry_bytes);
}

void EventFold::on(const HeldReading& sample) {
  held_.apply(sample, allocations_);
  std::optional<HeldPeak>& highest = whole_.rest.held;
  if (held_.peak() && (!highest || held_.peak()->bytes >= highest->bytes)) highest = held_.peak();
}

void EventFold::on(const FailedCall& failure) {
  const auto count_in = [&](ProfileLog& log) {
    std::vector<FailedCalls>& calls = log.rest.failed_calls;
    const auto same = std::find_if(calls.begin(), calls.end(), [&](const FailedCalls& known) {
      return known.call == failure.name && known.error == failure.error;
    });
    if (same == calls.end()) {
      calls.push_back({std::string(failure.name), std::string(failure.error), 0, failure.is_probe});
    } else {
      std::rotate(same, same + 1, calls.end());
    }
    ++calls.back().count;
  };
  failure.is_probe ? count_in(whole_) : for_each_log(count_in);  // A probe alone does not give a range a row.
}

void EventFold::on(const DeviceFault& fault) {
  if (std::exchange(faulted_, true)) return;
  Fault first{.error = std::string(fault.error), .stack = fault.stack};
  for (const std::string& symbol : last_launches_) first.last_kernels.push_back(kernel_name(symbol));
  for_each_log([&](ProfileLog& log) {
    if (!log.rest.fault) log.rest.fault = first;
  });
}

}  // namespace headroom
