#pragma once

#include "kernels/device/softmax.cuh"
#include "kernels/device/wgmma.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

/// A warp's 16 rows of attention so far: the softmax, the output, and the weights of the newest tile.
///
/// Beside busy tensor cores a softmax is bound by its count of instructions. Each weight needs a
/// multiplication, an exponential and half a conversion. The other two, for the maximum and the sum, can go:
/// `try_weighing` finds no maximum, and with sum columns the tensor cores add up the weights.
template <typename T, FmhaConfig kConfig>
struct RunningRows {
  static constexpr int kTokens = kConfig.tile_tokens;
  static constexpr int kChannels = kConfig.value_size / kConfig.parts();
  static constexpr bool kProductSums = kConfig.sum_columns() > 0;
  using Scores = Accumulator<kTokens>;

  Fragment weights[kTokens / kProductDepth<T>];
  Accumulator<kChannels + kConfig.sum_columns()> output;
  OnlineSoftmax softmax;

  /// Moves the rows' references to suit a tile's maxima, and gives the factors for the output so far.
  template <bool kIsFirst>
  __device__ __forceinline__ RowFactors raise(RowMaxima maxima) {
    // E4M3 reaches from 2^-9 to 448, so a row's largest weight is kept between 2^5 and 2^8.
    constexpr int kLift = kIsFp8<T> ? 5 : 0;
    if constexpr (kLift > 0) maxima = {maxima.x[0] - kLift, maxima.x[1] - kLift};
    if constexpr (!kIsFirst) return softmax.template raise<kRescaleSlack - kLift>(maxima);
    softmax.start(maxima);
    return {1.f, 1.f};
  }
  __device__ __forceinline__ bool would_raise(const RowMaxima& maxima) const {
    return maxima.x[0] > softmax.rows[0].max + kRescaleSlack ||
           maxima.x[1] > softmax.rows[1].max + kRescaleSlack;
  }

  /// Makes and keeps a tile's weights, once the last tile's P V has ended.
  __device__ __forceinline__ void weigh(Scores& scores, float scale) {
    softmax.template weigh<!kProductSums>(scores, scale);
    keep(scores);
  }

  /// The same without `raise`, by the references that the rows already have. Any reference serves
  /// while no weight is too large for its type, which is nearly always. Otherwise this returns false, and the
  /// scores are still there for `weigh`.
  __device__ __forceinline__ bool try_weighing(const Scores& scores, float scale) {
    static_assert(!kIsFp8<T>, "its range is too narrow for an old reference to serve");
    constexpr float kLargest = 1 << 15;
    Scores tried = scores;
    OnlineSoftmax tile = softmax;  // It keeps the reference, and sums this tile alone.
    tile.rows[0].sum = tile.rows[1].sum = -0.f;
    tile.weigh(tried, scale);
    keep(tried);

    if constexpr (kProductSums) {
      uint32_t largest[2] = {};  // Weights are not negative, so their bits compare as they do.
#pragma unroll
      for (const Fragment& f : weights) {
#pragma unroll
        for (int i = 0; i < 2; ++i) largest[i] = __vimax3_u16x2(largest[i], f.x[i], f.x[i + 2]);
      }
      const uint32_t limits = pack<T>(kLargest, kLargest);
      return __all_sync(kAllLanes, __vimax3_u16x2(largest[0], largest[1], limits) == limits);
    } else {
      if (!__all_sync(kAllLanes, tile.rows[0].sum <= kLargest && tile.rows[1].sum <= kLargest)) return false;
#pragma unroll
      for (int half = 0; half < 2; ++half) softmax.rows[half].sum += tile.rows[half].sum;
      return true;
    }
  }

  /// Moves what the sum columns have added up into the softmax, where each of a row's four lanes has a share.
  __device__ __forceinline__ void collect_sums() {
    if constexpr (kProductSums) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        float& sum = output.x[kChannels / 8][2 * half];
        softmax.rows[half].sum += 0.25f * sum;
        sum = 0;
      }
    }
  }

 private:
  __device__ __forceinline__ void keep(const Scores& weighed) {
#pragma unroll
    for (int i = 0; i < kTokens / kProductDepth<T>; ++i) weights[i] = weighed.template as_operand<T>(i);
  }
};

}  // namespace headroom
