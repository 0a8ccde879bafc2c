// Reduce::streaming. Its grid and its partials are bounded by the number of shares, and it has no shared
// memory, so no context length can break it.
//
// Grid x is the merge site and y a slice of the unit. `merge_lanes` lanes share out the pieces of four
// channels, and shuffles join them. Neighbouring lanes take neighbouring channels.

#include "kernels/combine/merge.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

__global__ __launch_bounds__(kCombineThreads,
                             1) void combine_streaming(const __grid_constant__ DecodeParams p) {
  let_next_kernel_start();

  // All the indices are worked out while the split kernel drains.
  const int warp_quads = kWarpThreads / p.merge_lanes;
  const int thread = blockIdx.y * kCombineThreads + threadIdx.x;
  const int item = thread / kWarpThreads * warp_quads + thread % warp_quads;
  const int row = item / (p.head_size / 4);
  const int quad = item % (p.head_size / 4);
  const int run = thread % kWarpThreads / warp_quads;
  const Unit unit = p.schedule.unit_at_site(blockIdx.x);
  const Pieces pieces = unit.tiles > 0 ? p.schedule.pieces_of(unit) : Pieces{};
  const QueryRow query = p.rows.row(unit, row);

  const bool merges = query.exists && pieces.count >= (p.finish == Finish::store_all ? 1 : 2);
  const PieceReader reader(p, merges ? pieces : Pieces{}, row, quad, run, p.merge_lanes);
  reader.prefetch();  // Without a use of `reader` here, ptxas would wait first.
  if (p.sinks != nullptr) prefetch_line(p.sinks + query.head);

  // Even a block with nothing to do waits: the next kernel relies on this one's end.
  wait_for_previous_kernel();
  QuadState merged = reader.merge();
#pragma unroll 1
  for (int lanes = warp_quads; lanes < kWarpThreads; lanes *= 2) merged.merge(from_lane_xor(merged, lanes));
  if (merges && run == 0) merged.store_output(p, query, quad);
}

Kernel combine_streaming_kernel() { return {kCombineStreaming, combine_streaming}; }

}  // namespace headroom
