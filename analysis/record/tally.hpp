#pragma once

// What a recording keeps. Nothing here grows with the number of launches or of visits to a range.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/statistics/reservoir.hpp"
#include "kernels/plan/gpu_limits.hpp"
#include "profiles/launch_log.hpp"

namespace headroom {

/// One row's worth: the whole run, or every visit to the ranges of one name.
struct Tally {
  std::size_t order = 0;  ///< Of first use.
  LaunchLog launches;
  int64_t peak_bytes = 0;                         ///< For a range, above what was alive as it opened.
  std::map<int64_t, int64_t> failed_allocations;  ///< How many of each size.
  std::string fault;                              ///< The first, in words.

  int64_t visits = 0;
  Reservoir gpu_seconds;  ///< Of each visit's kernels together.
  Reservoir periods;      ///< From the end of one visit's last kernel to the end of the next one's.
};

/// All the processes of one command.
struct Tallies {
  static constexpr std::size_t kMaxRanges = 1000;

  Tally run;
  std::map<std::string, Tally> ranges;
  bool too_many_ranges = false;
  std::vector<int64_t> largest_at_peak;
  std::optional<GpuLimits> gpu;
  std::string cupti_version;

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
