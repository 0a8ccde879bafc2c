#pragma once

#include "kernels/combine/merge.cuh"
#include "kernels/decode/tile_walk.cuh"
#include "kernels/device/softmax.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

/// One warp's part of a piece: 16 query rows, and their attention over the keys that the warp has scored.
template <typename T, int kHeadSize>
struct WarpState {
  Accumulator<kHeadSize> output[1];
  OnlineSoftmax softmax;
  int first_row;
  // Of this lane's two rows. A row that does not exist sees no keys.
  KeyRange visible[2];
  int beam[2];

  __device__ bool has_rows(const DecodeParams& p) const { return first_row < p.rows.rows_per_unit; }

  /// Starts a piece, and loads its queries as A operands.
  template <int kTileTokens>
  __device__ __forceinline__ void begin(const DecodeParams& p, const TileWalk<kTileTokens>& walk,
                                        int warp_first_row, Fragment (&query)[kHeadSize / 16]) {
    first_row = warp_first_row;
    output[0].clear();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const QueryRow row = p.rows.row(walk.unit, first_row + output[0].row(half));
      const uint32_t* pairs =
          static_cast<const uint32_t*>(p.q) + (row.offset * kHeadSize + output[0].first_column()) / 2;
#pragma unroll
      for (int j = 0; j < kHeadSize / 16; ++j) {
        query[j].x[half] = row.exists ? pairs[8 * j] : 0;
        query[j].x[half + 2] = row.exists ? pairs[8 * j + 4] : 0;
      }
      beam[half] = row.beam;
      visible[half] = visible_keys(walk.length - p.rows.q_len + row.token, row.exists ? walk.length : 0,
                                   p.causal, p.window);
    }
  }

  /// Turns the raw scores of a tile's keys, from `offset` on, into weights, and rescales the output to match.
  template <int kTokens>
  __device__ __forceinline__ void weigh(Accumulator<kTokens>& scores, const TileKeys& keys, int offset,
                                        float scale) {
    KeyRange in_tile[2];
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const bool mine = keys.shared || keys.beam == beam[half];
      in_tile[half] = {visible[half].begin, mine ? min(visible[half].end, keys.end) : 0};
    }
    mask(scores, keys.first + offset, in_tile);
    float rescale[2];
    softmax.update(scores, scale, rescale);
    rescale_output(output[0], rescale);
  }

  // Warps that split a tile's keys meet in shared memory, each lane with its twin, so no layout changes.

  static constexpr int kParkedVectors = kHeadSize / 8 * kWarpThreads;

  __device__ __forceinline__ void park(float4* outputs, RowStats* stats) const {
    const int lane = threadIdx.x % kWarpThreads;
    stats[2 * lane] = softmax.rows[0];
    stats[2 * lane + 1] = softmax.rows[1];
#pragma unroll
    for (int block = 0; block < kHeadSize / 8; ++block) {
      const float(&x)[4] = output[0].x[block];
      outputs[block * kWarpThreads + lane] = {x[0], x[1], x[2], x[3]};
    }
  }

  __device__ __forceinline__ void merge_parked(const float4* outputs, const RowStats* stats) {
    const int lane = threadIdx.x % kWarpThreads;
    const RowStats::Weights weights[2] = {softmax.rows[0].merge(stats[2 * lane]),
                                          softmax.rows[1].merge(stats[2 * lane + 1])};
#pragma unroll
    for (int block = 0; block < kHeadSize / 8; ++block) {
      const float4 parked = outputs[block * kWarpThreads + lane];
      const float theirs[4] = {parked.x, parked.y, parked.z, parked.w};
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        output[0].x[block][i] =
            output[0].x[block][i] * weights[i / 2].mine + theirs[i] * weights[i / 2].theirs;
      }
    }
  }

  __device__ __forceinline__ void store_output(const DecodeParams& p, const Unit& unit) {
    output[0].scale_rows({normaliser(softmax.rows[0].sum), normaliser(softmax.rows[1].sum)});
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const QueryRow row = p.rows.row(unit, first_row + output[0].row(half));
      if (!row.exists) continue;
      uint32_t* pairs =
          static_cast<uint32_t*>(p.out) + (row.offset * kHeadSize + output[0].first_column()) / 2;
#pragma unroll
      for (int block = 0; block < kHeadSize / 8; ++block)
        pairs[4 * block] = output[0].template packed<T>(block, half);
    }
  }

  __device__ __forceinline__ void store_partial(const DecodeParams& p, int slot) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = first_row + output[0].row(half);
      if (row >= p.rows.rows_per_unit) continue;
      const PartialRow partial(p, slot, row);
      if (output[0].first_column() == 0) *partial.stats = softmax.rows[half];
      auto* pairs = reinterpret_cast<float2*>(partial.output + output[0].first_column());
#pragma unroll
      for (int block = 0; block < kHeadSize / 8; ++block) {
        pairs[4 * block] = {output[0].x[block][2 * half], output[0].x[block][2 * half + 1]};
      }
    }
  }
};

/// Ends a piece, with every thread of the block: merges the `kTokenWarps` warps that share each 16 rows,
/// stores the result, and under Finish::count merges the unit if this piece is its last to arrive.
///
/// `scratch` is the stage just consumed, and `exchange` has DecodeConfig::kExchangeBytes.
template <int kTokenWarps, typename T, int kHeadSize>
__device__ __forceinline__ void end_piece(const DecodeParams& p, const Unit& unit, int share_begin,
                                          int share_end, WarpState<T, kHeadSize>& state, void* scratch,
                                          void* exchange) {
  constexpr int kParkedVectors = WarpState<T, kHeadSize>::kParkedVectors;
  const int warp = threadIdx.x / kWarpThreads;
  const int token_warp = warp % kTokenWarps;
  const bool has_rows = state.has_rows(p);
  auto* stats = static_cast<RowStats*>(exchange);

  state.softmax.finish();
  if constexpr (kTokenWarps > 1) {
    const auto outputs_at = [&](int place) { return static_cast<float4*>(scratch) + place * kParkedVectors; };
    const auto stats_at = [&](int place) { return stats + place * 2 * kWarpThreads; };
    const int first_place = warp / kTokenWarps * (kTokenWarps - 1);
    __syncthreads();  // Every warp has left the stage.
    if (has_rows && token_warp > 0)
      state.park(outputs_at(first_place + token_warp - 1), stats_at(first_place + token_warp - 1));
    __syncthreads();
    if (has_rows && token_warp == 0) {
#pragma unroll
      for (int other = 0; other < kTokenWarps - 1; ++other)
        state.merge_parked(outputs_at(first_place + other), stats_at(first_place + other));
    }
  }

  const bool opens_unit = unit.first_tile >= share_begin;
  const bool whole = opens_unit && unit.end_tile() <= share_end && p.finish != Finish::store_all;
  if (has_rows && token_warp == 0) {
    if (whole) {
      state.store_output(p, unit);
    } else {
      state.store_partial(p, p.schedule.slot(blockIdx.x, opens_unit));
    }
  }
  if (!whole && p.finish == Finish::count) {
    merge_if_last(p, unit,
                  *reinterpret_cast<unsigned*>(stats + (DecodeConfig::kWarps - 1) * 2 * kWarpThreads));
  }
}

}  // namespace headroom
