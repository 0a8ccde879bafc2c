#pragma once

// The sizes of a problem's inputs and outputs, for whoever allocates them or asks whether they fit.

#include "kernels/plan/problem.hpp"

namespace headroom {

/// Sequences with a cache of their own: in cross-attention a request's beams share one.
int64_t cached_sequences(const Problem& problem);

/// Pages of a request of `length` tokens. Its beams share the pages that hold only the prompt.
int64_t request_pages(const Problem& problem, int64_t length);

/// Slots of the K cache, and so of the V cache, over all heads. A slot holds one head of one token.
int64_t cache_rows(const Problem& problem);

/// Bytes of K and V together, as allocated.
int64_t cache_bytes(const Problem& problem);

}  // namespace headroom
