#pragma once

#include "kernels/decode/decode_params.hpp"

namespace headroom {

/// The keys of one tile: from `first` up to `end` or the tile's size, as one beam sees them.
struct TileKeys {
  int first;
  int end;
  int beam;
  bool shared;  ///< Every row of the unit reads them, not that beam's alone.
};

/// Steps through a share's tiles, from one unit into the next.
///
/// The schedule was cut for the planned lengths. The lengths on the device may be shorter, and the tiles past
/// them are empty.
template <int kTileTokens>
struct TileWalk {
  Unit unit;
  int tile;
  int kv_head;
  int first_beam;
  int length;
  int prompt_length;

  /// Call `read_lengths` next: it is apart because it must wait for the previous kernel.
  __device__ TileWalk(const DecodeParams& p, const Unit& first_unit, int first_tile)
      : unit(first_unit),
        tile(first_tile),
        kv_head(p.rows.kv_head(unit)),
        first_beam(p.rows.first_beam(unit)) {}

  __device__ void read_lengths(const DecodeParams& p) {
    length = p.kv.lengths[unit.request];
    prompt_length = p.cache_per_beam ? p.kv.prompt_lengths[unit.request] : length;
  }

  /// There must be a next tile.
  __device__ void advance(const DecodeParams& p) {
    if (++tile < unit.end_tile()) return;
    *this = TileWalk(p, p.schedule.unit_after(unit), tile);
    read_lengths(p);
  }

  __device__ TileKeys keys(const DecodeParams& p) const {
    const int oldest = p.window > 0 ? max(length - p.rows.q_len + 1 - p.window, 0) : 0;
    const int index = tile - unit.first_tile;
    const int tail_index = index - (unit.tiles - p.rows.beams_per_unit * p.tiles_per_tail);
    if (tail_index < 0)
      return {oldest + index * kTileTokens, p.tiles_per_tail > 0 ? prompt_length : length, first_beam, true};
    const int beam = first_beam + tail_index / p.tiles_per_tail;
    const int first = max(prompt_length, oldest) + tail_index % p.tiles_per_tail * kTileTokens;
    return {first, beam < p.rows.beams ? length : 0, beam, false};
  }
};

/// Where one key and its value are. The page is loaded a tile ahead of its use, which hides the table's
/// latency.
struct CacheSlot {
  static constexpr uint32_t kNone = 0xFFFF'FFFF;

  int page = 0;
  uint32_t row_in_page = kNone;

  __device__ uint32_t row(const KvCache& kv) const {
    return row_in_page == kNone ? kNone : page * static_cast<uint32_t>(kv.page_stride) + row_in_page;
  }
};

/// The slot of the key `offset` into the walk's tile, or none if the tile ends before it.
template <int kTileTokens>
__device__ __forceinline__ CacheSlot find_slot(const DecodeParams& p, const TileWalk<kTileTokens>& walk,
                                               int offset) {
  const TileKeys keys = walk.keys(p);
  const int token = keys.first + offset;
  if (token >= keys.end) return {};
  int sequence = walk.unit.request;
  if (p.cache_per_beam) {
    sequence *= p.rows.beams;
    if (token >= walk.prompt_length) {
      sequence += p.kv.beam_sources[int64_t{sequence + keys.beam} * p.kv.beam_sources_stride + token -
                                    walk.prompt_length];
    }
  }
  return {p.kv.page_of(sequence, token), static_cast<uint32_t>(p.kv.row_in_page(walk.kv_head, token))};
}

}  // namespace headroom
