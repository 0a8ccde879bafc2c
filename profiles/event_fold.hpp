#pragma once

// The one place where the hooks' events become a profile. `run` and `record` both use it.

#include <deque>
#include <functional>
#include <set>
#include <span>

#include "profiles/busy_time.hpp"
#include "profiles/events.hpp"
#include "profiles/profile.hpp"

namespace headroom {

/// A profile while it is being gathered. Its size does not grow with the number of launches.
struct ProfileLog {
  LaunchLog launches;
  BusyTime busy;
  Profile rest;  ///< All but the launches and their time.
  std::vector<int64_t> largest_at_peak;
  std::vector<StackId> stacks_at_peak;  ///< Of each of those.

  [[nodiscard]] Profile profile(const GpuLimits& gpu, const StackTable& stacks = {}) const;
};

/// Follows one process's events, and adds each to the log of the whole run and to those of its ranges.
class EventFold {
 public:
  /// A range that an event belongs to.
  struct Scope {
    ProfileLog* log;
    int64_t entry_bytes;  ///< What was allocated as it opened.
  };
  /// Gives the ranges of the event in hand. It is called only for an event that a log keeps.
  using Scopes = std::function<std::span<const Scope>()>;

  /// Several processes may share `whole`, which must outlive this.
  explicit EventFold(ProfileLog& whole) : whole_(whole) {}

  void apply(const Event& event, const Scopes& ranges = {});
  void apply(const Detail& detail, const Scopes& ranges = {});

  /// Empties the whole run's log. The allocations that are still alive start its new peak.
  void start_again();

  [[nodiscard]] int64_t live_bytes() const { return allocations_.live_bytes(); }
  [[nodiscard]] bool faulted() const { return faulted_; }
  [[nodiscard]] const std::optional<GpuLimits>& gpu() const { return gpu_; }

 private:
  void on(const GpuSeen& gpu);
  void on(const LaunchCall& call);
  void on(KernelRun run);
  void on(const RefusedLaunch& refusal);
  void on(const RefusedTensorMap& refusal);
  void on(const OptIn& opt_in) { opted_in_.emplace(opt_in.symbol); }
  void on(const MemoryEvent& event);
  void on(const HeldReading& sample);
  void on(const FailedCall& failure);
  void on(const DeviceFault& fault);
  void on(const DroppedRecords& dropped) { whole_.rest.dropped_records += dropped.count; }
  void on(const auto& /*event about the process or its ranges*/) {}

  [[nodiscard]] std::span<const Scope> ranges() const {
    return *ranges_ ? (*ranges_)() : std::span<const Scope>();
  }
  void for_each_log(const auto& update);

  ProfileLog& whole_;
  const Scopes* ranges_ = nullptr;  ///< Of the event in hand.
  MemoryLedger allocations_;
  HeldMemoryLedger held_;
  std::set<std::string, std::less<>> opted_in_;
  std::deque<std::string> last_launches_;
  std::optional<GpuLimits> gpu_;
  bool faulted_ = false;
};

}  // namespace headroom
