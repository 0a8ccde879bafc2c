#pragma once

// Split-KV decode on mma.sync and cp.async, for any cache format.
//
// Work     A block takes one share of the schedule (plan/decode_schedule.hpp). A unit's grouped heads, new
//          tokens and beams are the rows of one product, so each key and value is read once.
// Warps    Four, each with 16 rows, at most 128 channels of the output,
//          and its own softmax until the piece ends.
// Memory   A ring of stages. 32 KiB a stage keeps 64 KiB in flight while one is consumed, and the ring fits
//          sm_120's 99 KiB. It runs on across units, so a new piece finds its keys already there.
// Barrier  One a tile. Past it, every thread's copies of this tile have landed and every warp has left the
//          last tile, whose stage is refilled at once.
// Start    On Hopper a block starts while the previous kernel ends. It does its arithmetic then, and guesses
//          at the lengths and pages, so that one trip to the L2 lies between the wait and the first copy.
//
// A warp has a scheduler nearly to itself, so nothing hides its latencies and the loop over tiles must hold
// little beyond the two products. Divisions and page-table reads happen in `LookAhead`, once for many tiles.
//
// A Format says how tiles are found (find_run, page_rows), fetched (prefetch_run, copy_run) and attended to
// (attend), and how a query is loaded. FormatDefaults lists the rest.

#include "kernels/decode/end_piece.cuh"
#include "kernels/decode/look_ahead.cuh"
#include "kernels/decode/plain_cache.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/instantiate.cuh"

namespace headroom {

inline constexpr int kDecodeThreads = DecodeConfig::kWarps * kWarpThreads;

/// Waits for the oldest of the `stages - 1` tiles in flight.
/// The switch folds away where `stages` is a constant.
__device__ __forceinline__ void wait_for_oldest_tile(int stages) {
  static_assert(DecodeConfig::kMostStages == 5);
  switch (stages) {
    case 5: return wait_for_copies<3>();
    case 4: return wait_for_copies<2>();
    case 3: return wait_for_copies<1>();
    default: return wait_for_copies<0>();
  }
}

template <typename Format>
__device__ __forceinline__ void attend_share(const DecodeParams& p) {
  extern __shared__ __align__(128) std::byte shared[];
  constexpr int kPrefetchTiles = Format::kConfig.prefetch_tiles();
  constexpr int kOverlapTiles = Format::kConfig.overlap_tiles();
  const int stages = Format::stages(p);
  const auto stage_at = [&, bytes = Format::stage_bytes(p)](int stage) { return shared + stage * bytes; };
  const int share_begin = p.schedule.share_begin(blockIdx.x);
  const int share_end = p.schedule.share_begin(blockIdx.x + 1);
  Unit next = p.schedule.unit_at(share_begin);  // No kernel writes the schedule.
  LookAhead<Format> loader(share_begin, share_end);
  const auto guess = loader.guess(p, kPrefetchTiles);

  int stage = stages - 1;  // The one consumed last, and so the one to refill.
  for (int tile = share_begin;; next = p.schedule.unit_after(next)) {
    typename Format::State state;
    const LaneRows rows = state.rows_of(p, next);
    rows.prefetch(p.key_size_in<Format::kConfig>());  // Without a use of `rows` here, ptxas would wait first.
    if (!p.runs_beside_previous) wait_for_previous_kernel();
    const KeysOf<Format::kConfig.follows_lists()> unit(p, next);
    // A plain query's loads would queue behind whole tiles. Any other is converted under the copies.
    if constexpr (!Format::kConfig.quantised()) Format::load_query(p, rows.queries, state);
    if (tile == share_begin) {
      loader.confirm(p, guess);
#pragma unroll 1
      for (int first = 0; first < stage; ++first) loader.load_next(p, shared_address(stage_at(first)));
    }
    if constexpr (Format::kConfig.quantised()) Format::load_query(p, rows.queries, state);
    state.begin(p, unit, rows);
    if (p.sinks != nullptr) prefetch_line(p.sinks + p.rows.kv_head(next) * p.rows.group);

    for (const int piece_end = min(next.end_tile(), share_end); tile < piece_end; ++tile) {
      if (tile + kOverlapTiles >= share_end) let_next_kernel_start();
      wait_for_oldest_tile(stages);
      __syncthreads();
      loader.load_next(p, shared_address(stage_at(stage)));
      stage = stage + 1 == stages ? 0 : stage + 1;
      if (state.has_rows(p)) Format::attend(p, unit, tile, stage_at(stage), state);
    }

    end_piece<Format>(p, next, share_begin, share_end, state, stage_at(stage), stage_at(stages));
    if (tile == share_end) return;
  }
}

template <typename Format>
__device__ __forceinline__ void decode_share(const DecodeParams& p) {
  if (p.runs_beside_previous) __threadfence();  // It empties the L1 of an earlier call's inputs.
  if (blockIdx.x < p.schedule.shares_in_use()) attend_share<Format>(p);
  // Whatever follows waits for this kernel alone. A block that waits keeps its place, so only the last does.
  if (blockIdx.x + 1 == gridDim.x) wait_for_previous_kernel();
}

/// The kernels of kDecodeKernels of this kind. `address(type, head size, rows)` gives each.
template <DecodeKind kKind, typename Address>
Kernels decode_kernels_of(Address address) {
  Kernels kernels;
  for_each_instance<kDecodeKernels.size()>([&]<typename T, std::size_t kRow>(DType dtype) {
    constexpr DecodeConfig kConfig = kDecodeKernels[kRow];
    if constexpr (kConfig.kind == kKind && (!kConfig.quantised() || !kIsBf16<T>)) {
      kernels.emplace_back(kConfig.name(dtype),
                           address(T{}, Constant<kConfig.head_size>{}, Constant<kConfig.tile_rows>{}));
    }
  });
  return kernels;
}

}  // namespace headroom
