// Attention over a latent cache on mma.sync, dense or sparse. decode/decode_share.cuh has the design.
//
// A stage holds each entry once, for both products. A whole query would fill a warp's registers, so the warps
// split the channels of Q K^T as they do those of the output: each takes one group of 128 latent ones and a
// quarter of the rotary ones. They add up their partial scores through shared memory, which costs a second
// barrier for each tile. No other warp reads a warp's group, so it widens an FP8 one with no barrier at all.

#include "kernels/decode/decode_share.cuh"
#include "kernels/latent/entry.cuh"

namespace headroom {
namespace {

template <typename T, DecodeConfig kLatent>
struct LatentCache : PlainFormat<kLatent> {
  using Loader = TokenLoader<kLatent, 2 * kLatent.head_size>;
  using Stage = SharedTile<kLatent.head_size>;
  using State = WarpState<kLatent>;
  static constexpr int kTokens = kLatent.tile_tokens;
  static constexpr int kLatentSteps = latent::kGroupChannels / 16;
  static_assert(kLatent.token_warps() == 1 && kLatent.warp_channels() == latent::kGroupChannels);

  __device__ __forceinline__ static void load_query(const DecodeParams& p, const uint16_t* const (&rows)[2],
                                                    State& state) {
#pragma unroll
    for (int j = 0; j <= kLatentSteps; ++j) {
      const int first = j < kLatentSteps ? state.first_channel() + 16 * j : 16 * rotary_step();
#pragma unroll
      for (int i = 0; i < 4; ++i)
        state.query[j].x[i] = query_pair(rows[i % 2], first + i / 2 * 8 + threadIdx.x % 4 * 2, p.key_size);
    }
  }

  __device__ __forceinline__ static void copy_run(const DecodeParams& p, const Run& found, int tile, int run,
                                                  uint32_t stage) {
    Loader::with_rows(p, found, tile, run, [&](int present, auto row_of) {
#pragma unroll 1
      for (int token = CopyLane().row; token < Loader::kTokens; token += 4) {
        const uint32_t cache_row = row_of(token);
        const int row = Loader::offset_of(run) + token;
        p.format.quantised() ? copy_entry<true>(p, cache_row, token < present, row, stage)
                             : copy_entry<false>(p, cache_row, token < present, row, stage);
      }
    });
  }

  /// Four lanes take an entry.
  __device__ __forceinline__ static void prefetch_run(const DecodeParams& p, const Run& run) {
    const int token = lane_in_warp() / 4;
    if (token >= run.tokens) return;
    const CacheRows entries{p.kv.k, latent::entry_bytes(p, p.format.quantised())};
    for (uint32_t line = lane_in_warp() % 4 * 128; line < entries.row_bytes; line += 4 * 128)
      prefetch_line(entries.at(run.first_row + token * p.kv.token_stride) + line);
  }

  __device__ __forceinline__ static void attend(const DecodeParams& p,
                                                const KeysOf<kLatent.follows_lists()>& unit, int tile,
                                                const std::byte* stage, State& state) {
    const Stage entries{shared_address(stage)};
    if (p.format.quantised()) {
      const auto place = [=](int line, int row, int chunk) {
        return entries.from_byte(line * latent::kLineBytes).address(row, chunk);
      };
#pragma unroll 1
      for (int row = 0; row < kTokens; row += 8) latent::widen<T>(State::warp(), row, {}, place);
      __syncwarp();
    }
    const Stage mine = entries.from_byte(2 * state.first_channel());
    Accumulator<kTokens> scores[1];
    score<T, 16 * (kLatentSteps + 1)>(
        scores, [&](int, int j) { return state.query[j]; },
        [&](int i, int j) {
          return j < kLatentSteps ? mine.read_b_rows(i, j) : entries.read_b_rows(i, rotary_step());
        });
    state.add_over_warps(scores[0], partial_scores);
    state.weigh_tile(p, unit, unit.tile_keys(p, tile, kTokens), scores[0]);
    accumulate<T>(state.output, scores, [&](int i, int j) { return mine.read_b_columns(i, j); });
  }

 private:
  template <bool kFp8>
  __device__ __forceinline__ static void copy_entry(const DecodeParams& p, uint32_t cache_row, bool exists,
                                                    int row, uint32_t stage) {
    const latent::EntryCopy<kFp8, latent::kLineBytes> copy(p, {}, cache_row, exists,
                                                           Stage{stage}.address(row, CopyLane().chunk));
#pragma unroll
    for (int group = 0; group < latent::kGroups; ++group) copy.group(group);
    copy.rotary();
  }

  /// Which 16 channels of an entry are this warp's rotary ones.
  __device__ static int rotary_step() { return latent::kChannels / 16 + State::warp(); }

  /// They end the block's shared memory.
  __device__ __forceinline__ static float4& partial_scores(int warp, int block) {
    using Partials = float4[DecodeConfig::kWarps][Accumulator<kTokens>::kBlocks][kWarpThreads];
    constexpr int kOffset = kLatent.shared_bytes() - sizeof(Partials);
    extern __shared__ __align__(128) std::byte shared[];
    return (*reinterpret_cast<Partials*>(shared + kOffset))[warp][block][lane_in_warp()];
  }
};

template <typename T, DecodeKind kKind>
using LatentFormat =
    LatentCache<T, *find_decode_kernel(kKind, latent::kChannels + latent::kRotaryChannels, 1)>;

}  // namespace

template <typename T>
__global__ __launch_bounds__(kDecodeThreads, 1) void latent_portable(const __grid_constant__ DecodeParams p) {
  decode_share<LatentFormat<T, DecodeKind::latent>>(p);
}

template <typename T>
__global__ __launch_bounds__(kDecodeThreads,
                             1) void latent_portable_sparse(const __grid_constant__ DecodeParams p) {
  decode_share<LatentFormat<T, DecodeKind::latent_listed>>(p);
}

Kernels latent_portable_kernels() {
  Kernels kernels =
      decode_kernels_of<DecodeKind::latent>([]<typename T>(T, auto, auto) { return latent_portable<T>; });
  for (const Kernel& kernel : decode_kernels_of<DecodeKind::latent_listed>(
           []<typename T>(T, auto, auto) { return latent_portable_sparse<T>; }))
    kernels.push_back(kernel);
  return kernels;
}

}  // namespace headroom
