#pragma once

#include <algorithm>

namespace headroom {

/// One tile of query rows of one head.
struct FmhaWork {
  int request;
  int head;
  int kv_head;
  int tile;
};

/// The order of FMHA's tiles. The KV heads of the whole batch are taken in sections whose keys fit the L2
/// together. Within a section the last query tiles go first: under a causal mask they are the longest, and
/// the short ones then fill the gaps at the end.
struct FmhaSchedule {
  int batch = 0;
  int kv_heads = 0;
  int group = 0;
  int query_tiles = 0;    ///< Of the longest request.
  int section_heads = 0;  ///< KV heads a section.

  [[nodiscard]] constexpr int items() const { return batch * kv_heads * group * query_tiles; }

  [[nodiscard]] constexpr FmhaWork work(int item) const {
    const int section_items = section_heads * group * query_tiles;
    const int first_head = item / section_items * section_heads;
    const int within = item % section_items;
    const int width = std::min(section_heads, batch * kv_heads - first_head) * group;
    const int head = first_head * group + within % width;
    const int q_heads = kv_heads * group;
    return {head / q_heads, head % q_heads, head % q_heads / group, query_tiles - 1 - within / width};
  }
};

}  // namespace headroom
