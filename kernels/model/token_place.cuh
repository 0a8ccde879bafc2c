#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// Finds the rows of a pass in their sequences, for `rotate_and_append` and its like.
struct TokenPlaces {
  KvCache kv;
  const int* first_query;
  int batch;
  int beams;
  int q_len;

  TokenPlaces(const Problem& problem, const KvCache& cache, const int* firsts)
      : kv(cache), first_query(firsts), batch(problem.batch), beams(problem.beams), q_len(problem.q_len) {}

  struct Place {
    int sequence;
    int position;
  };

  __device__ Place operator[](int token) const {
    if (first_query == nullptr) {
      const int sequence = token / q_len;
      return {sequence, kv.lengths[sequence / beams] - q_len + token % q_len};
    }
    const int request = request_of_query(first_query, batch, token);
    return {request, kv.lengths[request] - (first_query[request + 1] - token)};
  }
};

}  // namespace headroom
