#pragma once

// The ways in which one problem can be described to cuDNN. They give the same output, but its engines are
// faster on some than on others, so the backend tries them all.

#include <vector>

#include "kernels/plan/problem.hpp"

namespace headroom {

/// Dimensions are [batch][head][token][channel], whatever the strides say.
struct CudnnForm {
  std::vector<int64_t> q_dims, q_strides;  ///< Of the output too.
  std::vector<int64_t> kv_dims, kv_strides;
  int64_t first_key = 0;  ///< The keys before this one are outside every query's window, and are left out.
  bool causal = false;
  int64_t window = 0;
};

/// For equal lengths and a contiguous cache.
std::vector<CudnnForm> cudnn_forms(const Problem& problem);

}  // namespace headroom
