#pragma once

#include "analysis/record/range_tracker.hpp"

namespace headroom {

/// One recorded process: which ranges each of its events belongs to, and what is missing from its record.
class ProcessRecord {
 public:
  explicit ProcessRecord(Tallies& tallies) : tallies_(tallies), fold_(tallies.run.log) {}

  void apply(const Stamp& stamp, const Event& event);
  void apply(const Stamp& stamp, const Detail& detail);

  [[nodiscard]] int32_t id() const { return id_; }
  [[nodiscard]] bool started_cuda() const { return started_cuda_; }
  [[nodiscard]] bool is_hooked() const { return started_cuda_ && obstacle_.empty(); }
  /// Whether even its failures may be missing from the record.
  [[nodiscard]] bool is_blind() const { return reconnected_ || !obstacle_.empty(); }
  [[nodiscard]] int64_t live_bytes() const { return fold_.live_bytes(); }

  /// What is missing from the record, once the events have ended.
  [[nodiscard]] std::vector<std::string> gaps() const;

 private:
  void on(const ProcessStarted& process);
  void on(const CudaStarted& cuda);
  void on(const LaunchCall& call);
  void on(const KernelRun& run) { awaited_records_ -= run.in_graph ? 0 : 1; }
  void on(const RefusedLaunch& refusal) {
    awaited_records_ -= refusal.was_awaited && !refusal.is_opt_in ? 1 : 0;
  }
  void on(const DroppedRecords& dropped) { dropped_ += dropped.count; }
  void on(const RangeEvent& event) { ranges_->apply(event, thread_, live_bytes()); }
  void on(const ProcessEnded& /*end*/) { ended_ = true; }
  void on(const auto& /*event that the fold alone needs*/) {}

  std::span<const EventFold::Scope> scopes_of(const RangeScope& visits);

  Tallies& tallies_;
  EventFold fold_;
  std::optional<RangeTracker> ranges_{std::in_place, tallies_, 0};
  std::vector<EventFold::Scope> scopes_;  ///< Of the current event.
  std::string name_;
  std::string obstacle_;
  int32_t id_ = 0;
  int32_t thread_ = 0;  ///< Of the current event.
  int64_t awaited_records_ = 0;
  int64_t dropped_ = 0;
  bool started_cuda_ = false;
  bool reconnected_ = false;
  bool ended_ = false;
};

}  // namespace headroom
