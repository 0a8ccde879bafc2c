#pragma once

// Where a thread is, and how a warp's lanes exchange values.

#include <cstring>

#include "kernels/plan/gpu_limits.hpp"

namespace headroom {

inline constexpr unsigned kAllLanes = 0xFFFF'FFFF;

// In a grid of one dimension.
__device__ inline int64_t thread_in_grid() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }
__device__ inline int64_t warp_in_grid() { return thread_in_grid() / kWarpThreads; }
__device__ inline int64_t warps_in_grid() { return threads_in_grid() / kWarpThreads; }
__device__ inline int lane_in_warp() { return threadIdx.x % kWarpThreads; }

/// A value that all of a warp's lanes have. The shuffle tells the compiler so, and whatever follows from it
/// can then live in uniform registers.
__device__ __forceinline__ int uniform(int value) { return __shfl_sync(kAllLanes, value, 0); }
__device__ __forceinline__ int uniform_warp_index() { return uniform(threadIdx.x / kWarpThreads); }

/// The same value, as one that the compiler has not seen before. Whatever follows from it is then computed
/// here, and is not kept in registers from before a loop that has none to spare.
__device__ __forceinline__ uint32_t afresh(uint32_t value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// The value of the lane whose number differs from this one's in the bits of `lanes`.
template <typename T>
__device__ __forceinline__ T from_lane_xor(T value, int lanes) {
  uint32_t words[sizeof(T) / sizeof(uint32_t)];
  static_assert(sizeof words == sizeof value);
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (uint32_t& word : words) word = __shfl_xor_sync(kAllLanes, word, lanes);
  memcpy(&value, words, sizeof value);
  return value;
}

/// Joins the values of the lanes that are equal modulo `stride`, a power of two, and gives each the result.
template <typename T, typename Join>
__device__ __forceinline__ T reduce_warp(T value, Join join, int stride = 1) {
#pragma unroll
  for (int lanes = stride; lanes < kWarpThreads; lanes *= 2) value = join(value, from_lane_xor(value, lanes));
  return value;
}

template <typename T>
__device__ __forceinline__ T sum_over_warp(T value, int stride = 1) {
  return reduce_warp(
      value, [](T a, T b) { return a + b; }, stride);
}

}  // namespace headroom
