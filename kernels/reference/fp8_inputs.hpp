#pragma once

#include <cuda_runtime_api.h>

#include "kernels/reference/batch_tables.hpp"

namespace headroom {

/// What a call with FP8 inputs takes and gives. The defaults are Headroom's own convention.
struct Fp8Convention {
  bool per_tensor_scales = false;  ///< All of a tensor's scales are equal, so a call may read just the first.
  bool fp8_output = false;         ///< The call writes E4M3 codes, which `widen_fp8_output` must then widen.
};

/// Stores the 16-bit Q, K and V of `source` in `target` as E4M3, and writes `target`'s scales. The two have
/// one layout, and slots that hold no token are left alone.
///
/// A scale takes the largest magnitude of its request and KV head to 448, 224 or 112. Those three round a
/// value alike, and they take turns, so a kernel that reads a neighbour's scale is off by a factor of
/// about 2.
void quantise_inputs(const BatchTables& tables, Fp8Convention convention, const AttentionTensors& source,
                     const AttentionTensors& target, cudaStream_t stream);

/// Replaces the codes at the start of `tensors.out`, which have V's first scale, with their 16-bit values.
void widen_fp8_output(const Problem& problem, const AttentionTensors& tensors, cudaStream_t stream);

}  // namespace headroom
