#pragma once

#include "analysis/record/attention.hpp"
#include "analysis/record/memory_sampler.hpp"
#include "analysis/record/range_tracker.hpp"
#include "analysis/record/tensor_tracer.hpp"

namespace headroom {

/// One recorded process: which ranges each of its events belongs to, and what is missing from its record.
class ProcessRecord {
 public:
  explicit ProcessRecord(Tallies& tallies) : tallies_(tallies), fold_(tallies.run.log) {}

  void apply(const Stamp& stamp, const Event& event);
  void apply(const Stamp& stamp, const Detail& detail);
  /// Hands the tallies what is known only once the events have ended. No event may follow.
  void finish();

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
  void on(const MemoryEvent& event);
  void on(const RefusedLaunch& refusal) {
    awaited_records_ -= refusal.was_awaited && !refusal.is_opt_in ? 1 : 0;
  }
  void on(const DroppedRecords& dropped) { dropped_ += dropped.count; }
  void on(const RangeEvent& event) {
    ranges_->apply(event, stamp_.thread, {stamp_.time_ns, live_bytes(), memory_});
  }
  void on(const ProcessEnded& /*end*/) { ended_ = true; }
  void on(const Reconnected& /*notice*/) { reconnected_ = true; }
  void on(const StackFrame& frame) { tallies_.stacks.add(frame); }
  void on(const TensorEvent& event);
  void on(const TensorFailure& failure);
  void on(const SlowCall& call) { ranges_->add(call, stamp_); }
  void on(const ModuleLoaded& load) { ranges_->add(load, stamp_); }
  void on(const BlindSpot& spot) { tallies_.blind_spots.emplace(spot.name); }
  void on(const auto& /*event that the fold alone needs*/) {}

  std::span<const EventFold::Scope> scopes_of(const RangeScope& visits);
  void for_each_tally(const RangeScope& visits, const auto& update);
  void count_unfused(StackId stack, const RangeScope& visits);
  void sample_memory() { sampler_.add(stamp_.time_ns, {live_bytes(), memory_.tensor_bytes()}); }

  Tallies& tallies_;
  EventFold fold_;
  MemoryUse memory_;
  MemorySampler sampler_;
  TensorTracer tracer_;
  UnfusedAttention unfused_;
  std::unordered_map<int32_t, StackId> latest_tensor_stacks_;  ///< By thread.
  std::optional<MemoryEvent> failed_segment_;  ///< PyTorch's latest, if it has made no tensor since.
  int64_t jax_pool_bytes_ = 0;
  std::optional<RangeTracker> ranges_{std::in_place, tallies_, 0};
  std::vector<EventFold::Scope> scopes_;  ///< Of the current event.
  std::string name_;
  std::string obstacle_;
  int32_t id_ = 0;
  Stamp stamp_;  ///< Of the current event.
  int64_t awaited_records_ = 0;
  int64_t dropped_ = 0;
  bool started_cuda_ = false;
  bool reconnected_ = false;
  bool ended_ = false;
};

}  // namespace headroom
