#pragma once

#include <climits>

#include "kernels/decode/token_loader.cuh"
#include "kernels/decode/warp_state.cuh"
#include "kernels/device/mma.cuh"

namespace headroom {

/// How many channels of the keys a warp scores. Where all four warps share their keys, each takes only the
/// channels of its output, since otherwise they would all read the whole of K from shared memory.
template <DecodeConfig kConfig>
inline constexpr int kScoredChannels = kConfig.channel_warps() == DecodeConfig::kWarps
                                           ? kConfig.warp_channels()
                                           : kConfig.head_size;

template <DecodeConfig kConfig>
__device__ int first_scored_channel() {
  return kScoredChannels<kConfig> < kConfig.head_size ? WarpState<kConfig>::first_channel() : 0;
}

/// One warp's attention over its `kTokens` keys of a stage of 16-bit tokens.
template <typename T, int kTokens, DecodeConfig kConfig>
__device__ __forceinline__ void attend_plain(const DecodeParams& p,
                                             const KeysOf<kConfig.follows_lists()>& unit,
                                             const TileKeys& keys, uint32_t stage,
                                             WarpState<kConfig>& state) {
  constexpr int kHeadSize = kConfig.head_size;
  constexpr int kChannels = kScoredChannels<kConfig>;
  const auto tokens =
      SharedTile<kHeadSize + kConfig.value_size>{stage}.from_row(state.token_warp() * kTokens);
  const auto key_tile = tokens.from_byte(2 * first_scored_channel<kConfig>());
  const auto value_tile = tokens.from_byte(2 * (kHeadSize + state.first_channel()));
  Accumulator<kTokens> scores[1];
  score<T, kChannels>(
      scores, [&](int, int j) { return state.query[j]; },
      [&](int i, int j) { return key_tile.read_b_rows(i, j); });
  if constexpr (kChannels < kHeadSize) {
    __syncwarp();  // A warp's scores overwrite its channels of the first keys, which no other warp reads.
    state.add_over_warps(scores[0], [&](int warp, int block) -> float4& {
      const int lane = lane_in_warp();
      return shared_at<float4>(
          tokens.from_byte(2 * kChannels * warp).address(2 * block + lane / 16, lane % 16));
    });
  }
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
    for (int j = 0; j < kScoredChannels<kPlain> / 16; ++j) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        state.query[j].x[i] =
            query_pair(rows[i % 2], first_scored_channel<kPlain>() + 16 * j + i / 2 * 8 + threadIdx.x % 4 * 2,
                       p.key_size_in<kPlain>());
    }
  }
};

}  // namespace headroom
