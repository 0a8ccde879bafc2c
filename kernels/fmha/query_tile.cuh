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

  QueryTile() = default;
  __device__ QueryTile(const FmhaParams& p, int item) : work(p.schedule.work(item)) {
    first_query = p.first_query[work.request] + work.tile * kTileRows;
    const int remaining = p.first_query[work.request + 1] - first_query;
    queries = min(remaining, kTileRows);
    length = p.kv.lengths[work.request];
    first_position = length - remaining;
    const KeyRange first = keys_of(p, 0);
    const KeyRange last = keys_of(p, queries - 1);
    first_key_tile = first.begin / kTileTokens;
    last_key_tile = (last.end - 1) / kTileTokens;
    seen_by_all = {last.begin, first.end};
  }

  __device__ KeyRange keys_of(const FmhaParams& p, int row) const {
    return visible_keys(first_position + row, length, p.causal, p.window);
  }

  /// Only the tiles on the diagonal, the window's edge or the sequence's end do.
  __device__ bool needs_mask(int key_tile) const {
    return key_tile * kTileTokens < seen_by_all.begin || (key_tile + 1) * kTileTokens > seen_by_all.end;
  }

  /// Whether any of `rows` rows from `first_row` sees a key of a tile.
  __device__ bool rows_see(const FmhaParams& p, int first_row, int rows, int key_tile) const {
    return first_row < queries && keys_of(p, first_row).begin < (key_tile + 1) * kTileTokens &&
           keys_of(p, min(first_row + rows, queries) - 1).end > key_tile * kTileTokens;
  }

  /// Masks the scores of the 16 rows from `first_row`.
  __device__ __forceinline__ void apply_mask(const FmhaParams& p, Accumulator<kTileTokens>& scores,
                                             int first_row, int key_tile) const {
    // Counted from the tile's first key, so that the compiler cannot keep the ranges in registers across
    // tiles.
    const int origin = key_tile * kTileTokens;
    const int position = first_position - origin + first_row + scores.row(0);
    mask(scores, 0,
         {visible_keys(position, length - origin, p.causal, p.window),
          visible_keys(position + 8, length - origin, p.causal, p.window)});
  }

  /// Normalises the output of the 16 rows from `first_row`, and writes it straight from its registers.
  template <typename T, int kHeadSize>
  __device__ __forceinline__ void store(const FmhaParams& p, Accumulator<kHeadSize>& output,
                                        const RowFactors& normalisers, int first_row) const {
    const int q_heads = p.schedule.kv_heads * p.schedule.group;
    output.scale_rows(normalisers);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const int row = first_row + output.row(half);
      const int64_t index = int64_t{first_query + row} * q_heads + work.head;
      output.template store_row<T>(half, static_cast<uint16_t*>(p.out) + index * kHeadSize, row < queries);
    }
  }
};

}  // namespace headroom
