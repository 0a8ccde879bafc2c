#pragma once

// The options on the scores. Every kernel calls this on its raw products, before the mask.

#include "kernels/device/accumulator.cuh"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// Products stay in their own units: `log2_scale` is what the softmax will multiply them by.
class ScoreOptions {
 public:
  __device__ __forceinline__ ScoreOptions(const Scores& scores, float log2_scale)
      : softcap_(scores.softcap), log2_scale_(log2_scale) {}

  __device__ __forceinline__ float operator()(float product) const {
    return softcap_ > 0 ? capped(product) : product;
  }

  /// The whole warp takes one branch, so a call with no options pays for that branch alone.
  template <int kTokens>
  __device__ __forceinline__ void operator()(Accumulator<kTokens>& products) const {
    if (softcap_ > 0) products.for_each([&](float& product, int, int) { product = capped(product); });
  }

 private:
  __device__ __forceinline__ float capped(float product) const {
    const float log2_cap = softcap_ * kLog2E;
    return __fdividef(log2_cap, log2_scale_) * tanh(product * __fdividef(log2_scale_, log2_cap));
  }

  __device__ __forceinline__ static float tanh(float x) {
    asm("tanh.approx.f32 %0, %0;" : "+f"(x));
    return x;
  }

  static constexpr float kLog2E = 1.442695041f;

  float softcap_;
  float log2_scale_;
};

}  // namespace headroom
