// Fused prefill attention on mma.sync and cp.async, for sm_80 and later.
//
// Work      A block takes one tile of one head's queries and walks its key tiles.
// Warps     Each owns 16 or 32 query rows and reads all the keys. 32 rows halve the shared-memory reads of
//           each product, and are what the registers allow up to values of 128. Values of 512 are too wide
//           even for 16 rows, so two warps compute the same scores and each takes half of the output.
// Memory    One tile each of Q, K and V, at most 96 KiB: it fits sm_120, and twice on an A100's or H100's SM,
//           where one block's softmax overlaps the other's products. V loads under Q K^T, and the next K
//           under the softmax and P V.
// Barriers  Two a tile. The first: K has landed, and every warp has left V. The second: the reverse.

#include "kernels/device/async_copy.cuh"
#include "kernels/device/mma.cuh"
#include "kernels/device/skip_test.cuh"
#include "kernels/fmha/instances.cuh"
#include "kernels/fmha/query_tile.cuh"
#include "kernels/plan/decode_plan.hpp"

namespace headroom {
namespace {

/// Skip-softmax's vote among a warp's `rows` rows.
template <int kStacks>
__device__ __forceinline__ bool negligible(const RowMaxima (&maxima)[kStacks],
                                           const OnlineSoftmax (&softmax)[kStacks], float limit, int rows) {
  bool all = true;
#pragma unroll
  for (int i = 0; i < 2 * kStacks; ++i) {
    const bool exists = 8 * i + Accumulator<8>::row(0) < rows;
    all &= !exists || maxima[i / 2].x[i % 2] - softmax[i / 2].rows[i % 2].max < limit;
  }
  return __all_sync(kAllLanes, all);
}

template <typename T, int kHeadSize, bool kSkips>
__device__ __forceinline__ void attend(const FmhaParams& p) {
  constexpr FmhaConfig kConfig = find_fmha_kernel(Path::portable, kHeadSize);
  constexpr int kTokens = kConfig.tile_tokens;
  constexpr int kValueSize = kConfig.value_size;
  constexpr int kParts = kConfig.parts();
  constexpr int kStacks = kConfig.tile_rows * kParts / kConfig.warps / kMmaRows;
  constexpr int kWarpKeys = kTokens / kConfig.warps;
  static_assert(kRunTokens % kWarpKeys == 0, "the keys that a warp loads never straddle a page");

  // The tile's description follows the buffers. In registers it would push head size 128 into spills.
  using Tile = QueryTile<kConfig.tile_rows, kTokens>;
  extern __shared__ __align__(128) std::byte shared[];
  Tile& tile = *reinterpret_cast<Tile*>(shared + kConfig.buffer_bytes());
  if (p.has_work_list() && blockIdx.x >= p.work_list.claims().count) return;
  if (threadIdx.x == 0) tile = Tile(p, blockIdx.x);
  __syncthreads();
  if (tile.queries <= 0) return;

  const int warp = uniform_warp_index();
  const int first_row = warp / kParts * kStacks * kMmaRows;
  const int first_channel = warp % kParts * kValueSize / kParts;
  const SharedTile<kHeadSize> all_queries{shared_address(shared)};
  const SharedTile<kHeadSize> queries = all_queries.from_row(first_row);
  const SharedTile<kHeadSize> keys = all_queries.from_row(kConfig.tile_rows);
  const SharedTile<kValueSize> values{keys.from_row(kTokens).base};

  const int key_size = kConfig.pads(kSkips) ? p.head_size : kHeadSize;
  const int value_size = kConfig.pads(kSkips) ? p.value_size : kValueSize;
  // Without a page table a sequence's rows are evenly spaced, which keeps division out of the loop.
  const int64_t first_cache_row = p.kv.row_of(tile.work.request, tile.work.kv_head, 0);
  const auto load = [&]<int kSize>(SharedTile<kSize> target, const void* tensor, int size, int key_tile) {
    const int first = key_tile * kTokens + warp * kWarpKeys;
    const int64_t row = p.kv.page_table == nullptr
                            ? first_cache_row + int64_t{first} * p.kv.token_stride
                            : p.kv.row_of(tile.work.request, tile.work.kv_head, min(first, tile.length - 1));
    copy_spaced_rows<CachedCopy, kWarpKeys, 2 * kSize>(target.from_row(warp * kWarpKeys), tile.length - first,
                                                       tensor, row, p.kv.token_stride, 2 * size);
    commit_copies();
  };

  constexpr int kWarpQueries = kConfig.tile_rows / kConfig.warps;
  copy_spaced_rows<CachedCopy, kWarpQueries, 2 * kHeadSize>(
      all_queries.from_row(warp * kWarpQueries), tile.queries - warp * kWarpQueries, p.q,
      (tile.first_query + warp * kWarpQueries) * p.q_token_stride + tile.work.head, p.q_token_stride,
      2 * key_size);
  load(keys, p.kv.k, key_size, tile.first_key_tile);

  Accumulator<kValueSize / kParts> output[kStacks];
  OnlineSoftmax softmax[kStacks];
#pragma unroll
  for (int m = 0; m < kStacks; ++m) output[m].clear();

  SkipTally tally;
  for (int key_tile = tile.first_key_tile; key_tile <= tile.last_key_tile; ++key_tile) {
    wait_for_copies<0>();
    __syncthreads();
    load(values, p.kv.v, value_size, key_tile);

    Accumulator<kTokens> scores[kStacks];
    score<T, kHeadSize>(
        scores, [&](int m, int j) { return queries.read_a(m, j); },
        [&](int i, int j) { return keys.read_b_rows(i, j); });

    wait_for_copies<0>();
    __syncthreads();
    if (key_tile < tile.last_key_tile) load(keys, p.kv.k, key_size, key_tile + 1);

    const ScoreOptions options(kSkips ? Scores{} : p.scoring, p.score_scale);
#pragma unroll
    for (int m = 0; m < kStacks; ++m) options(scores[m]);
    if (tile.needs_mask(key_tile)) {
#pragma unroll
      for (int m = 0; m < kStacks; ++m) tile.apply_mask(p, scores[m], first_row + m * kMmaRows, key_tile);
    }
    RowMaxima maxima[kStacks];
#pragma unroll
    for (int m = 0; m < kStacks; ++m) maxima[m] = row_maxima(scores[m], options.scale());
    if constexpr (kSkips) {
      const bool skips =
          negligible(maxima, softmax, skip_limit(p.skip, tile.length), tile.queries - first_row);
      tally.count(tile.rows_see(p, first_row, kConfig.skip_rows(), key_tile), skips);
      if (skips) continue;
    }
    RowFactors rescale[kStacks];
#pragma unroll
    for (int m = 0; m < kStacks; ++m) rescale[m] = softmax[m].update(scores[m], maxima[m], options.scale());
#pragma unroll
    for (int m = 0; m < kStacks; ++m) rescale_output(output[m], rescale[m]);
    accumulate<T>(output, scores,
                  [&](int i, int j) { return values.from_byte(2 * first_channel).read_b_columns(i, j); });
  }

  if (kSkips && threadIdx.x % kWarpThreads == 0) tally.add_to(*p.skip_counts);
#pragma unroll
  for (int m = 0; m < kStacks; ++m) {
    const int row = first_row + m * kMmaRows;
    tile.template store<T>(p, output[m], tile.finish_softmax(p, softmax[m], row), row, first_channel);
  }
}

}  // namespace

template <typename T, int kHeadSize>
__global__ __launch_bounds__(threads_of(Path::portable,
                                        kHeadSize)) void fmha_portable(const __grid_constant__ FmhaParams p) {
  attend<T, kHeadSize, false>(p);
}

template <typename T, int kHeadSize>
__global__ __launch_bounds__(threads_of(Path::portable, kHeadSize)) void fmha_portable_skip(
    const __grid_constant__ FmhaParams p) {
  attend<T, kHeadSize, true>(p);
}

Kernels fmha_portable_kernels() {
  return fmha_kernels_of<Path::portable>([]<typename T>(T, auto head_size, auto skips) {
    if constexpr (skips()) {
      return &fmha_portable_skip<T, head_size()>;
    } else {
      return &fmha_portable<T, head_size()>;
    }
  });
}

}  // namespace headroom
