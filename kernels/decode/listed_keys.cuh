#pragma once

#include <type_traits>

#include "kernels/decode/unit_keys.cuh"

namespace headroom {

/// A unit of sparse attention: some heads of one query, and that query's list. Its tiles run over the list's
/// *slots*, of which each entry has one for each of its tokens.
struct ListedKeys : QueryPlace {
  static constexpr int kNoToken = -1;

  Unit unit;
  const int* list;

  __device__ ListedKeys(const DecodeParams& p, const Unit& of)
      : QueryPlace(p.listing, p.kv, p.first_query, p.cache_per_beam, of.request),
        unit(of),
        list(p.lists + (int64_t{of.request} * p.listing.kv_heads + p.rows.kv_head(of)) * p.listing.entries) {}

  __device__ TileKeys tile_keys(const DecodeParams& p, int tile, int tile_tokens) const {
    return {(tile - unit.first_tile) * tile_tokens, p.listing.slots(), 0, true};
  }

  /// The entry that a slot belongs to, and then the slot's token or kNoToken.
  __device__ int entry_of(const DecodeParams& p, int slot) const {
    return __ldcg(list + min(slot / p.listing.entry_tokens, p.listing.entries - 1));
  }
  __device__ int token_in(const DecodeParams& p, int slot, int entry) const {
    const int64_t token = int64_t{entry} * p.listing.entry_tokens + slot % p.listing.entry_tokens;
    return slot < p.listing.slots() && entry >= 0 && token <= position ? static_cast<int>(token) : kNoToken;
  }
  __device__ int token_in(const DecodeParams& p, int slot) const {
    return token_in(p, slot, entry_of(p, slot));
  }

  __device__ uint32_t row_of(const DecodeParams& p, int token) const {
    return p.kv.row_of(holder(p.kv, token), p.rows.kv_head(unit), token);
  }
};

template <bool kFollowsLists>
using KeysOf = std::conditional_t<kFollowsLists, ListedKeys, UnitKeys>;

}  // namespace headroom
