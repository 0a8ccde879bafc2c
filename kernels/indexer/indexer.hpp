#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/indexer_plan.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

struct IndexTensors {
  const void* inputs = nullptr;  ///< [queries][Indexer::input_width]
  /// The cache. A token's slot is `page * page_tokens + token % page_tokens`, by attention's own page table.
  uint8_t* codes = nullptr;  ///< [slots][Indexer::kSize], E4M3.
  float* scales = nullptr;   ///< [slots]
  int* lists = nullptr;      ///< The output. A list's entries are in order, and its gaps come last.
};

/// Appends the new tokens' keys to the cache, and chooses the lists for the attention call over `attention`.
/// Of tokens with equal scores, the earlier is chosen.
void run_indexer(const IndexerPlan& plan, const IndexTensors& tensors, const AttentionTensors& attention,
                 const Workspace& workspace, cudaStream_t stream);

}  // namespace headroom
