#pragma once

#include "kernels/decode/decode_params.hpp"
#include "kernels/device/softmax.cuh"
#include "kernels/kv/query_place.cuh"

namespace headroom {

/// The keys of one tile: from `first` up to `end` or the tile's size, as one beam sees them.
struct TileKeys {
  int first;
  int end;
  int beam;     ///< Counted from the unit's first.
  bool shared;  ///< Every row of the unit reads them, not that beam's alone.
};

/// A unit with the lengths that are on the device now. The schedule was cut for the planned lengths; these
/// may be shorter, and the tiles past them are empty.
struct UnitKeys {
  Unit unit;
  int length;
  int prompt_length;

  /// Past the L1, which must keep nothing that was read before the previous kernel ended.
  __device__ UnitKeys(const DecodeParams& p, const Unit& of)
      : unit(of),
        length(__ldcg(p.kv.lengths + of.request)),
        prompt_length(__ldcg((p.cache_per_beam ? p.kv.prompt_lengths : p.kv.lengths) + of.request)) {}

  /// For a cache of whole tokens: the prompt's tiles, from the first that is seen, and then each beam's own.
  __device__ TileKeys tile_keys(const DecodeParams& p, int tile, int tile_tokens) const {
    const int oldest = p.oldest_key(length);
    const int index = tile - unit.first_tile;
    const int tail_index = index - (unit.tiles - p.rows.beams_per_unit * p.tiles_per_tail);
    if (tail_index < 0)
      return {oldest + index * tile_tokens, p.tiles_per_tail > 0 ? prompt_length : length, 0, true};
    const int beam = tail_index / p.tiles_per_tail;
    const int first = max(prompt_length, oldest) + tail_index % p.tiles_per_tail * tile_tokens;
    return {first, p.rows.first_beam(unit) + beam < p.rows.beams ? length : 0, beam, false};
  }

  __device__ int first_sequence(const DecodeParams& p) const {
    return unit.request * (p.cache_per_beam ? p.rows.beams : 1);
  }
  __device__ int holder(const DecodeParams& p, const TileKeys& keys, int token) const {
    return holder_of(p.kv, first_sequence(p), p.rows.first_beam(unit) + keys.beam, prompt_length, token);
  }
  __device__ uint32_t row_of(const DecodeParams& p, const TileKeys& keys, int token) const {
    return p.kv.row_of(holder(p, keys, token), p.rows.kv_head(unit), token);
  }

  /// The keys that the query of this new token sees.
  __device__ KeyRange seen_by(const DecodeParams& p, int new_token) const {
    const int position = length - p.rows.q_len + new_token;
    return {p.first_key(position), p.causal ? position + 1 : length};
  }

  /// Whether every row of the unit sees all of a tile's `tokens` keys.
  __device__ bool sees_all(const DecodeParams& p, const TileKeys& keys, int tokens) const {
    const int end = p.causal ? min(keys.end, length - p.rows.q_len + 1) : keys.end;
    return keys.shared && keys.first + tokens <= end && keys.first >= p.first_key(length - 1);
  }
};

}  // namespace headroom
