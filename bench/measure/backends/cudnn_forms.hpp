#pragma once

// The ways in which one problem can be described to cuDNN. They give the same output, but its engines are
// faster on some than on others, so the backend tries them all.

#include <array>
#include <vector>

#include "kernels/plan/problem.hpp"

namespace headroom {

/// Dimensions are [batch][head][token], whatever the strides say.
struct CudnnForm {
  /// Of rows, which are one head of one token. Q and the output share theirs, and so do K and V.
  std::array<int64_t, 3> q_dims, q_strides;
  std::array<int64_t, 3> kv_dims, kv_strides;
  int64_t first_key = 0;  ///< The keys before this one are outside every query's window, and are left out.
  bool causal = false;
  int64_t window = 0;
  /// With FP8: the largest weight and output, which training needs and we don't.
  bool writes_maxima = false;
  /// On Hopper, the FP8 engines for heads over 128 fault, except the one that cuDNN itself would choose.
  bool has_one_engine = false;
};

/// For equal lengths and a contiguous cache.
std::vector<CudnnForm> cudnn_forms(const Problem& problem);

}  // namespace headroom
