#pragma once

#include "kernels/device/score_options.cuh"
#include "kernels/device/softmax.cuh"
#include "kernels/fmha/fmha_params.hpp"

namespace headroom {

/// One work item's queries, and the key tiles that they see. A request's queries are its last tokens.
template <int kTileRows, int kTileTokens>
struct QueryTile {
  FmhaWork work;
  int first_query;     ///< In the whole batch.
  int queries;         ///< At most kTileRows. Not over 0 where a short request has no such tile.
  int first_position;  ///< Of the first query in its sequence.
  int length;
  int first_key_tile;
  int last_key_tile;
  KeyRange seen_by_all;
  float sink;
  float product_scale;  ///< These two are what FP8's codes leave out of Q K^T, and of V.
  float value_scale;

  QueryTile() = default;
  __device__ QueryTile(const FmhaParams& p, int item) : QueryTile(p, p.work(item)) {}
  __device__ QueryTile(const FmhaParams& p, const FmhaWork& given)
      : work(given), sink(sink_of(p, work.head)) {
    const int begin = p.first_query[work.request];
    const int end = p.first_query[work.request + 1];
    const int nominal = begin + work.tile * kTileRows - rows_left_out(end - begin);
    first_query = max(nominal, begin);
    queries = min(nominal + kTileRows, end) - first_query;
    length = p.kv.lengths[work.request];
    first_position = length - (end - first_query);
    const KeyRange first = keys_of(p, 0);
    const KeyRange last = keys_of(p, queries - 1);
    first_key_tile = first.begin / kTileTokens;
    last_key_tile = (last.end - 1) / kTileTokens;
    seen_by_all = {last.begin, first.end};
    if (p.q_scales != nullptr) {
      const int head = work.request * p.schedule.kv_heads + work.kv_head;
      product_scale = p.q_scales[head] * p.k_scales[head];
      value_scale = p.v_scales[head];
    }
  }

  /// Under a causal mask a request's last tile sees the most keys, so it is the first that should be short.
  /// Tiles that end where their keys' tiles do stay as they are.
  __device__ static int rows_left_out(int request_queries) {
    constexpr int kGroup = FmhaConfig::kWarpgroupRows;
    if (kTileRows % kTileTokens == 0 || kTileRows % kGroup != 0) return 0;
    return (ceil_div(request_queries, kTileRows) * kTileRows - request_queries) / kGroup * kGroup;
  }

  /// Counted from key `origin`.
  __device__ __forceinline__ KeyRange keys_of(const FmhaParams& p, int row, int origin = 0) const {
    const int position = first_position + row;
    return {p.first_key(position) - origin, (p.causal ? min(position + 1, length) : length) - origin};
  }

  /// Only the tiles on the diagonal, the edge of a window or a chunk, or the sequence's end do.
  __device__ bool needs_mask(int key_tile) const {
    return key_tile * kTileTokens < seen_by_all.begin || (key_tile + 1) * kTileTokens > seen_by_all.end;
  }

  /// The key tiles of some of the rows.
  struct Span {
    int last;            ///< They see nothing after it.
    int first_unmasked;  ///< They all see the whole of the tiles from this one up to the next.
    int end_unmasked;
  };
  __device__ Span span_of(const FmhaParams& p, int first_row, int rows) const {
    if (first_row >= queries) return {first_key_tile, 0, 0};
    const KeyRange last = keys_of(p, min(first_row + rows, queries) - 1);
    return {max(last.end - 1, 0) / kTileTokens, ceil_div(last.begin, kTileTokens),
            max(keys_of(p, first_row).end, 0) / kTileTokens};
  }

  /// Whether any of `rows` rows from `first_row` sees a key of a tile.
  __device__ bool rows_see(const FmhaParams& p, int first_row, int rows, int key_tile) const {
    return first_row < queries && keys_of(p, first_row).begin < (key_tile + 1) * kTileTokens &&
           keys_of(p, min(first_row + rows, queries) - 1).end > key_tile * kTileTokens;
  }

