// Decode with skip-softmax, over a bf16 or fp16 cache. decode_share.cuh has the design.
//
// The ring loads only keys ahead. A warp scores its keys of a tile, and only if they matter asks for their
// values, into the half of the stage that is still free. It keeps the scores until that stage comes round
// again, and by then the values are there. Each warp judges its own keys, against its own running maximum.

#include "kernels/decode/decode_share.cuh"
#include "kernels/device/skip_test.cuh"

namespace headroom {
namespace {

template <typename T, DecodeConfig kSkipping>
struct SkippingCache : PlainFormat<kSkipping> {
  using Loader = TokenLoader<kSkipping, 2 * kSkipping.head_size>;
  using Stage = typename Loader::Tile;
  static constexpr int kHeadSize = kSkipping.head_size;
  static constexpr int kRowBytes = 2 * kHeadSize;
  static constexpr int kTokens = kSkipping.warp_tokens();
  static constexpr int kLag = kSkipping.stages();

  struct Deferred {
    Accumulator<kTokens> scores[1];
    uint32_t values = 0;  ///< Where they will land. 0 for a tile that was skipped.
  };
  struct State : WarpState<kSkipping> {
    Deferred deferred[kLag];  ///< Oldest first.
    SkipTest test;
    SkipTally tally;

    __device__ __forceinline__ void begin(const DecodeParams& p, const UnitKeys& unit, const LaneRows& rows) {
      WarpState<kSkipping>::begin(p, unit, rows);
      test.begin(p.skip, unit.length, {rows.queries[0] != nullptr, rows.queries[1] != nullptr});
    }
  };

  __device__ __forceinline__ static void copy_run(const DecodeParams& p, const Run& found, int, int run,
                                                  uint32_t stage) {
    copy_spaced_rows<StreamingCopy, Loader::kTokens, kRowBytes>(Stage{stage}.from_row(Loader::offset_of(run)),
                                                                found.tokens, p.kv.k, found.first_row,
                                                                p.kv.token_stride);
  }

  __device__ __forceinline__ static void attend(const DecodeParams& p, const UnitKeys& unit, int tile,
                                                const std::byte* stage, State& state) {
    settle_oldest(p, state);

    const TileKeys keys = unit.tile_keys(p, tile, kSkipping.tile_tokens);
    const Stage mine = Stage{shared_address(stage)}.from_row(state.token_warp() * kTokens);
    Deferred& newest = state.deferred[kLag - 1];
    score<T, kHeadSize>(
        newest.scores, [&](int, int j) { return state.query[j]; },
        [&](int i, int j) { return mine.read_b_rows(i, j); });
    state.hide_unseen(p, unit, keys, newest.scores[0]);

    const int first = keys.first + state.token_warp() * kTokens;
    const RowMaxima maxima = lane_maxima(newest.scores[0], p.score_scale);
    const bool skips = __all_sync(kAllLanes, state.test.negligible(maxima));
    state.tally.count(first < keys.end, skips);
    if (skips) return;
    state.test.keep(row_maxima(maxima));
    const int first_byte = 2 * state.first_channel();
    const Stage values = mine.from_byte(kRowBytes + first_byte);
    newest.values = values.base;
#pragma unroll
    for (int run = 0; run < kTokens; run += kRunTokens) {
      const int64_t row =
          p.kv.row_of(unit.unit.request, p.rows.kv_head(unit.unit), min(first + run, keys.end - 1));
      copy_spaced_rows<StreamingCopy, kRunTokens, kRowBytes, 2 * kSkipping.warp_channels()>(
          values.from_row(run), keys.end - first - run, static_cast<const std::byte*>(p.kv.v) + first_byte,
          row, p.kv.token_stride);
    }
  }

  __device__ __forceinline__ static void finish(const DecodeParams& p, State& state) {
    commit_copies();
    wait_for_copies<0>();
    __syncwarp();
#pragma unroll 1
    for (int i = 0; i < kLag; ++i) settle_oldest(p, state);
    if (threadIdx.x % kWarpThreads == 0 && state.first_channel() == 0) state.tally.add_to(*p.skip_counts);
  }

 private:
  /// The softmax and P V of the oldest deferred tile. The others move up.
  __device__ __forceinline__ static void settle_oldest(const DecodeParams& p, State& state) {
    if (Deferred& oldest = state.deferred[0]; oldest.values != 0) {
      state.weigh(oldest.scores[0], p.score_scale);
      accumulate<T>(state.output, oldest.scores,
                    [&](int i, int j) { return Stage{oldest.values}.read_b_columns(i, j); });
      __syncwarp();  // Its values' place is about to be refilled.
    }
#pragma unroll
    for (int i = 1; i < kLag; ++i) state.deferred[i - 1] = state.deferred[i];
    state.deferred[kLag - 1].values = 0;
  }
};

}  // namespace

template <typename T, int kHeadSize>
__global__ __launch_bounds__(kDecodeThreads, 1) void decode_skip(const __grid_constant__ DecodeParams p) {
  decode_share<SkippingCache<T, *find_decode_kernel(DecodeKind::skip, kHeadSize, kMmaRows)>>(p);
}

Kernels decode_skip_kernels() {
  return decode_kernels_of<DecodeKind::skip>(
      []<typename T>(T, auto head_size, auto) { return decode_skip<T, head_size()>; });
}

}  // namespace headroom
