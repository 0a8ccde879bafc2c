#pragma once

// Filling a stage from a cache of whole tokens. A row of the stage is a key and then its value.

#include "kernels/decode/listed_keys.cuh"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/element.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

/// Consecutive tokens that one warp copies.
struct Run {
  static constexpr int kGathered = -1;

  uint32_t first_row;
  int tokens;  ///< How many exist; or kGathered, if the beam table has to find each.
};

/// A run whose page has yet to be looked up. Without an entry its rows count from the cache's start.
struct PagedRun {
  Run in_page;
  const int* page_entry;
};

/// K or V, as rows of `row_bytes`.
struct CacheRows {
  const void* base;
  uint32_t row_bytes;

  __device__ const std::byte* at(uint32_t row) const {
    return static_cast<const std::byte*>(base) + uint64_t{row} * row_bytes;
  }
};

/// A warp copies `kTokens` tokens to a stage's rows from `first_row`. Only `present` of them exist, and
/// `row(t)` is token t's row of the cache. A key or a value that is narrower than its place is followed by
/// zeros.
template <int kTokens, int kKeyBytes, int kColumns, typename Row>
__device__ __forceinline__ void copy_tokens(SharedTile<kColumns> stage, int first_row, CacheRows k,
                                            CacheRows v, int present, Row row) {
  const CopyLane lane;
  const uint32_t byte = lane.chunk * kChunkBytes;
  const auto next_rows = [&](int token) {
    const uint32_t number = row(lane.row + token);
    return [=, key = k.at(number), value = v.at(number)](int line) {
      const bool is_key = (kKeyBytes % 128 == 0 ? line : line + byte) < kKeyBytes;
      const uint32_t offset = byte + line - (is_key ? 0 : kKeyBytes);
      return ChunkSource((is_key ? key : value) + offset, offset < (is_key ? k : v).row_bytes);
    };
  };
  copy_rows<StreamingCopy, kTokens, 2 * kColumns>(stage, present, next_rows, first_row);
}

/// The loading half of a cache format whose keys take at most `kKeyBytes` each. A warp copies a quarter of a
/// tile.
template <DecodeConfig kConfig, int kKeyBytes>
struct TokenLoader {
  static constexpr int kChannelBytes = kKeyBytes / kConfig.head_size;
  using Tile = SharedTile<(kConfig.head_size + kConfig.value_size) * kChannelBytes / 2>;
  static constexpr int kWarpTokens = kConfig.tile_tokens / DecodeConfig::kWarps;
  static constexpr int kTokens = std::min(kWarpTokens, kRunTokens);
  static constexpr int kRuns = kWarpTokens / kTokens;

  __device__ static int offset_of(int run) {
    return threadIdx.x / kWarpThreads * kWarpTokens + run * kTokens;
  }

  __device__ static uint32_t page_rows(const DecodeParams& p) { return p.kv.page_stride; }

  __device__ static PagedRun find_run(const DecodeParams& p, const UnitKeys& unit, int tile, int run) {
    const TileKeys keys = unit.tile_keys(p, tile, kConfig.tile_tokens);
    const int first = keys.first + offset_of(run);
    const int end = min(first + kTokens, keys.end);
    if (end <= first) return {};
    if (end > unit.prompt_length) return {{0, Run::kGathered}};
    const int sequence = unit.first_sequence(p);
    const uint32_t row = p.kv.row_in_page(p.rows.kv_head(unit.unit), first);
    if (p.kv.page_table == nullptr) return {{row + sequence * page_rows(p), end - first}};
    return {{row, end - first}, p.kv.page_entry(sequence, first / p.kv.page_tokens)};
  }

  /// A run of slots is a run of tokens if it lies within one entry.
  __device__ static PagedRun find_run(const DecodeParams& p, const ListedKeys& unit, int tile, int run) {
    if (p.listing.entry_tokens % kTokens != 0) return {{0, Run::kGathered}};
    const int first = unit.token_in(p, unit.tile_keys(p, tile, kConfig.tile_tokens).first + offset_of(run));
    if (first == ListedKeys::kNoToken) return {};
    const int end = min(first + kTokens, unit.position + 1);
    if (end > unit.prompt_length) return {{0, Run::kGathered}};
    return {{unit.row_of(p, first), end - first}};
  }

  __device__ __forceinline__ static void copy_run(const DecodeParams& p, const Run& found, int tile, int run,
                                                  uint32_t stage) {
    with_rows(p, found, tile, run, [&](int present, auto row) {
      copy_tokens<kTokens, kKeyBytes>(Tile{stage}, offset_of(run), key_rows(p), value_rows(p), present, row);
    });
  }

  /// Calls `copy(present, row)` with a whole warp: how many of a run's tokens exist, and a function from each
  /// to its row of the cache.
  template <typename Copy>
  __device__ __forceinline__ static void with_rows(const DecodeParams& p, const Run& found, int tile, int run,
                                                   Copy copy) {
    if (found.tokens == Run::kGathered) return gather(p, tile, run, copy);
    copy(found.tokens, [&](int token) { return found.first_row + token * p.kv.token_stride; });
  }

  /// A lane takes a key or a value.
  __device__ __forceinline__ static void prefetch_run(const DecodeParams& p, const Run& run) {
    const int token = threadIdx.x % kWarpThreads / 2;
    if (token >= run.tokens) return;
    const CacheRows rows = threadIdx.x % 2 == 0 ? key_rows(p) : value_rows(p);
    const std::byte* row = rows.at(run.first_row + token * p.kv.token_stride);
#pragma unroll
    for (uint32_t line = 0; line < kKeyBytes; line += 128) prefetch_line(row + min(line, rows.row_bytes - 1));
  }

  __device__ static CacheRows key_rows(const DecodeParams& p) {
    return {p.kv.k, static_cast<uint32_t>(p.key_size_in<kConfig>()) * kChannelBytes};
  }
  __device__ static CacheRows value_rows(const DecodeParams& p) {
    return {p.kv.v, static_cast<uint32_t>(p.value_size_in<kConfig>()) * kChannelBytes};
  }

 private:
  /// A lane follows the list and the beam table for one token, and shuffles pass the rows round.
  template <typename Copy>
  __device__ static void gather(const DecodeParams& p, int tile, int run, Copy copy) {
    const KeysOf<kConfig.follows_lists()> unit(p, p.schedule.unit_at(tile));
    const TileKeys keys = unit.tile_keys(p, tile, kConfig.tile_tokens);
    const int first = keys.first + offset_of(run);
    const int mine = first + static_cast<int>(threadIdx.x % kTokens);
    uint32_t row = 0;
    int present = keys.end - first;
    if constexpr (kConfig.follows_lists()) {
      // An empty slot gets the query's own token, which is finite and will be masked.
      const int token = unit.token_in(p, mine);
      present = unit.position >= 0 ? kTokens : 0;
      if (present > 0) row = unit.row_of(p, token != ListedKeys::kNoToken ? token : unit.position);
    } else {
      row = unit.row_of(p, keys, min(mine, keys.end - 1));
    }
    copy(present, [&](int lane) { return __shfl_sync(kAllLanes, row, lane); });
  }
};

}  // namespace headroom
