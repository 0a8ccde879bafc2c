#pragma once

// Which of a process's NVTX ranges a call belongs to. A kernel's record arrives long after the range that
// launched it has closed, and a graph launch does not say how many kernels it has. So the ranges of the
// latest launches are remembered, and a visit is summed up when the last of its launches is forgotten.

#include <deque>
#include <memory>
#include <unordered_map>

#include "analysis/record/tally.hpp"
#include "profiles/events.hpp"

namespace headroom {

/// What one process's earlier visits to a range have left for the next.
struct RangeHistory {
  int64_t visits = 0;
  uint64_t previous_end_ns = 0;
  GrowthTracker growth;
};

/// The process as a range opens or closes.
struct Moment {
  uint64_t time_ns;
  int64_t allocated_bytes;
  const MemoryUse& memory;
};

/// One opening of a range. It adds itself to its tally as it goes.
struct Visit {
  Visit(std::string_view range, const Moment& now)
      : name(range),
        opened_ns(now.time_ns),
        entry_bytes(now.allocated_bytes),
        entry_tensor_bytes(now.memory.tensor_bytes()) {}
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  void reach(const IdleReading& reading) {
    if (reading.time_ns > last.time_ns) last = reading;
  }

  std::string name;
  uint64_t opened_ns;
  int64_t entry_bytes;
  int64_t entry_tensor_bytes;
  Tally* tally = nullptr;  ///< Set once something happens on the GPU: other ranges are no cases.
  RangeHistory* history = nullptr;
  int64_t number = 0;  ///< Among this process's visits to the range.
  bool loaded_module = false;
  BusyTime busy;
  uint64_t end_ns = 0;
  IdleReading first;  ///< As it opened.
  IdleReading last;   ///< As it closed, or as its last kernel ended if that was later.
};

/// The visits that a call belongs to, no two of one name.
using RangeScope = std::vector<std::shared_ptr<Visit>>;

class RangeTracker {
 public:
  /// Many times more launches than the driver queues and CUPTI holds back.
  static constexpr std::size_t kRememberedLaunches = 1 << 17;

  RangeTracker(Tallies& tallies, int32_t main_thread) : tallies_(tallies), main_thread_(main_thread) {}
  RangeTracker(const RangeTracker&) = delete;
  RangeTracker& operator=(const RangeTracker&) = delete;
  ~RangeTracker();

  void apply(const RangeEvent& event, int32_t thread, const Moment& now);

  /// The started ranges and the thread's pushed ones. A thread with none of its own works for the main
  /// thread, as PyTorch's backward pass does.
  const RangeScope& scope_of(int32_t thread);

  void remember_launch(uint32_t correlation, const Stamp& stamp);
  /// Adds a kernel's time to the visits that launched it, and returns them.
  const RangeScope& add(const KernelRun& run);
  void add(const SlowCall& call, const Stamp& stamp);
  void add(const ModuleLoaded& load, const Stamp& stamp);

 private:
  struct Launch {
    std::shared_ptr<RangeScope> scope;
    uint64_t time_ns = 0;
  };

  void close(const std::shared_ptr<Visit>& visit, const Moment& now);
  void enter(const std::shared_ptr<Visit>& visit, RangeScope& scope);
  void forget_oldest_launch();

  Tallies& tallies_;
  int32_t main_thread_;
  std::unordered_map<Tally*, RangeHistory> histories_;        // Before the visits, which point into it.
  std::map<int32_t, std::map<uint64_t, RangeScope>> pushed_;  // By thread and domain.
  std::map<uint64_t, std::shared_ptr<Visit>> started_;
  std::shared_ptr<RangeScope> scope_;  // Of `scope_thread_`, until a range opens or closes.
  int32_t scope_thread_ = 0;
  std::unordered_map<uint32_t, Launch> launches_;
  std::deque<uint32_t> launch_order_;
  IdleClock clock_;
  uint64_t last_activity_ns_ = 0;  ///< The latest launch, wait, load or edge of a range.
};

}  // namespace headroom
