#pragma once

// What a transformer layer does besides attention and matrix products. Matrices are row-major, and their
// widths are multiples of 8.

#include <cuda_runtime_api.h>

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

inline constexpr float kNormEpsilon = 1e-5F;
inline constexpr float kRotaryBase = 500'000;  ///< Llama 3's. It has no effect on time.

struct Rows {
  int64_t count;
  int64_t width;
  DType dtype;
};

/// target[r] = source[index[r]].
void gather_rows(Rows rows, const void* source, const int* index, void* target, cudaStream_t stream);

/// target = source / rms(source) * (1 + gain), row by row.
void rms_norm(Rows rows, const void* source, const void* gain, void* target, cudaStream_t stream);

/// target = silu(gate) * up, where a row of `source` is the gate and then up, each `rows.width` wide.
void gated_activation(Rows rows, const void* source, void* target, cudaStream_t stream);

/// Takes `tokens` rows of projected Q, K and V, rotates Q and K by each token's position (channel i with
/// channel i + size / 2), and writes Q to `staged_q` and K and V to their slots of `kv`.
///
/// With `first_query` the rows are the last tokens of `problem.batch` requests, as in FMHA. With null they
/// are `problem.q_len` for each beam, as in decode. In cross-attention a row is Q alone, and is only copied.
void rotate_and_append(const Problem& problem, int64_t tokens, const int* first_query, const void* projected,
                       void* staged_q, const KvCache& kv, cudaStream_t stream);

}  // namespace headroom
