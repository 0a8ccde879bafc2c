#pragma once

#include <vector>

#include "kernels/reference/plain_attention.hpp"
#include "kernels/reference/skip_walk.hpp"

namespace headroom {

/// Skip-softmax's rule, applied to one group of rows apart from any kernel.
struct SkipDecisions {
  std::vector<bool> skipped;  ///< For each tile of the walk.
  int64_t visible_tiles = 0;
  int64_t skipped_tiles = 0;  ///< Of the visible ones.
  /// Some tile is so near the threshold that rounding decides it, and a right kernel may go either way.
  bool too_close = false;
};

SkipDecisions decide_skips(const Problem& problem, const AttentionTensors& tensors,
                           const std::vector<ReferenceRow>& group, const std::vector<KeyTile>& tiles,
                           int64_t length, cudaStream_t stream);

}  // namespace headroom