  /// Masks the scores of the 16 rows from `first_row`.
  template <bool kByBits = false>
  __device__ __forceinline__ void apply_mask(const FmhaParams& p, Accumulator<kTileTokens>& scores,
                                             int first_row, int key_tile) const {
    // Counted from the tile's first key, so that the compiler cannot keep the ranges in registers across
    // tiles.
    const int origin = key_tile * kTileTokens;
    const KeyRange visible[2] = {keys_of(p, first_row + scores.row(0), origin),
                                 keys_of(p, first_row + scores.row(1), origin)};
    if constexpr (kByBits) {
      mask_by_bits(scores, visible);
    } else {
      mask(scores, 0, visible);
    }
  }

  /// Finishes the softmax of the 16 rows from `first_row`, writes its log-sum-exp if that is wanted, and
  /// gives what normalises their output.
  __device__ __forceinline__ RowFactors finish_softmax(const FmhaParams& p, OnlineSoftmax& softmax,
                                                       int first_row) const {
    softmax.finish();
    const RowFactors normalisers{softmax.rows[0].close(sink), softmax.rows[1].close(sink)};
    if (p.lse != nullptr) {
      const int half = threadIdx.x % 2;
      const int row = first_row + Accumulator<8>::row(half);
      if (row < queries)
        p.lse[output_row(p, row)] = half == 0 ? softmax.rows[0].log_sum() : softmax.rows[1].log_sum();
    }
    return normalisers;
  }

  /// Normalises the output of the 16 rows from `first_row`, and writes it straight from its registers to the
  /// channels from `first_channel`.
  template <typename T, int kChannels>
  __device__ __forceinline__ void store(const FmhaParams& p, Accumulator<kChannels>& output,
                                        const RowFactors& normalisers, int first_row,
                                        int first_channel = 0) const {
    output.scale_rows(normalisers);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = first_row + output.row(half);
      output.template store_row<T>(
          half, static_cast<uint16_t*>(p.out) + output_row(p, row) * p.value_size + first_channel,
          row < queries, p.value_size - first_channel);
    }
  }

  /// The same through 16 lines of shared memory that are this warp's own, in far fewer instructions.
  template <typename T, int kColumns>
  __device__ __forceinline__ void store_through(SharedTile<64> lines, const FmhaParams& p,
                                                Accumulator<kColumns>& output, const RowFactors& normalisers,
                                                int first_row) const {
    output.scale_rows(normalisers);
    const int lane = afresh(threadIdx.x) % kWarpThreads;
    const int row = lane / 8;
    const int chunk = lane % 8;
    const int rows = queries - first_row - row;
    const uint32_t first_written = lines.address(lane % 16, lane / 16);
    const uint32_t first_read = lines.address(row, chunk);
    const uint32_t chunks = p.value_size >> 3;
    const uint32_t token_chunks = p.schedule.kv_heads * p.schedule.group * chunks;
    uint4* target = static_cast<uint4*>(p.out) + output_row(p, first_row + row) * chunks + chunk;
#pragma unroll
    for (int line = 0; line < kColumns / 64; ++line) {
#pragma unroll
      for (int j = 0; j < 4; ++j)
        store_matrices(first_written ^ 2 * j * kChunkBytes, output.template as_operand<T>(4 * line + j));
      __syncwarp();
#pragma unroll
      for (int i = 0; i < kMmaRows; i += 4) {
        const uint4 values = shared_at<uint4>((first_read ^ i % 8 * kChunkBytes) + i * lines.kRowBytes);
        if (i < rows && 8 * line + chunk < chunks) (target + i * token_chunks)[8 * line] = values;
      }
      __syncwarp();
    }
  }

 private:
  __device__ int64_t output_row(const FmhaParams& p, int row) const {
    return int64_t{first_query + row} * (p.schedule.kv_heads * p.schedule.group) + work.head;
  }
};

}  // namespace headroom
