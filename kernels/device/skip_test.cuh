#pragma once

// Skip-softmax (BLASST, arXiv 2512.12087). With lambda = scale factor / sequence length, a tile is skipped
// when every row of a group has exp(tile maximum - running maximum) < lambda.

#include "kernels/device/softmax.cuh"
#include "kernels/plan/skip_counts.hpp"

namespace headroom {

/// log2(lambda). It is at most 0, so a tile that raises a row's maximum is never skipped,
/// and nor is the first.
__device__ __forceinline__ float skip_limit(int scale_factor, int length) {
  return fminf(__log2f(scale_factor) - __log2f(length), 0.f);
}

/// The rule for a lane's two rows.
struct SkipTest {
  float running[2];
  float limit;

  /// A row that does not exist never stands in the way.
  __device__ __forceinline__ void begin(int scale_factor, int length, const bool (&exists)[2]) {
    limit = skip_limit(scale_factor, length);
#pragma unroll
    for (int half = 0; half < 2; ++half) running[half] = exists[half] ? kNoMax : INFINITY;
  }

  /// A lane's maxima serve as well as its rows', since the whole group must agree.
  __device__ __forceinline__ bool negligible(const RowMaxima& tile) const {
    return tile.x[0] - running[0] < limit && tile.x[1] - running[1] < limit;
  }

  __device__ __forceinline__ bool is_exceeded(const RowMaxima& tile) const {
    return tile.x[0] > running[0] || tile.x[1] > running[1];
  }

  /// For a tile that is not skipped, with the maxima of whole rows.
  __device__ __forceinline__ void keep(const RowMaxima& tile) {
#pragma unroll
    for (int half = 0; half < 2; ++half) running[half] = fmaxf(running[half], tile.x[half]);
  }
};

/// A group's count of the tiles in which it saw a key, and of those that it skipped.
struct SkipTally {
  uint32_t tiles = 0;
  uint32_t skipped = 0;

  __device__ __forceinline__ void count(bool visible, bool skips) {
    tiles += visible ? 1 : 0;
    skipped += visible && skips ? 1 : 0;
  }
  /// For one thread of the group to call.
  __device__ void add_to(SkipCounts& total) const {
    atomicAdd(&total.tiles, tiles);
    atomicAdd(&total.skipped, skipped);
  }
};

}  // namespace headroom
