#pragma once

namespace headroom {

/// What skip-softmax kernels add to, launch after launch. A tile is counted once for each group of rows that
/// sees a key in it.
struct SkipCounts {
  unsigned long long tiles = 0;    // NOLINT(google-runtime-int): the type of atomicAdd
  unsigned long long skipped = 0;  // NOLINT(google-runtime-int)
};

inline constexpr const char* kSkipCountsRegion = "skip_counts";

}  // namespace headroom
