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
//
// A warp has a scheduler nearly to itself, so nothing hides its latencies and the loop over tiles must hold
// little beyond the two products. Divisions and page-table reads happen in `LookAhead`, once for many tiles.
//
// A Format says how tiles are found (find_run), copied (copy_run) and attended to (attend), and how a query
// is loaded. FormatDefaults lists the rest.

#include "kernels/decode/end_piece.cuh"
#include "kernels/decode/plain_cache.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/instantiate.cuh"

namespace headroom {

inline constexpr int kDecodeThreads = DecodeConfig::kWarps * kWarpThreads;

/// Fills the ring. Each lane finds one of its warp's next 32 runs,
/// and a shuffle hands each out when its turn comes.
template <typename Format>
class LookAhead {
  static constexpr int kTiles = kWarpThreads / Format::kRuns;

 public:
  __device__ LookAhead(int begin, int end) : tile_(begin), end_(end) {}

  /// Commits one group of copies: the next tile, or nothing once the share has run out.
  __device__ __forceinline__ void load_next(const DecodeParams& p, uint32_t stage) {
    if (tile_ < end_) {
      if (used_ == kTiles) {
        const int tile = min(tile_ + static_cast<int>(threadIdx.x % kWarpThreads / Format::kRuns), end_ - 1);
        found_ =
            Format::find_run(p, UnitKeys(p, p.schedule.unit_at(tile)), tile, threadIdx.x % Format::kRuns);
        used_ = 0;
      }
#pragma unroll 1
      for (int run = 0; run < Format::kRuns; ++run) {
        const int lane = used_ * Format::kRuns + run;
        Format::copy_run(
            p, {__shfl_sync(kAllLanes, found_.first_row, lane), __shfl_sync(kAllLanes, found_.tokens, lane)},
            tile_, run, stage);
      }
      ++used_;
      ++tile_;
    }
    commit_copies();
  }

 private:
  int tile_;
  int end_;
  int used_ = kTiles;
  Run found_{};
};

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

/// Four threads take a row.
__device__ __forceinline__ void prefetch_queries(const DecodeParams& p, const Unit& unit) {
  const QueryRow row = p.rows.row(unit, threadIdx.x / 4);
  const int channel = threadIdx.x % 4 * 64;
  if (row.exists && channel < p.head_size)
    prefetch_line(static_cast<const uint16_t*>(p.q) + row.offset * p.head_size + channel);
}

template <typename Format>
__device__ __forceinline__ void decode_share(const DecodeParams& p) {
  extern __shared__ __align__(128) std::byte shared[];
  constexpr int kOverlapTiles = Format::kConfig.overlap_tiles();
  const int stages = Format::stages(p);
  const auto stage_at = [&, bytes = Format::stage_bytes(p)](int stage) { return shared + stage * bytes; };
  const int share_begin = p.schedule.share_begin(blockIdx.x);
  const int share_end = p.schedule.share_begin(blockIdx.x + 1);
  // An even batch's schedule is arithmetic, so it is known before memory may be read.
  if (p.schedule.tiles_before == nullptr) {
    const Unit first = p.schedule.unit_at(share_begin);
    prefetch_queries(p, first);
    Format::prefetch(p, first, share_begin, share_end);
  }
  wait_for_previous_kernel();

  LookAhead<Format> loader(share_begin, share_end);
#pragma unroll 1
  for (int stage = 0; stage < stages - 1; ++stage) loader.load_next(p, shared_address(stage_at(stage)));

  int stage = stages - 1;  // The one consumed last, and so the one to refill.
  int tile = share_begin;
  for (Unit next = p.schedule.unit_at(tile);; next = p.schedule.unit_after(next)) {
    const UnitKeys unit(p, next);
    typename Format::State state;
    const uint16_t* queries[2];
    state.begin(p, unit, queries);
    Format::load_query(p, queries, state);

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
