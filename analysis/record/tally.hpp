#pragma once

// What a recording keeps. Nothing here grows with the number of launches or of visits to a range.

#include <map>
#include <optional>
#include <set>
#include <string>

#include "analysis/record/growth_tracker.hpp"
#include "analysis/record/idle_tally.hpp"
#include "analysis/record/memory_use.hpp"
#include "analysis/statistics/reservoir.hpp"
#include "profiles/event_fold.hpp"

namespace headroom {

/// Where an allocation of some size failed: the latest that PyTorch gave up on, or else the first.
struct FailureSite {
  StackId stack = 0;
  std::optional<CacheShortage> shortage;
};

/// The memory of the process that used the most.
struct LargestProcess {
  MemoryUse memory;
  std::optional<MemoryTimeline> timeline;
  TensorTrace tensor_trace;
};

/// The totals for one row: the whole run, or every visit to the ranges of one name.
struct Tally {
  std::size_t order = 0;  ///< Of first use.
  ProfileLog log;
  std::map<int64_t, FailureSite> failures;  ///< By size.
  int64_t unfused_calls = 0;
  StackId unfused_stack = 0;  ///< Of the first.

  int64_t visits = 0;
  Reservoir gpu_seconds;          ///< Of each visit: the time during which any of its kernels ran.
  Reservoir periods;              ///< From the end of one visit's last kernel to the end of the next one's.
  int64_t tensor_peak_bytes = 0;  ///< Above what there was as a visit began.
  std::optional<MemoryGrowth> growth;  ///< The fastest in any process.
  IdleTally idle;
};

/// All the processes of one command.
struct Tallies {
  static constexpr std::size_t kMaxRanges = 1000;

  Tally run;
  std::map<std::string, Tally> ranges;
  bool too_many_ranges = false;
  std::optional<GpuLimits> gpu;
  std::string cupti_version;
  StackTable stacks;
  LargestProcess largest;
  bool has_tensors = false;
  bool has_every_kernel = true;
  int64_t jax_pool_bytes = 0;
  std::set<std::string> blind_spots;

  /// Null for a new name once there are `kMaxRanges`.
  Tally* range(const std::string& name) {
    if (ranges.size() >= kMaxRanges && !ranges.contains(name)) {
      too_many_ranges = true;
      return nullptr;
    }
    return &ranges.try_emplace(name, Tally{.order = ranges.size()}).first->second;
  }
};

}  // namespace headroom
