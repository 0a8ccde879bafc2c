#pragma once

// Filling a stage from a cache of whole tokens. A row of the stage is a key and then its value.

#include "kernels/decode/unit_keys.cuh"
#include "kernels/device/element.cuh"
#include "kernels/device/shared_tile.cuh"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

/// Consecutive tokens that one warp copies.
struct Run {
  static constexpr int kGathered = -1;

  uint32_t first_row;
  int tokens;  ///< How many exist; or kGathered, if the beam table has to find each.
};

/// A warp copies `kTokens` tokens, where `row(t)` is token t's row of the cache. Those from `present` on
/// become zeros: whatever their slots hold, even a weight of 0 would let a NaN through.
template <int kTokens, int kRowBytes, typename Row>
__device__ __forceinline__ void copy_tokens(SharedTile<kRowBytes> target, const void* k, const void* v,
                                            int present, Row row) {
  // Eight lanes take a line of 128 bytes, so a lane's targets are one XOR and an immediate apart.
  const int first = threadIdx.x % kWarpThreads / 8;
  const int chunk = threadIdx.x % 8;
#pragma unroll
  for (int i = 0; i < kTokens; i += 4) {
    const uint64_t offset = uint64_t{row(first + i)} * kRowBytes;
    const StreamingCopy copy(target.address(first, chunk) ^ i % 8 * kChunkBytes);
#pragma unroll
    for (int line = 0; line < 2 * kRowBytes; line += 128) {
      const bool is_key = kRowBytes < 128 ? chunk * kChunkBytes < kRowBytes : line < kRowBytes;
      const auto* source =
          static_cast<const std::byte*>(is_key ? k : v) + offset + chunk * kChunkBytes % kRowBytes;
      copy.chunk(i * 2 * kRowBytes + line, source + line % kRowBytes, first + i < present);
    }
  }
}

/// The loading half of a cache format whose keys take `kRowBytes` each. A warp copies a quarter of a tile.
template <DecodeConfig kConfig, int kRowBytes>
struct TokenLoader {
  using Tile = SharedTile<kRowBytes>;
  static constexpr int kWarpTokens = kConfig.tile_tokens / DecodeConfig::kWarps;
  static constexpr int kTokens = std::min(kWarpTokens, kRunTokens);
  static constexpr int kRuns = kWarpTokens / kTokens;
  static constexpr int kPrefetchTiles = kConfig.overlap_tiles();

  __device__ static int offset_of(int run) {
    return threadIdx.x / kWarpThreads * kWarpTokens + run * kTokens;
  }

  __device__ static Run find_run(const DecodeParams& p, const UnitKeys& unit, int tile, int run) {
    const TileKeys keys = unit.tile_keys(p, tile, kConfig.tile_tokens);
    const int first = keys.first + offset_of(run);
    const int end = min(first + kTokens, keys.end);
    if (end <= first) return {0, 0};
    if (end > unit.prompt_length) return {0, Run::kGathered};
    const int sequence = unit.unit.request * (p.cache_per_beam ? p.rows.beams : 1);
    return {static_cast<uint32_t>(p.kv.row_of(sequence, p.rows.kv_head(unit.unit), first)), end - first};
  }

  __device__ __forceinline__ static void copy_run(const DecodeParams& p, const Run& found, int tile, int run,
                                                  uint32_t stage) {
    const Tile target = Tile{stage}.from_row(offset_of(run));
    if (found.tokens == Run::kGathered) return gather(p, tile, run, target);
    copy_tokens<kTokens>(target, p.kv.k, p.kv.v, found.tokens,
                         [&](int token) { return found.first_row + token * p.kv.token_stride; });
  }

  /// Asks the L2 for the first keys and values of a share while the previous kernel is still running. That
  /// kernel may yet write the cache and its tables, so this is only a guess: it reads no lengths, and leaves
  /// nothing in the L1.
  __device__ __forceinline__ static void prefetch(const DecodeParams& p, const Unit& unit, int begin,
                                                  int end) {
    if (p.window > 0) return;
    const int first = (begin - unit.first_tile) * kConfig.tile_tokens;
    const int last = min(min(end, unit.end_tile()) - begin, kPrefetchTiles) * kConfig.tile_tokens + first;
    const int sequence = unit.request * (p.cache_per_beam ? p.rows.beams : 1);
    for (int token = first + threadIdx.x; token < last; token += blockDim.x) {
      const int page = token / p.kv.page_tokens;
      if (page >= p.kv.pages_per_sequence) return;
      const int* table = p.kv.page_table + int64_t{sequence} * p.kv.pages_per_sequence;
      const int64_t row = (p.kv.page_table != nullptr ? __ldcg(table + page) : sequence) * p.kv.page_stride +
                          p.kv.row_in_page(p.rows.kv_head(unit), token);
#pragma unroll
      for (int line = 0; line < kRowBytes; line += 128) {
        prefetch_line(static_cast<const std::byte*>(p.kv.k) + row * kRowBytes + line);
        prefetch_line(static_cast<const std::byte*>(p.kv.v) + row * kRowBytes + line);
      }
    }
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
