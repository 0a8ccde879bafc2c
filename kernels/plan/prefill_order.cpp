#include "kernels/plan/prefill_order.hpp"

#include <algorithm>

#include "kernels/plan/tensor_sizes.hpp"

namespace headroom {
namespace {

/// Half of what FMHA takes when it is alone, because decode's keys pass through the L2 too.
constexpr int64_t kSharedSectionBytes = 8 * kMiB;

struct QueryTileEntry {
  int64_t keys;
  int request;
  int kv_head;
  int number;
};

}  // namespace

PrefillOrder order_prefill(const Problem& shape, std::vector<PromptChunk> prompts, int64_t tile_rows) {
  PrefillOrder order;
  std::vector<QueryTileEntry> section;
  int64_t section_bytes = 0;
  const auto close_section = [&] {
    std::ranges::stable_sort(section, std::greater(), &QueryTileEntry::keys);
    for (const QueryTileEntry& tile : section) {
      order.entries.insert(order.entries.end(), {tile.request, tile.kv_head, tile.number});
      order.items += shape.heads.group();
      order.flops += static_cast<double>(2 * tile.keys * tile_rows) *
                     static_cast<double>(shape.heads.group() * (shape.key_size() + shape.value_size()));
    }
    section.clear();
    section_bytes = 0;
  };

  std::ranges::stable_sort(prompts, std::greater(), &PromptChunk::tokens);
  for (const auto& [request, new_tokens, tokens] : prompts) {
    const int64_t head_bytes = stored_bytes(shape, shape.visible_tokens(tokens, new_tokens));
    for (int kv_head = 0; kv_head < shape.heads.kv; ++kv_head, section_bytes += head_bytes) {
      if (section_bytes + head_bytes > kSharedSectionBytes) close_section();
      for (int64_t row = 0; row < new_tokens; row += tile_rows) {
        const int64_t keys = shape.visible_tokens(tokens - new_tokens + row + tile_rows, tile_rows);
        section.push_back({keys, request, kv_head, static_cast<int>(row / tile_rows)});
      }
    }
  }
  close_section();
  return order;
}

}  // namespace headroom
