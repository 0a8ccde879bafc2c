#pragma once

#include <cuda_runtime_api.h>

#include "kernels/kv/kv_cache.hpp"

namespace headroom {

/// A continuation of a beam, and the log-probability of the whole.
struct Candidate {
  float score;
  int token;
};

/// Beam searches on the device. A row is one beam of one search, and greedy choice is a search with one beam.
struct BeamSearches {
  const float* logits;    ///< [rows][vocabulary]
  Candidate* candidates;  ///< [rows][beams], scratch.
  float* scores;          ///< [rows], best first within a search.
  int* tokens;            ///< [rows], each beam's newest.
  int* parents;           ///< [rows], the beam that it continues.
  int searches;
  int beams;  ///< At most a warp's threads, and at most the vocabulary.
  int vocabulary;
};

/// Keeps each search's `beams` likeliest continuations; ties go to the lower beam, then the lower token. The
/// `first` choice continues beam 0 alone, from a score of 0.
void choose_tokens(const BeamSearches& searches, bool first, cudaStream_t stream);

/// Gives each beam its parent's row of the beam table, and makes its newest token its own. The lengths must
/// already count that token.
void follow_parents(const BeamSearches& searches, const KvCache& kv, cudaStream_t stream);

}  // namespace headroom
