// Decode on Hopper for the commonest call: a 16-bit cache, requests that were planned to be alike, one beam,
// and at most 16 rows for each KV head. It has the ring and the warps of decode_share.cuh.
//
// Work   The grid is the schedule: z is the request, y the KV head, and the blocks along x take that unit's
//        tiles in turn, up to its length on the device.
// Start  Such a call is often a few microseconds of latencies, so nothing is searched for or divided, and the
//        length and the pages are read at the same time. They are read once to prefetch while the previous
//        kernel ends, and again afterwards.
// End    The blocks of a cluster merge their results through shared memory (cluster_merge.cuh). A unit that
//        has one cluster is then done. Otherwise each cluster stores a partial for `combine_streaming`.

#include "kernels/decode/decode_share.cuh"
#include "kernels/decode/hopper/cluster_merge.cuh"
#include "kernels/decode/hopper/run_loader.cuh"

namespace headroom {
namespace {

__device__ __forceinline__ QueryRow query_row(const DecodeRows& rows, int row) {
  const int token = row / rows.group;
  const int head = static_cast<int>(blockIdx.y) * rows.group + row % rows.group;
  return {row < rows.rows_per_unit, 0, token, (blockIdx.z * rows.q_len + token) * rows.q_heads + head, head};
}

template <DecodeConfig kConfig>
__device__ __forceinline__ LaneRows lane_rows(const DecodeParams& p) {
  LaneRows rows{};
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    const QueryRow row = query_row(p.rows, Accumulator<8>::row(half));
    if (row.exists) rows.queries[half] = static_cast<const uint16_t*>(p.q) + row.offset * kConfig.head_size;
    rows.token[half] = row.token;
  }
  return rows;
}

/// The number of this block's cluster, which is its share of the schedule.
__device__ __forceinline__ int share_number() {
  const unsigned block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  return block >> (__ffs(cluster_blocks()) - 1);
}

}  // namespace

template <typename T, int kHeadSize>
__global__ __launch_bounds__(kDecodeThreads,
                             1) void decode_hopper(const __grid_constant__ DecodeHopperParams p) {
  constexpr DecodeConfig kConfig = *find_decode_kernel(DecodeKind::hopper, kHeadSize, kMmaRows);
  constexpr int kStages = kConfig.stages();
  using Format = PlainFormat<kConfig>;
  using Loader = RunLoader<kConfig>;
  using Parked = ParkedStates<kConfig>;
  extern __shared__ __align__(128) std::byte shared[];
  const auto stage_at = [&](int stage) { return shared + stage * kConfig.stage_bytes(); };

  const Loader guess(p);
  const LaneRows rows = lane_rows<kConfig>(p);
  rows.prefetch(kHeadSize);
  guess.prefetch(p, p.prefetch_tiles);
  const ClusterMerge cluster(shared + kConfig.shared_bytes(), p.rows.rows_per_unit * Parked::kQuads);
  wait_for_previous_kernel();

  Loader loader(p);
  const UnitKeys unit(p, {.request = static_cast<int>(blockIdx.z)});
  const int first_token = loader.token();
  typename Format::State state;
  Format::load_query(p, rows.queries, state);
  int stage = kStages - 1;  // The one consumed last, and so the one to refill.
#pragma unroll 1
  for (int first = 0; first < stage; ++first) loader.load_next(p, shared_address(stage_at(first)));
  state.begin(p, unit, rows);
  if (p.sinks != nullptr) prefetch_line(p.sinks + blockIdx.y * p.rows.group);

  for (int token = first_token; token < unit.length; token += Loader::stride()) {
    if (token + kConfig.overlap_tiles() * Loader::stride() >= unit.length) let_next_kernel_start();
    // A second barrier lets the refill start before the next tile has landed, so the whole ring is in flight.
    __syncthreads();
    loader.load_next(p, shared_address(stage_at(stage)));
    wait_for_copies<kStages - 1>();
    __syncthreads();
    stage = stage + 1 == kStages ? 0 : stage + 1;
    attend_plain<T, kConfig.warp_tokens()>(p, unit, {token, unit.length, 0, true},
                                           shared_address(stage_at(stage)), state);
  }

  const Parked parked{reinterpret_cast<float4*>(stage_at(stage)),
                      reinterpret_cast<RowStats*>(stage_at(kStages))};
  parked.template park<Format>(p, state);
  cluster.merge<kDecodeThreads>(
      [&](int item) { return parked.template merged<Format>(item / Parked::kQuads, item % Parked::kQuads); },
      [&](int item, const QuadState& merged) {
        const int row = item / Parked::kQuads;
        const int quad = item % Parked::kQuads;
        if (gridDim.x == cluster_blocks()) {
          merged.store_output(p, query_row(p.rows, row), quad);
        } else {
          merged.store(p, share_number(), row, quad);
        }
      });
}

Kernels decode_hopper_kernels() {
  return decode_kernels_of<DecodeKind::hopper>(
      []<typename T>(T, auto head_size, auto) { return decode_hopper<T, head_size()>; });
}

}  // namespace headroom
