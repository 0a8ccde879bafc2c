#pragma once

#include <vector>

#include "kernels/plan/problem.hpp"

namespace headroom {

struct PromptChunk {
  int request;
  int64_t new_tokens;
  int64_t tokens;
};

struct PrefillOrder {
  std::vector<int32_t> entries;  ///< Of an FmhaWorkList.
  int64_t items = 0;
  double flops = 0;  ///< Of whole tiles, as the kernel computes them.
};

/// Orders the tiles as FmhaSchedule does: KV heads in sections whose keys stay in the L2 together, and within
/// a section the tiles that see the most keys first.
PrefillOrder order_prefill(const Problem& shape, std::vector<PromptChunk> prompts, int64_t tile_rows);

}  // namespace headroom
