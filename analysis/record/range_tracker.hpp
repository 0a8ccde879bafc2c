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

/// One opening of a range. It adds itself to its tally as it goes.
struct Visit {
  Visit(std::string_view range, int64_t live_bytes) : name(range), entry_bytes(live_bytes) {}
  Visit(const Visit&) = delete;
  Visit& operator=(const Visit&) = delete;
  ~Visit();

  std::string name;
  int64_t entry_bytes;
  Tally* tally = nullptr;  ///< Set once something happens on the GPU: other ranges are no cases.
  uint64_t* previous_end_ns = nullptr;
  BusyTime busy;
  uint64_t end_ns = 0;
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

  void apply(const RangeEvent& event, int32_t thread, int64_t live_bytes);

  /// The started ranges and the thread's pushed ones. A thread with none of its own works for the main
  /// thread, as PyTorch's backward pass does.
  const RangeScope& scope_of(int32_t thread);

  void remember_launch(uint32_t correlation, int32_t thread);
  /// Adds a kernel's time to the visits that launched it, and returns them.
  const RangeScope& add(const KernelRun& run);

 private:
  void enter(const std::shared_ptr<Visit>& visit, RangeScope& scope);
  void forget_oldest_launch();

  Tallies& tallies_;
  int32_t main_thread_;
  std::unordered_map<const Tally*, uint64_t> previous_end_ns_;  // Before the visits, which point into it.
  std::map<int32_t, std::map<uint64_t, RangeScope>> pushed_;    // By thread and domain.
  std::map<uint64_t, std::shared_ptr<Visit>> started_;
  std::shared_ptr<RangeScope> scope_;  // Of `scope_thread_`, until a range opens or closes.
  int32_t scope_thread_ = 0;
  std::unordered_map<uint32_t, std::shared_ptr<RangeScope>> launches_;
  std::deque<uint32_t> launch_order_;
};

}  // namespace headroom
