// Reduce::shared. A block merges one query row, and keeps a weight for every split in dynamic shared memory.
// The splits are 64 tokens each however long the context is, so that memory grows until a launch is refused.
// This is the first cliff of docs/upstream-cases.md, kept on purpose.

#include "kernels/combine/merge.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {
namespace {

/// Joins the values of the threads that are equal modulo `width`, a power of two, and gives each the result.
template <typename Join>
__device__ float reduce_block(float (&cells)[kCombineSharedThreads], float value, int width, Join join) {
  __syncthreads();  // The last reduction's result has been read.
  cells[threadIdx.x] = value;
  __syncthreads();
  for (int stride = kCombineSharedThreads / 2; stride >= width; stride /= 2) {
    if (threadIdx.x < stride) cells[threadIdx.x] = join(cells[threadIdx.x], cells[threadIdx.x + stride]);
    __syncthreads();
  }
  return cells[threadIdx.x % width];
}

}  // namespace

__global__ __launch_bounds__(kCombineSharedThreads,
                             1) void combine_shared(const __grid_constant__ DecodeParams p) {
  __shared__ float cells[kCombineSharedThreads];
  extern __shared__ float weights[];
  const auto add = [](float a, float b) { return a + b; };
  wait_for_previous_kernel();

  const Unit unit = p.schedule.unit_numbered(blockIdx.x / p.rows.rows_per_unit);
  const int row = blockIdx.x % p.rows.rows_per_unit;
  const QueryRow query = p.rows.row(unit, row);
  if (!query.exists) return;
  const Pieces splits = p.schedule.pieces_of(unit);
  const int quads = 1 << (32 - __clz(p.head_size / 4 - 1));  // Rounded up to a power of two.
  const int quad = min(static_cast<int>(threadIdx.x) % quads, p.head_size / 4 - 1);
  const auto partial = [&](int split) { return PartialQuad(p, splits.first_share + split, row, quad); };

  QuadState merged;
  RowStats& stats = merged.stats;
#pragma unroll 4
  for (int split = threadIdx.x; split < splits.count; split += kCombineSharedThreads)
    stats.max = fmaxf(stats.max, partial(split).stats->max);
  stats.max = reduce_block(cells, stats.max, 1, [](float a, float b) { return fmaxf(a, b); });

#pragma unroll 4
  for (int split = threadIdx.x; split < splits.count; split += kCombineSharedThreads) {
    const RowStats theirs = *partial(split).stats;
    weights[split] = fast_exp2(theirs.max - stats.max);
    stats.sum += weights[split] * theirs.sum;
  }
  stats.sum = reduce_block(cells, stats.sum, 1, add);  // Its barriers also publish the weights.

  float4 sum{};
#pragma unroll 16
  for (int split = threadIdx.x / quads; split < splits.count; split += kCombineSharedThreads / quads) {
    const float4 theirs = __ldcg(partial(split).output);
    const float weight = weights[split];
    sum = {sum.x + weight * theirs.x, sum.y + weight * theirs.y, sum.z + weight * theirs.z,
           sum.w + weight * theirs.w};
  }
  merged.output = {reduce_block(cells, sum.x, quads, add), reduce_block(cells, sum.y, quads, add),
                   reduce_block(cells, sum.z, quads, add), reduce_block(cells, sum.w, quads, add)};
  if (threadIdx.x < p.head_size / 4) merged.store_output(p, query, quad);
}

Kernel combine_shared_kernel() { return {kCombineShared, combine_shared}; }

}  // namespace headroom
