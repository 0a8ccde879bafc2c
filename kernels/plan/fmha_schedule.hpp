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

/// How persistent clusters share the items. A claim is one item for each block of a cluster.
///
/// The first rounds are fixed, there and back again, because all the clusters ask for those at once and the
/// longest should go with the shortest. Later claims are drawn from a counter. Each cluster draws until it is
/// past the end, so the number of draws is known,
/// and the last one wraps the counter to 0 for the next launch.
struct FmhaClaims {
  static constexpr int kFixedRounds = 3;

  int count = 0;
  int clusters = 0;

  [[nodiscard]] constexpr int fixed(int round, int cluster) const {
    return round * clusters + (round % 2 == 0 ? cluster : clusters - 1 - cluster);
  }
  [[nodiscard]] constexpr int first_free() const { return kFixedRounds * clusters; }
  [[nodiscard]] constexpr int last_draw() const { return std::max(count - first_free(), 0) + clusters - 1; }
};

/// The order of the work, for a batch whose requests differ too much for FmhaSchedule. It is in device
/// memory, so it can change after its launch has been captured: the claims, and then the request, the KV head
/// and the number of each tile of queries. Such an entry is an item for each head of its group.
struct FmhaWorkList {
  static constexpr int kHeaderWords = 2;
  static constexpr int kEntryWords = 3;

  const int* words = nullptr;

  [[nodiscard]] constexpr FmhaClaims claims() const { return {words[0], words[1]}; }
  [[nodiscard]] constexpr FmhaWork work(int item, const FmhaSchedule& schedule) const {
    const int* entry = words + kHeaderWords + item / schedule.group * kEntryWords;
    return {entry[0], entry[1] * schedule.group + item % schedule.group, entry[1], entry[2]};
  }
};

}  // namespace headroom
