#pragma once

#include "kernels/combine/merge.cuh"
#include "kernels/decode/warp_state.cuh"

namespace headroom {

/// The warps' states, parked in the stage just consumed as [token warp][row][channel].
template <DecodeConfig kConfig>
struct ParkedStates {
  static constexpr int kQuads = kConfig.value_size / 4;
  static_assert(kConfig.token_warps() * kConfig.tile_rows * kQuads * sizeof(float4) <= kConfig.stage_bytes());

  float4* outputs;
  RowStats* all_stats;

  /// The XOR spreads the four rows that a half-warp stores at once over the banks.
  __device__ float4& quad(int token_warp, int row, int quad) const {
    return outputs[(token_warp * kConfig.tile_rows + row) * kQuads + (quad ^ row % 4 * 2)];
  }
  __device__ RowStats& stats(int token_warp, int row) const {
    return all_stats[token_warp * kConfig.tile_rows + row];
  }

  /// With every thread of the block, once a piece's keys are done.
  template <typename Format>
  __device__ __forceinline__ void park(const DecodeParams& p, typename Format::State& state) const {
    Format::finish(p, state);
    state.softmax.finish();
    __syncthreads();  // Every warp has left the stage.
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = state.first_row() + state.output[0].row(half);
      if (row >= p.rows.rows_per_unit) continue;
      if (state.first_channel() == 0 && threadIdx.x % 4 == 0)
        stats(state.token_warp(), row) = state.softmax.rows[half];
      Format::for_each_output_pair(p, state, half, [&](int channel, float first, float second) {
        float4& four = quad(state.token_warp(), row, (state.first_channel() + channel) / 4);
        reinterpret_cast<float2*>(&four)[channel / 2 % 2] = {first, second};
      });
    }
    __syncthreads();
  }

  /// Four channels of a row, over the keys of all the warps.
  template <typename Format>
  __device__ __forceinline__ QuadState merged(int row, int number) const {
    const auto state_of = [&](int warp) {
      return QuadState{stats(warp, row),
                       Format::output_quad(number, [&](int which) { return quad(warp, row, which); })};
    };
    QuadState all = state_of(0);
#pragma unroll
    for (int warp = 1; warp < kConfig.token_warps(); ++warp) all.merge(state_of(warp));
    return all;
  }
};

/// Ends a piece, with every thread of the block: merges the warps that split its keys, stores the result as
/// the output or as a partial, and under Finish::count merges the unit if this piece is its last to arrive.
///
/// `stage` is the one just consumed, and `exchange` has DecodeConfig::kExchangeBytes.
template <typename Format>
__device__ __forceinline__ void end_piece(const DecodeParams& p, const Unit& unit, int share_begin,
                                          int share_end, typename Format::State& state, void* stage,
                                          void* exchange) {
  constexpr DecodeConfig kConfig = Format::kConfig;
  using Parked = ParkedStates<kConfig>;
  const Parked parked{static_cast<float4*>(stage), static_cast<RowStats*>(exchange)};
  parked.template park<Format>(p, state);

  const bool opens_unit = unit.first_tile >= share_begin;
  const bool whole = opens_unit && unit.end_tile() <= share_end && p.finish != Finish::store_all;
#pragma unroll 1
  for (int item = threadIdx.x; item < p.rows.rows_per_unit * Parked::kQuads; item += blockDim.x) {
    const int row = item / Parked::kQuads;
    const int quad = item % Parked::kQuads;
    const QuadState merged = parked.template merged<Format>(row, quad);
    if (!whole) {
      merged.store(p, p.schedule.slot(blockIdx.x, opens_unit), row, quad);
    } else if (const QueryRow query = p.rows.row(unit, row); query.exists) {
      merged.store_output(p, query, quad);
    }
  }
  if (!whole && p.finish == Finish::count) {
    merge_if_last(p, unit, *reinterpret_cast<unsigned*>(parked.all_stats + DecodeConfig::kWarps * kMmaRows));
  }
}

}  // namespace headroom
