#pragma once

// What a layer of latent attention does besides attention and matrix products. `problem` is its absorbed
// call, whose keys are the cache's entries.

#include "kernels/model/layer_ops.hpp"

namespace headroom {

/// The rotary channels of every head of some tokens, within rows of `pitch` channels for each head.
struct RotaryChannels {
  void* first;
  int64_t pitch;
};

/// Rotates `tokens` rows of `entries` in place and appends them to `kv`, and rotates the queries' rotary
/// channels from `source` into `target`, which may be the same. `first_query` is as for `rotate_and_append`.
void rotate_and_append_latent(const Problem& problem, int64_t tokens, const int* first_query, void* entries,
                              RotaryChannels source, RotaryChannels target, const KvCache& kv,
                              cudaStream_t stream);

/// Copies `tokens` entries of one sequence, from `first_token`, into rows.
void gather_entries(const Problem& problem, const KvCache& kv, int64_t sequence, int64_t first_token,
                    int64_t tokens, void* entries, cudaStream_t stream);

/// Gives every head's key the rotary channels of its token's entry.
void spread_rotary_keys(const Problem& problem, int64_t tokens, const void* entries, RotaryChannels keys,
                        cudaStream_t stream);

/// The finished output of some rows over some of their keys.
struct AttentionState {
  void* output;
  float* log_sums;
};

/// Merges `other` into `state`. A row has at most 256 channels.
void merge_states(Rows rows, AttentionState state, AttentionState other, cudaStream_t stream);

}  // namespace headroom
