#pragma once

#include <climits>

#include "kernels/decode/token_loader.cuh"
#include "kernels/decode/warp_state.cuh"
#include "kernels/device/mma.cuh"

namespace headroom {

/// One warp's attention over its `kTokens` keys of a stage of 16-bit tokens.
template <typename T, int kTokens, DecodeConfig kConfig>
__device__ __forceinline__ void attend_plain(const DecodeParams& p,
                                             const KeysOf<kConfig.follows_lists()>& unit,
                                             const TileKeys& keys, uint32_t stage,
                                             WarpState<kConfig>& state) {
  constexpr int kHeadSize = kConfig.head_size;
  const auto key_tile =
      SharedTile<kHeadSize + kConfig.value_size>{stage}.from_row(state.token_warp() * kTokens);
  const auto value_tile = key_tile.from_byte(2 * (kHeadSize + state.first_channel()));
  Accumulator<kTokens> scores[1];
  score<T, kHeadSize>(
      scores, [&](int, int j) { return state.query[j]; },
      [&](int i, int j) { return key_tile.read_b_rows(i, j); });
  state.weigh_tile(p, unit, keys, scores[0]);
  accumulate<T>(state.output, scores, [&](int i, int j) { return value_tile.read_b_columns(i, j); });
}

/// Channels `first` and `first + 1` of a query, or zeros if there is none or it has only `size` channels.
__device__ __forceinline__ uint32_t query_pair(const uint16_t* query, int first, int size = INT_MAX) {
  return query != nullptr && first < size ? *reinterpret_cast<const uint32_t*>(query + first) : 0;
}

/// What a format has unless it says otherwise: a fixed ring, and an output in plain channel order.
template <DecodeConfig kFormatConfig>
struct FormatDefaults {
  static constexpr DecodeConfig kConfig = kFormatConfig;
  using State = WarpState<kConfig>;

  __device__ static constexpr int stages(const DecodeParams&) { return kFormatConfig.stages(); }
  __device__ static constexpr int stage_bytes(const DecodeParams&) { return kFormatConfig.stage_bytes(); }

  /// Calls `put(channel, first, second)` for each two neighbouring channels that this lane has of a row.
  template <typename Put>
  __device__ __forceinline__ static void for_each_output_pair(const DecodeParams&, const State& state,
                                                              int half, Put put) {
    const auto& output = state.output[0];
#pragma unroll
    for (int block = 0; block < output.kBlocks; ++block) {
      put(8 * block + output.first_column(), output.x[block][2 * half], output.x[block][2 * half + 1]);
    }
  }
  /// Once a piece's keys are done, and before the pairs are asked for.
  __device__ static void finish(const DecodeParams&, State&) {}
  /// Four channels of the finished output, from `read(quad)` of what was put.
  template <typename Read>
  __device__ static float4 output_quad(int quad, Read read) {
    return read(quad);
  }
};

/// A cache of 16-bit tokens.
template <DecodeConfig kPlain>
struct PlainFormat : FormatDefaults<kPlain>, TokenLoader<kPlain, 2 * kPlain.head_size> {
  __device__ __forceinline__ static void load_query(const DecodeParams& p, const uint16_t* const (&rows)[2],
                                                    WarpState<kPlain>& state) {
#pragma unroll
    for (int j = 0; j < kPlain.head_size / 16; ++j) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        state.query[j].x[i] =
            query_pair(rows[i % 2], 16 * j + i / 2 * 8 + threadIdx.x % 4 * 2, p.key_size_in<kPlain>());
    }
  }
};

}  // namespace headroom
