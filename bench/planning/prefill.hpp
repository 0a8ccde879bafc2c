#pragma once

// Prefill as a server does it: the batch's prompts lie end to end, and are cut into chunks of so many tokens.

#include <vector>

#include "kernels/plan/problem.hpp"

namespace headroom {

/// One pass through the layers.
struct Chunk {
  int64_t first_request;
  int64_t requests;     ///< That have a token in it.
  int64_t first_token;  ///< In the whole batch.
  int64_t tokens;
};

std::vector<Chunk> cut_into_chunks(const Problem& prompts, int64_t chunk_tokens);

/// One FMHA problem that serves every chunk, for the layers that `decode` describes. The lengths on the
/// device say which tokens a call has.
///
/// A fused kernel is given as many requests as a chunk can touch. The unfused path is given the
/// `whole_batch`, and pads every request of it, in the chunk or not, as upstream's does.
Problem prefill_problem(const Problem& prompts, const Problem& decode, int64_t chunk_tokens,
                        bool whole_batch);

}  // namespace headroom
