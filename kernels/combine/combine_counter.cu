// Reduce::counter without the attention, so that it can be timed alone: a block for each stored piece, doing
// what the split kernel's block does after its store.

#include "kernels/combine/merge.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

__global__ __launch_bounds__(kCombineThreads) void combine_counter(const __grid_constant__ DecodeParams p) {
  extern __shared__ unsigned arrivals[];
  wait_for_previous_kernel();
  let_next_kernel_start();
  merge_if_last(p, p.schedule.unit_at(p.schedule.share_begin(blockIdx.x)), arrivals[0]);
}

Kernel combine_counter_kernel() { return {kCombineCounter, combine_counter}; }

}  // namespace headroom
