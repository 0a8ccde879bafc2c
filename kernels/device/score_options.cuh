#pragma once

// The options on the scores. Every kernel calls this on its raw products, before the mask.

#include "kernels/device/accumulator.cuh"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// Products stay in their own units: `log2_scale` is what the softmax will multiply them by. `T` is the data
/// type of the weights, which sets how exact the arithmetic has to be.
template <typename T>
class ScoreOptions {
 public:
  __device__ __forceinline__ ScoreOptions(const Scores&, float /*log2_scale*/) {}

  __device__ __forceinline__ float operator()(float product) const { return product; }

  template <int kTokens>
  __device__ __forceinline__ void operator()(Accumulator<kTokens>&) const {}
};

}  // namespace headroom
