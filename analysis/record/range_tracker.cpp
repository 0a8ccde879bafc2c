#include "analysis/record/range_tracker.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace headroom {
namespace {

/// Only the latest open ranges count, so that a program which never closes any does not slow down.
constexpr std::size_t kMaxOpenRanges = 64;

double seconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

}  // namespace

Visit::~Visit() {
  if (tally != nullptr) tally->idle.add_visit(first, last, number == 0);
  if (end_ns == 0) return;
  tally->gpu_seconds.add(busy.seconds());
  uint64_t& previous_end_ns = history->previous_end_ns;
  if (previous_end_ns != 0 && end_ns > previous_end_ns) tally->periods.add(seconds(end_ns - previous_end_ns));
  previous_end_ns = std::max(previous_end_ns, end_ns);
}

RangeTracker::~RangeTracker() {
  clock_.finish();
  while (!launch_order_.empty()) forget_oldest_launch();
  for (const auto& [tally, history] : histories_) {
    const std::optional<MemoryGrowth> growth = history.growth.growth();
    if (growth && (!tally->growth || growth->bytes_per_visit > tally->growth->bytes_per_visit))
      tally->growth = growth;
  }
}

void RangeTracker::apply(const RangeEvent& event, int32_t thread, const Moment& now) {
  scope_.reset();
  last_activity_ns_ = now.time_ns;
  switch (event.kind) {
    case RangeEvent::Kind::start: started_[event.key] = std::make_shared<Visit>(event.name, now); return;
    case RangeEvent::Kind::end:
      if (const auto ended = started_.extract(event.key)) close(ended.mapped(), now);
      return;
    case RangeEvent::Kind::push:
      return pushed_[thread][event.key].push_back(std::make_shared<Visit>(event.name, now));
    case RangeEvent::Kind::pop:
      auto& domains = pushed_[thread];
      RangeScope& stack = domains[event.key];
      if (!stack.empty()) {
        close(stack.back(), now);
        stack.pop_back();
      }
      if (stack.empty()) domains.erase(event.key);
      if (domains.empty()) pushed_.erase(thread);
  }
}

void RangeTracker::close(const std::shared_ptr<Visit>& visit, const Moment& now) {
  if (visit->tally == nullptr) return;
  visit->history->growth.end_visit(now.memory.in_use());
  clock_.read_at(now.time_ns, [visit](const IdleReading& reading) { visit->reach(reading); });
}

void RangeTracker::enter(const std::shared_ptr<Visit>& visit, RangeScope& scope) {
  Tally* tally = visit->tally != nullptr ? visit->tally : tallies_.range(visit->name);
  const auto same_name = [tally](const auto& other) { return other->tally == tally; };
  if (tally == nullptr || std::ranges::any_of(scope, same_name)) return;
  if (visit->tally == nullptr) {
    visit->tally = tally;
    visit->history = &histories_[tally];
    visit->number = visit->history->visits++;
    ++tally->visits;
    clock_.read_at(visit->opened_ns, [visit](const IdleReading& reading) { visit->first = reading; });
  }
  scope.push_back(visit);
}

const RangeScope& RangeTracker::scope_of(int32_t thread) {
  if (scope_ && scope_thread_ == thread) return *scope_;
  scope_ = std::make_shared<RangeScope>();
  scope_thread_ = thread;
  const auto started = std::min(started_.size(), kMaxOpenRanges);
  for (auto range = std::prev(started_.end(), started); range != started_.end(); ++range)
    enter(range->second, *scope_);
  if (const auto own = pushed_.find(pushed_.contains(thread) ? thread : main_thread_); own != pushed_.end()) {
    for (const auto& [domain, stack] : own->second) {
      for (const auto& visit : std::span(stack).last(std::min(stack.size(), kMaxOpenRanges)))
        enter(visit, *scope_);
    }
  }
  return *scope_;
}

void RangeTracker::remember_launch(uint32_t correlation, const Stamp& stamp) {
  last_activity_ns_ = stamp.time_ns;
  if (scope_of(stamp.thread).empty()) return;
  if (launch_order_.size() == kRememberedLaunches) forget_oldest_launch();
  launches_[correlation] = {scope_, stamp.time_ns};
  launch_order_.push_back(correlation);
}

void RangeTracker::forget_oldest_launch() {
  launches_.erase(launch_order_.front());
  launch_order_.pop_front();
}

const RangeScope& RangeTracker::add(const KernelRun& run) {
  static const RangeScope kNone;
  const auto launch = launches_.find(run.correlation);
  if (launch == launches_.end()) {
    clock_.add_kernel(run.start_ns, run.end_ns, {});
    return kNone;
  }
  const std::shared_ptr<RangeScope>& scope = launch->second.scope;
  for (const auto& visit : *scope) {
    visit->busy.add(run.start_ns, run.end_ns);
    visit->end_ns = std::max(visit->end_ns, run.end_ns);
  }
  clock_.add_work(HostWork::launching, launch->second.time_ns, run.start_ns);
  clock_.add_kernel(run.start_ns, run.end_ns, [scope](const IdleReading& reading) {
    for (const auto& visit : *scope) visit->reach(reading);
  });
  return *scope;
}

void RangeTracker::add(const SlowCall& call, const Stamp& stamp) {
  clock_.add_work(call.work, stamp.time_ns - std::min(call.duration_ns, stamp.time_ns), stamp.time_ns);
  if (call.work == HostWork::synchronising) last_activity_ns_ = stamp.time_ns;
}

// A compiler makes no driver call until its code is ready, so the quiet time before a load is charged to it.
void RangeTracker::add(const ModuleLoaded& /*load*/, const Stamp& stamp) {
  clock_.add_work(HostWork::loading, std::exchange(last_activity_ns_, stamp.time_ns), stamp.time_ns);
  for (const auto& visit : scope_of(stamp.thread)) {
    if (!std::exchange(visit->loaded_module, true) && visit->number > 0)
      visit->tally->idle.add_loading_visit(visit->number);
  }
}

}  // namespace headroom
