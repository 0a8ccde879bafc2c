#pragma once

// The options on the scores, for every kernel.

#include "kernels/device/softmax.cuh"
#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// A head's sink as a scaled score, or kNoMax if the call has none.
__device__ __forceinline__ float sink_of(const AttentionTensors& tensors, int head) {
  return tensors.sinks != nullptr ? tensors.sinks[head] * kLog2E : kNoMax;
}

/// Applied to the raw products, before the mask.
class ScoreOptions {
 public:
  /// Without options, a product times `log2_scale` is the exponent of its weight.
  __device__ __forceinline__ ScoreOptions(const Scores& scores, float log2_scale)
      : log2_cap_(scores.softcap * kLog2E), log2_scale_(log2_scale) {}

  __device__ __forceinline__ bool caps() const { return log2_cap_ > 0; }

  /// What does that once they have been applied. The softmax has a multiplication to spare, so the cap's own
  /// is left to it.
  __device__ __forceinline__ float scale() const { return caps() ? log2_cap_ : log2_scale_; }

  __device__ __forceinline__ float operator()(float product) const {
    return caps() ? capped(product) : product;
  }

  /// The whole warp takes one branch, so a call with no options pays for that branch alone.
  template <int kTokens>
  __device__ __forceinline__ void operator()(Accumulator<kTokens>& products) const {
    if (caps()) products.for_each([&](float& product, int, int) { product = capped(product); });
  }

 private:
  __device__ __forceinline__ float capped(float product) const {
    return tanh(product * __fdividef(log2_scale_, log2_cap_));
  }

  __device__ __forceinline__ static float tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }

  float log2_cap_;
  float log2_scale_;
};

}  // namespace headroom
