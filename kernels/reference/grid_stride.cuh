#pragma once

#include "kernels/plan/gpu_limits.hpp"

namespace headroom {

// The checking kernels have no plans: each runs one fixed grid that strides over its work.
inline constexpr int kStrideBlocks = 1024;
inline constexpr int kStrideThreads = 256;

__device__ inline int64_t thread_in_grid() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline int64_t threads_in_grid() { return int64_t{gridDim.x} * blockDim.x; }
__device__ inline int64_t warp_in_grid() { return thread_in_grid() / kWarpThreads; }
__device__ inline int64_t warps_in_grid() { return threads_in_grid() / kWarpThreads; }
__device__ inline int lane_in_warp() { return threadIdx.x % kWarpThreads; }

}  // namespace headroom
