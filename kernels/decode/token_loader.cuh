#pragma once

// Filling a stage from a cache of whole tokens. A row of the stage is a key and then its value.

#include "kernels/decode/unit_keys.cuh"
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

/// A warp copies `kTokens` tokens, of which `present` exist. `row(t)` is token t's row of the cache.
template <int kTokens, int kRowBytes, typename Row>
__device__ __forceinline__ void copy_tokens(SharedTile<kRowBytes> target, const void* k, const void* v,
                                            int present, Row row) {
  const CopyLane lane;
  const int byte = lane.chunk * kChunkBytes;
  copy_rows<StreamingCopy, kTokens, 2 * kRowBytes>(target, present, [&](int token) {
    return [=, offset = uint64_t{row(lane.row + token)} * kRowBytes](int line) {
      const bool is_key = (kRowBytes < 128 ? byte : line) < kRowBytes;
      return static_cast<const std::byte*>(is_key ? k : v) + offset + byte % kRowBytes + line % kRowBytes;
    };
  });
}

/// The loading half of a cache format whose keys take `kRowBytes` each. A warp copies a quarter of a tile.
template <DecodeConfig kConfig, int kRowBytes>
struct TokenLoader {
  using Tile = SharedTile<kRowBytes>;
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
    const int sequence = unit.unit.request * (p.cache_per_beam ? p.rows.beams : 1);
    const uint32_t row = p.kv.row_in_page(p.rows.kv_head(unit.unit), first);
    if (p.kv.page_table == nullptr) return {{row + sequence * page_rows(p), end - first}};
    return {{row, end - first}, p.kv.page_entry(sequence, first / p.kv.page_tokens)};
  }

  __device__ __forceinline__ static void copy_run(const DecodeParams& p, const Run& found, int tile, int run,
                                                  uint32_t stage) {
    const Tile target = Tile{stage}.from_row(offset_of(run));
    if (found.tokens == Run::kGathered) return gather(p, tile, run, target);
    copy_tokens<kTokens>(target, p.kv.k, p.kv.v, found.tokens,
                         [&](int token) { return found.first_row + token * p.kv.token_stride; });
  }

  /// A lane takes a key or a value.
  __device__ __forceinline__ static void prefetch_run(const DecodeParams& p, const Run& run) {
    const int token = threadIdx.x % kWarpThreads / 2;
    if (token >= run.tokens) return;
    const auto* row = static_cast<const std::byte*>(threadIdx.x % 2 == 0 ? p.kv.k : p.kv.v) +
                      uint64_t{run.first_row + token * p.kv.token_stride} * kRowBytes;
#pragma unroll
    for (int line = 0; line < kRowBytes; line += 128) prefetch_line(row + line);
  }

 private:
  /// A lane follows the beam table for one token, and shuffles pass the rows round.
  __device__ static void gather(const DecodeParams& p, int tile, int run, Tile target) {
    const UnitKeys unit(p, p.schedule.unit_at(tile));
    const TileKeys keys = unit.tile_keys(p, tile, kConfig.tile_tokens);
    const int first = keys.first + offset_of(run);
    const int token = min(first + static_cast<int>(threadIdx.x % kTokens), keys.end - 1);
    int sequence = unit.unit.request * p.rows.beams;
    if (token >= unit.prompt_length) {
      const int64_t table_row = sequence + p.rows.first_beam(unit.unit) + keys.beam;
      sequence += p.kv.beam_sources[table_row * p.kv.beam_sources_stride + token - unit.prompt_length];
    }
    const uint32_t row = p.kv.row_of(sequence, p.rows.kv_head(unit.unit), token);
    copy_tokens<kTokens>(target, p.kv.k, p.kv.v, keys.end - first,
                         [&](int lane) { return __shfl_sync(kAllLanes, row, lane); });
  }
};

}  // namespace headroom
