#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/key_lists.hpp"

namespace headroom {

/// Which sequence holds a token, as one beam of a request sees it.
__device__ __forceinline__ int holder_of(const KvCache& kv, int first_sequence, int beam, int prompt_length,
                                         int token) {
  if (token < prompt_length) return first_sequence;
  return first_sequence +
         kv.beam_sources[int64_t{first_sequence + beam} * kv.beam_sources_stride + token - prompt_length];
}

/// Where one query of sparse attention is in its batch, by the lengths that are on the device now.
struct QueryPlace {
  int first_sequence;
  int beam;
  int position;  ///< Negative if the query has no token.
  int prompt_length;

  __device__ QueryPlace(const KeyLists& lists, const KvCache& kv, const int* first_query, bool cache_per_beam,
                        int query) {
    const bool is_decode = lists.q_len > 0;
    const int request =
        is_decode ? query / lists.q_len / lists.beams : request_of_query(first_query, lists.requests, query);
    const int queries_left =
        is_decode ? lists.q_len - query % lists.q_len : __ldcg(first_query + request + 1) - query;
    const int length = __ldcg(kv.lengths + request);
    first_sequence = request * (cache_per_beam ? int{lists.beams} : 1);
    beam = cache_per_beam ? query / lists.q_len % lists.beams : 0;
    position = queries_left > 0 ? length - queries_left : -1;
    prompt_length = cache_per_beam ? __ldcg(kv.prompt_lengths + request) : length;
  }

  __device__ int holder(const KvCache& kv, int token) const {
    return holder_of(kv, first_sequence, beam, prompt_length, token);
  }
};

}  // namespace headroom
