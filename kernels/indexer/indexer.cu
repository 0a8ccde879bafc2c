// The indexer's three kernels. plan/indexer_plan.hpp says what they compute.

#include <cuda_fp8.h>

#include "kernels/indexer/scores.cuh"
#include "kernels/indexer/select.cuh"
#include "kernels/kv/fp8_range.hpp"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

/// A warp takes a new token.
__global__ void index_append(const __grid_constant__ IndexParams p) {
  if (warp_in_grid() >= p.queries) return;
  const auto query = static_cast<int>(warp_in_grid());
  const QueryPlace place = p.place_of(query);
  if (place.position < 0) return;
  const uint16_t* key = p.new_key_of(query) + 4 * lane_in_warp();
  const float4 values{to_float(p.dtype, key[0]), to_float(p.dtype, key[1]), to_float(p.dtype, key[2]),
                      to_float(p.dtype, key[3])};
  const float largest =
      fmaxf(fmaxf(fabsf(values.x), fabsf(values.y)), fmaxf(fabsf(values.z), fabsf(values.w)));
  const float scale =
      fmaxf(reduce_warp(largest, [](float a, float b) { return fmaxf(a, b); }), 1e-4f) / kLargestFp8;
  const int64_t slot = p.slot_of(
      place.first_sequence + (place.position < place.prompt_length ? 0 : place.beam), place.position);
  reinterpret_cast<__nv_fp8x4_e4m3*>(p.codes + slot * Indexer::kSize)[lane_in_warp()] =
      __nv_fp8x4_e4m3(float4{values.x / scale, values.y / scale, values.z / scale, values.w / scale});
  if (lane_in_warp() == 0) p.scales[slot] = scale;
}

/// Grid y is the stretch of tokens. A query that can list all its tokens needs no scores.
__global__ __launch_bounds__(kIndexScoreThreads) void index_scores(const __grid_constant__ IndexParams p) {
  const int query = p.query_of_block();
  if (query >= p.queries) return;
  const int tokens = p.place_of(query).position + 1;
  const int begin = blockIdx.y * p.block_tokens;
  if (begin >= tokens || tokens <= p.listing.slots()) return;
  const int end = min(begin + p.block_tokens, tokens);
  p.dtype == DType::bf16 ? IndexScorer<bf16>(p, query).run(begin, end)
                         : IndexScorer<fp16>(p, query).run(begin, end);
}

__global__ __launch_bounds__(kIndexSelectThreads) void index_select(const __grid_constant__ IndexParams p) {
  extern __shared__ __align__(16) std::byte shared[];
  if (p.query_of_block() >= p.queries) return;
  const int k = p.listing.entries;
  const int entry_tokens = p.listing.entry_tokens;
  const int entries = ceil_div(max(p.place_of(p.query_of_block()).position + 1, 0), entry_tokens);
  int* list = p.lists + (int64_t{p.pass_start} * p.listing.kv_heads + blockIdx.x) * k;
  if (entries <= k) {
    for (int i = threadIdx.x; i < k; i += blockDim.x) list[i] = i < entries ? i : -1;
    return;
  }

  // A warp leaves an entry's score in the place of its first token's.
  float* scores = p.scores_of_block();
  for (int entry = threadIdx.x / kWarpThreads; entry_tokens > 1 && entry < entries;
       entry += blockDim.x / kWarpThreads) {
    float best = entry + 1 < entries ? -INFINITY : INFINITY;
    for (int i = lane_in_warp(); entry + 1 < entries && i < entry_tokens; i += kWarpThreads)
      best = fmaxf(best, scores[entry * entry_tokens + i]);
    best = reduce_warp(best, [](float a, float b) { return fmaxf(a, b); });
    if (lane_in_warp() == 0) scores[entry * entry_tokens] = best;
  }
  Selection(scores, entry_tokens, entries, *reinterpret_cast<Selection::Storage*>(shared))
      .write_best(k, list);
}

void run_indexer(const IndexerPlan& plan, const IndexTensors& tensors, const AttentionTensors& attention,
                 const Workspace& workspace, cudaStream_t stream) {
  static const Kernels kernels{
      {kIndexAppend, index_append}, {kIndexScores, index_scores}, {kIndexSelect, index_select}};
  workspace.require(plan.workspace);
  IndexParams params{plan.geometry,
                     tensors,
                     attention.kv,
                     attention.first_query,
                     workspace.region<float>(kIndexScoresRegion),
                     0};
  launch(plan.steps.front(), kernels, &params, stream);
  for (; params.pass_start < params.queries; params.pass_start += params.pass_queries) {
    for (const Step& step : std::span(plan.steps).subspan(1)) launch(step, kernels, &params, stream);
  }
}

}  // namespace headroom
