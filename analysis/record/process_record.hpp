#pragma once

#include <deque>
#include <set>

#include "analysis/record/range_tracker.hpp"

namespace headroom {

/// Follows one process's events, and adds them to the command's tallies. Its ranges are summed up as it goes.
class ProcessRecord {
 public:
  explicit ProcessRecord(Tallies& tallies) : tallies_(tallies) {}

  void apply(const Stamp& stamp, const Event& event);

  [[nodiscard]] int32_t id() const { return id_; }
  [[nodiscard]] bool started_cuda() const { return started_cuda_; }
  [[nodiscard]] bool is_hooked() const { return started_cuda_ && obstacle_.empty(); }
  [[nodiscard]] int64_t live_bytes() const { return ledger_.live_bytes(); }

  /// What is missing from the record, once the events have ended.
  [[nodiscard]] std::vector<std::string> gaps() const;

 private:
  void on(const ProcessStarted& process);
  void on(const CudaStarted& cuda);
  void on(const GpuSeen& gpu);
  void on(const LaunchCall& call);
  void on(KernelRun run);
  void on(const RefusedLaunch& refusal);
  void on(const OptIn& opt_in) { opted_in_.emplace(opt_in.symbol); }
  void on(const MemoryEvent& event);
  void on(const DeviceFault& fault);
  void on(const DroppedRecords& dropped) { dropped_ += dropped.count; }
  void on(const RangeEvent& event) { ranges_->apply(event, thread_, live_bytes()); }
  void on(const ProcessEnded& /*end*/) { ended_ = true; }

  /// The run's tally, and those of the ranges that are open for the current event.
  std::vector<Tally*> open_tallies();

  Tallies& tallies_;
  std::optional<RangeTracker> ranges_{std::in_place, tallies_, 0};
  MemoryLedger ledger_;
  std::set<std::string, std::less<>> opted_in_;
  std::deque<std::string> last_launches_;
  std::string name_;
  std::string obstacle_;
  int32_t id_ = 0;
  int32_t thread_ = 0;  ///< Of the current event.
  int64_t awaited_records_ = 0;
  int64_t dropped_ = 0;
  bool started_cuda_ = false;
  bool faulted_ = false;
  bool ended_ = false;
};

}  // namespace headroom
