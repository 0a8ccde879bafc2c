#pragma once

#include "kernels/decode/listed_keys.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/score_options.cuh"
#include "kernels/device/softmax.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

/// A lane's two rows of a unit.
struct LaneRows {
  const uint16_t* queries[2];  ///< Null for a row that does not exist.
  int token[2];                ///< Among the new ones.
  int beam[2];                 ///< Counted from the unit's first.

  /// Each of a row's four lanes takes a quarter.
  __device__ __forceinline__ void prefetch(int head_size) const {
#pragma unroll
    for (const uint16_t* query : queries) {
      if (query != nullptr) prefetch_line(query + threadIdx.x % 4 * (head_size / 4));
    }
  }
};

/// One warp's part of a piece: 16 query rows, up to 128 channels of their output,
/// and its share of each tile's keys.
template <DecodeConfig kConfig>
struct WarpState {
  Fragment query[kConfig.head_size / 16];
  Accumulator<kConfig.warp_channels()> output[1];
  OnlineSoftmax softmax;
  // Of this lane's two rows.
  KeyRange visible[2];
  int beam[2];

  __device__ static int warp() { return threadIdx.x / kWarpThreads; }
  __device__ static int token_warp() { return warp() % kConfig.token_warps(); }
  __device__ static int first_channel() {
    return warp() / kConfig.token_warps() % kConfig.channel_warps() * kConfig.warp_channels();
  }
  __device__ static int first_row() {
    return warp() / (kConfig.token_warps() * kConfig.channel_warps()) * kMmaRows;
  }
  __device__ static bool has_rows(const DecodeParams& p) {
    return kConfig.row_warps() == 1 || first_row() < p.rows.rows_per_unit;
  }

  __device__ __forceinline__ LaneRows rows_of(const DecodeParams& p, const Unit& unit) const {
    LaneRows rows;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const QueryRow row = p.rows.row(unit, first_row() + output[0].row(half));
      rows.queries[half] =
          row.exists ? static_cast<const uint16_t*>(p.q) + row.offset * p.key_size_in<kConfig>() : nullptr;
      rows.token[half] = row.token;
      rows.beam[half] = row.beam - p.rows.first_beam(unit);
    }
    return rows;
  }

  /// Starts a piece.
  __device__ __forceinline__ void begin(const DecodeParams& p, const UnitKeys& unit, const LaneRows& rows) {
    output[0].clear();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      beam[half] = rows.beam[half];
      visible[half] = unit.seen_by(p, rows.token[half]);
    }
  }
  __device__ __forceinline__ void begin(const DecodeParams&, const ListedKeys&, const LaneRows&) {
    output[0].clear();
  }

  /// Where each warp has scored only its own channels. `place(warp, block)` is a float4 of shared memory for
  /// this lane. Every warp adds in the same order, so their softmaxes agree bit for bit.
  template <int kTokens, typename Place>
  __device__ __forceinline__ static void add_over_warps(Accumulator<kTokens>& scores, Place place) {
#pragma unroll
    for (int block = 0; block < scores.kBlocks; ++block) {
      const float(&x)[4] = scores.x[block];
      place(warp(), block) = {x[0], x[1], x[2], x[3]};
    }
    __syncthreads();
    scores.clear();
#pragma unroll
    for (int other = 0; other < DecodeConfig::kWarps; ++other) {
#pragma unroll
      for (int block = 0; block < scores.kBlocks; ++block) scores.add(block, place(other, block));
    }
  }

  /// Masks this warp's scores of a tile.
  template <int kTokens>
  __device__ __forceinline__ void hide_unseen(const DecodeParams& p, const UnitKeys& unit,
                                              const TileKeys& keys, Accumulator<kTokens>& scores) const {
    if (!unit.sees_all(p, keys, kTokens * kConfig.token_warps())) {
      KeyRange in_tile[2];
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const bool mine = keys.shared || keys.beam == beam[half];
        in_tile[half] = {visible[half].begin, mine ? min(visible[half].end, keys.end) : 0};
      }
      mask(scores, keys.first + token_warp() * kTokens, in_tile);
    }
  }

  template <int kTokens>
  __device__ __forceinline__ void hide_unseen(const DecodeParams& p, const ListedKeys& unit,
                                              const TileKeys& slots, Accumulator<kTokens>& scores) const {
    static_assert(kTokens <= kWarpThreads);
    const int token = unit.token_in(p, slots.first + token_warp() * kTokens + lane_in_warp() % kTokens);
    const uint64_t listed = __ballot_sync(kAllLanes, token != ListedKeys::kNoToken);
    SeenValues(listed, listed).mask(scores);
  }

  /// Turns raw scores into weights, and rescales the output to match.
  template <int kTokens>
  __device__ __forceinline__ void weigh(Accumulator<kTokens>& scores, float scale) {
    rescale_output(output[0], softmax.update(scores, row_maxima(scores, scale), scale));
  }

  /// All that lies between a tile's two products. A product times `key_scale` is that of the true keys.
  template <int kTokens>
  __device__ __forceinline__ void weigh_tile(const DecodeParams& p,
                                             const KeysOf<kConfig.follows_lists()>& unit,
                                             const TileKeys& keys, Accumulator<kTokens>& scores,
                                             float key_scale = 1) {
    const ScoreOptions options(p.scoring, p.score_scale * key_scale);
    options(scores);
    hide_unseen(p, unit, keys, scores);
    weigh(scores, options.scale());
  }
};

}  // namespace headroom
