#pragma once

// A linear layer for a decode step of a few rows, whose time is that of reading its weights.

#include <cuda_runtime_api.h>

#include "kernels/plan/gpu_limits.hpp"
#include "kernels/runtime/projector.hpp"

namespace headroom {

/// A projection, with what may come just before and just after it.
struct Linear {
  Projection shape;
  const void* input = nullptr;
  const void* weights = nullptr;
  void* output = nullptr;
  const void* gain = nullptr;  ///< If there is one, the input first goes through `rms_norm`.
  /// The weights have twice `shape.outputs` rows, and their products go through `gated_activation`.
  bool is_gated = false;
  bool follows_attention = false;
};

/// Whether `project_thin` takes this shape on this GPU.
bool is_thin(const Projection& shape, const GpuLimits& gpu);

/// Enqueues all of `linear` as one kernel. It reads the weights and the gain while the kernels before it
/// still run, so those must not write them.
void project_thin(const Linear& linear, const GpuLimits& gpu, cudaStream_t stream);

}  // namespace headroom
