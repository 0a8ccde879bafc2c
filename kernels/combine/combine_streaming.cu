// Reduce::streaming. Its grid and its partials are bounded by the number of shares, and it has no shared
// memory, so no context length can break it.
//
// Grid x is the merge site and y a slice of the unit. A warp takes 16 channels of one row: its lanes are four
// quads of channels by eight runs of pieces, and shuffles join the runs.

#include "kernels/combine/merge.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

__global__ __launch_bounds__(kCombineThreads) void combine_streaming(const __grid_constant__ DecodeParams p) {
  constexpr int kWarpQuads = kWarpThreads / kCombineLanes;
  let_next_kernel_start();
  // An even batch's indices are arithmetic, which can run while the split kernel drains.
  if (p.schedule.tiles_before != nullptr) wait_for_previous_kernel();

  const int thread = blockIdx.y * kCombineThreads + threadIdx.x;
  const int item = thread / kWarpThreads * kWarpQuads + thread % kWarpQuads;
  const int row = item / (p.head_size / 4);
  const int quad = item % (p.head_size / 4);
  const int run = thread % kWarpThreads / kWarpQuads;
  const Unit unit = p.schedule.unit_at_site(blockIdx.x);
  const Pieces pieces = unit.tiles > 0 ? p.schedule.pieces_of(unit) : Pieces{};
  const QueryRow query = p.rows.row(unit, row);

  // Even a block with nothing to do waits: the next kernel relies on this one's end.
  wait_for_previous_kernel();
  if (!query.exists || pieces.count < (p.finish == Finish::store_all ? 1 : 2)) return;

  QuadState merged = merge_pieces<9>(p, pieces, row, quad, run, kCombineLanes);
#pragma unroll
  for (int lanes = kWarpQuads; lanes < kWarpThreads; lanes *= 2) merged.merge(merged.from_lane_xor(lanes));
  if (run == 0) merged.store_output(p, query, quad);
}

Kernel combine_streaming_kernel() { return {kCombineStreaming, combine_streaming}; }

}  // namespace headroom
