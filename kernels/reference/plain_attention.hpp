#pragma once

#include <vector>

#include <cuda_runtime_api.h>

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// The most that rounding to E4M3 changes a value by, relative to that value.
inline constexpr double kFp8HalfEpsilon = 0x1p-4;

/// One query head of one token, and the keys that it sees.
struct ReferenceRow {
  int64_t q_row;
  int first_sequence;  ///< The request's beam 0.
  int beam;
  int kv_head;
  int prompt_length;
  int begin;
  int end;
  int head;
  int64_t query = 0;  ///< In the whole batch.
};

/// The outputs are [rows][value size].
struct PlainOutputs {
  std::vector<double> exact;  ///< In doubles throughout.
  /// With the weights and the result rounded to the data type, as a plain kernel's are. With FP8 inputs,
  /// how a weight rounds to E4M3 depends on the factor that a kernel chooses for it. Each is therefore taken
  /// to be off by half of E4M3's epsilon, and those errors add as independent ones do.
  std::vector<double> rounded;
  std::vector<double> denominators;  ///< Of each row's softmax.
};

struct PlainOptions {
  bool float_cache = false;  ///< K and V are floats.
  /// [rows][runs of the context]: whether a row leaves out that run of kRunTokens keys.
  /// Empty leaves out none.
  std::vector<uint8_t> skipped_runs;
};

/// Attention by its definition: no tiles, no tensor cores and no running maximum. Tensors that have scales
/// hold FP8 inputs.
PlainOutputs plain_attention(const Problem& problem, const AttentionTensors& tensors,
                             const std::vector<ReferenceRow>& rows, cudaStream_t stream,
                             const PlainOptions& options = {});

}  // namespace headroom
