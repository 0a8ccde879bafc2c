#pragma once

// Softmax over keys that arrive in parts. Scores are scaled by log2(e) / sqrt(head size), so that every
// exponential is one ex2 instruction.

#include <cmath>

#include "kernels/device/accumulator.cuh"

namespace headroom {

/// The maximum of a row that has seen no key. It is finite, so differences of maxima are never NaN and an
/// empty part needs no special case.
inline constexpr float kNoMax = -1e30f;

__device__ __forceinline__ float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/// 1 / sum, or 0 for a row that saw no key.
__device__ __forceinline__ float normaliser(float sum) { return sum == 0.f ? 0.f : __fdividef(1.f, sum); }

/// What normalises a row: sum = Σ 2^(score - max) over the keys so far.
struct alignas(8) RowStats {
  float max = kNoMax;
  float sum = 0.f;

  struct Weights {
    float mine;
    float theirs;
  };

  /// The merge of two attention states, which every reduction uses. The merged unnormalised output is
  /// mine * (this output) + theirs * (the other's).
  __device__ __forceinline__ Weights merge(const RowStats& other) {
    const float merged_max = fmaxf(max, other.max);
    const Weights weights{fast_exp2(max - merged_max), fast_exp2(other.max - merged_max)};
    max = merged_max;
    sum = sum * weights.mine + other.sum * weights.theirs;
    return weights;
  }
};

/// The running softmax of a lane's two rows. Until `finish`, a sum covers only this lane's columns.
struct OnlineSoftmax {
  RowStats rows[2];

  /// Turns raw scores into weights in place, and gives the factors for the output so far.
  template <int kTokens>
  __device__ __forceinline__ void update(Accumulator<kTokens>& scores, float scale, float (&rescale)[2]) {
    float tile_max[2] = {-INFINITY, -INFINITY};
    scores.for_each([&](float value, int half, int) { tile_max[half] = fmaxf(tile_max[half], value); });
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      tile_max[half] = fmaxf(tile_max[half], __shfl_xor_sync(kAllLanes, tile_max[half], 1));
      tile_max[half] = fmaxf(tile_max[half], __shfl_xor_sync(kAllLanes, tile_max[half], 2));
      const float max = fmaxf(rows[half].max, tile_max[half] * scale);
      rescale[half] = fast_exp2(rows[half].max - max);
      rows[half] = {max, rows[half].sum * rescale[half]};
    }
    scores.for_each([&](float& value, int half, int) {
      value = fast_exp2(fmaf(value, scale, -rows[half].max));
      rows[half].sum += value;
    });
  }

  __device__ __forceinline__ void finish() {
#pragma unroll
    for (RowStats& row : rows) {
      row.sum += __shfl_xor_sync(kAllLanes, row.sum, 1);
      row.sum += __shfl_xor_sync(kAllLanes, row.sum, 2);
    }
  }
};

/// Applies the factors of `update`, unless they are all 1: a new maximum soon becomes rare.
template <int kHeadSize>
__device__ __forceinline__ void rescale_output(Accumulator<kHeadSize>& output, const float (&rescale)[2]) {
  if (__any_sync(kAllLanes, rescale[0] != 1.f || rescale[1] != 1.f)) output.scale_rows(rescale);
}

/// The keys that a row sees: from `begin` up to `end`.
struct KeyRange {
  int begin;
  int end;
};

/// For a query at `position` in a sequence of `length`.
__device__ __forceinline__ KeyRange visible_keys(int position, int length, bool causal, int window) {
  return {window > 0 ? max(position + 1 - window, 0) : 0, causal ? min(position + 1, length) : length};
}

/// Hides the scores outside each row's range. The accumulator's column 0 is key `first_key`.
template <int kTokens>
__device__ __forceinline__ void mask(Accumulator<kTokens>& scores, int first_key,
                                     const KeyRange (&visible)[2]) {
  const int origin = first_key + scores.first_column();
  const int begin[2] = {visible[0].begin - origin, visible[1].begin - origin};
  const int end[2] = {visible[0].end - origin, visible[1].end - origin};
  scores.for_each([&](float& value, int half, int column) {
    if (column < begin[half] || column >= end[half]) value = -INFINITY;
  });
}

}  // namespace headroom
