#pragma once

// The sizes of a problem's inputs and outputs, and the least work that it takes. Whoever allocates them, asks
// whether they fit or states a rate gets its numbers here.

#include "kernels/plan/problem.hpp"

namespace headroom {

/// Sequences with a cache of their own: in cross-attention a request's beams share one.
int64_t cached_sequences(const Problem& problem);

/// Of a request of `length` tokens: the entries of its page table that all its beams share, which are those
/// that hold only the prompt. They name at most `ring_pages` pages, over and over.
int64_t shared_pages(const Problem& problem, int64_t length);
int64_t ring_pages(const Problem& problem);

/// The pages that such a request takes up.
int64_t request_pages(const Problem& problem, int64_t length);

/// Slots of the K cache, and so of the V cache, over all heads. A slot holds one head of one token.
int64_t cache_rows(const Problem& problem);

/// Of a KVarN cache: its pages, each one group of tokens,
/// and the bytes of K's or V's records and unpacked tokens.
int64_t kvarn_pages(const Problem& problem);
int64_t kvarn_record_bytes(const Problem& problem, int bits);
int64_t kvarn_unpacked_bytes(const Problem& problem);

/// Bytes of K and V together that hold `tokens` tokens of one head of one sequence.
int64_t stored_bytes(const Problem& problem, int64_t tokens);

/// Bytes of K and V together, as allocated.
int64_t cache_bytes(const Problem& problem);

/// Queries in the whole batch, and the bytes of Q, the output, and any lists of keys and scales together.
int64_t query_count(const Problem& problem, Phase phase);
int64_t activation_bytes(const Problem& problem, Phase phase);
int64_t list_bytes(const Problem& problem, Phase phase);

/// Of every score at once, in 16 bits and with each request padded to the longest.
int64_t score_matrix_bytes(const Problem& problem);

/// The fewest bytes that must move: Q, the output, and each visible key and value once, however many beams
/// or requests read it.
double unique_bytes(const Problem& problem, Phase phase);

/// A multiply-add for each channel of the key and of the value, for each visible pair of a query and a key. A
/// causal diagonal counts as half, as it does in published rates. Sparse attention counts the keys in
/// its seeded lists.
double flops(const Problem& problem);

}  // namespace headroom
