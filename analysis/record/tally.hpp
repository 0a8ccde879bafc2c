#pragma once

// What a recording keeps. Nothing here grows with the number of launches or of visits to a range.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/statistics/reservoir.hpp"
#include "profiles/event_fold.hpp"

namespace headroom {

/// The totals for one row: the whole run, or every visit to the ranges of one name.
struct Tally {
  std::size_t order = 0;  ///< Of first use.
  ProfileLog log;

  int64_t visits = 0;
  Reservoir gpu_seconds;  ///< Of each visit: the time during which any of its kernels ran.
  Reservoir periods;      ///< From the end of one visit's last kernel to the end of the next one's.
};

/// All the processes of one command.
struct Tallies {
  static constexpr std::size_t kMaxRanges = 1000;

  Tally run;
  std::map<std::string, Tally> ranges;
  bool too_many_ranges = false;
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
