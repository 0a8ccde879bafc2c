#pragma once

#include "kernels/indexer/indexer.hpp"
#include "kernels/kv/query_place.cuh"

namespace headroom {

/// The one argument of the indexer's kernels. In a pass, grid x is the list.
struct IndexParams : IndexerGeometry, IndexTensors {
  KvCache kv;
  const int* first_query;
  float* scores;  ///< [lists of a pass][score_pitch]
  int pass_start;

  __device__ int query_of_block() const { return pass_start + blockIdx.x / listing.kv_heads; }
  __device__ float* scores_of_block() const { return scores + int64_t{blockIdx.x} * score_pitch; }

  __device__ QueryPlace place_of(int query) const {
    return {listing, kv, first_query, cache_per_beam, query};
  }
  __device__ int64_t slot_of(int sequence, int token) const {
    return int64_t{kv.page_of(sequence, token)} * kv.page_tokens + token % kv.page_tokens;
  }

  // The parts of a query's row of inputs.
  __device__ const uint16_t* heads_of(int query, int list) const {
    return static_cast<const uint16_t*>(inputs) + int64_t{query} * input_width +
           list * heads * Indexer::kSize;
  }
  __device__ const uint16_t* new_key_of(int query) const { return heads_of(query, listing.kv_heads); }
  __device__ const uint16_t* weights_of(int query, int list) const {
    return new_key_of(query) + Indexer::kSize + list * heads;
  }
};

}  // namespace headroom
