#include "analysis/record/range_tracker.hpp"

#include <algorithm>
#include <span>

namespace headroom {
namespace {

/// Only the latest open ranges count, so that a program which never closes any does not slow down.
constexpr std::size_t kMaxOpenRanges = 64;

double seconds(uint64_t nanoseconds) { return static_cast<double>(nanoseconds) * 1e-9; }

}  // namespace

Visit::~Visit() {
  if (end_ns == 0) return;
  tally->gpu_seconds.add(busy.seconds());
  if (*previous_end_ns != 0 && end_ns > *previous_end_ns)
    tally->periods.add(seconds(end_ns - *previous_end_ns));
  *previous_end_ns = std::max(*previous_end_ns, end_ns);
}

RangeTracker::~RangeTracker() {
  while (!launch_order_.empty()) forget_oldest_launch();
}

void RangeTracker::apply(const RangeEvent& event, int32_t thread, int64_t live_bytes) {
  scope_.reset();
  switch (event.kind) {
    case RangeEvent::Kind::start:
      started_[event.key] = std::make_shared<Visit>(event.name, live_bytes);
      return;
    case RangeEvent::Kind::end: started_.erase(event.key); return;
    case RangeEvent::Kind::push:
      return pushed_[thread][event.key].push_back(std::make_shared<Visit>(event.name, live_bytes));
    case RangeEvent::Kind::pop:
      auto& domains = pushed_[thread];
      RangeScope& stack = domains[event.key];
      if (!stack.empty()) stack.pop_back();
      if (stack.empty()) domains.erase(event.key);
      if (domains.empty()) pushed_.erase(thread);
  }
}

void RangeTracker::enter(const std::shared_ptr<Visit>& visit, RangeScope& scope) {
  Tally* tally = visit->tally != nullptr ? visit->tally : tallies_.range(visit->name);
  const auto same_name = [tally](const auto& other) { return other->tally == tally; };
  if (tally == nullptr || std::ranges::any_of(scope, same_name)) return;
  if (visit->tally == nullptr) {
    visit->tally = tally;
    visit->previous_end_ns = &previous_end_ns_[tally];
    ++tally->visits;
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

void RangeTracker::remember_launch(uint32_t correlation, int32_t thread) {
  if (scope_of(thread).empty()) return;
  if (launch_order_.size() == kRememberedLaunches) forget_oldest_launch();
  launches_[correlation] = scope_;
  launch_order_.push_back(correlation);
}

void RangeTracker::forget_oldest_launch() {
  launches_.erase(launch_order_.front());
  launch_order_.pop_front();
}

const RangeScope& RangeTracker::add(const KernelRun& run) {
  static const RangeScope kNone;
  const auto launch = launches_.find(run.correlation);
  if (launch == launches_.end()) return kNone;
  for (const auto& visit : *launch->second) {
    visit->busy.add(run.start_ns, run.end_ns);
    visit->end_ns = std::max(visit->end_ns, run.end_ns);
  }
  return *launch->second;
}

}  // namespace headroom
