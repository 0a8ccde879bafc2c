#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

/// Lengthens every request by `q_len` tokens. All the layers of a model share the lengths, so a decode step
/// does this once.
void advance_lengths(const Problem& problem, const KvCache& cache, cudaStream_t stream);

/// Writes each sequence's last `q_len` tokens. `new_kv` is [sequences][q_len], and a token in it is the keys
/// of its heads and then their values.
void append_tokens(const Problem& problem, const KvCache& cache, const void* new_kv, cudaStream_t stream);

}  // namespace headroom
