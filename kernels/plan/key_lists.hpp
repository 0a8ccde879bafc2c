#pragma once

// In sparse attention each query has, for each KV head, a list of the keys that it attends to. An entry is
// the number of a block of `entry_tokens` tokens in the query's own sequence, or -1 for none. The causal mask
// still applies within an entry.

#include <algorithm>
#include <cstdint>

#include "kernels/plan/divisor.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// No two queries see the same keys, so the decode schedule takes each for a request with one new token. This
/// is what a kernel needs to find the real request again.
struct KeyLists {
  int entries = 0;  ///< Of one list. It is 0 in dense attention.
  Divisor entry_tokens;
  int kv_heads = 0;
  int requests = 0;
  Divisor beams;
  Divisor q_len;  ///< 0 in prefill, where `first_query` says which queries a request has.

  [[nodiscard]] constexpr int slots() const { return entries * entry_tokens; }
};

inline KeyLists lists_of(const Problem& problem, Phase phase) {
  return {.entries = static_cast<int>(problem.top_k),
          .entry_tokens = static_cast<int>(problem.top_block),
          .kv_heads = static_cast<int>(problem.heads.kv),
          .requests = static_cast<int>(problem.batch),
          .beams = static_cast<int>(problem.beams),
          .q_len = phase == Phase::decode ? static_cast<int>(problem.q_len) : 0};
}

/// A seeded list leaves one in this many of its entries empty, though the query has more to choose from.
inline constexpr int64_t kSeededListGap = 32;

/// How many entries of a seeded list are in use, for a query that can choose among `candidates`.
constexpr int64_t seeded_list_entries(int64_t top_k, int64_t candidates) {
  return std::min(candidates, top_k - top_k / kSeededListGap);
}

}  // namespace headroom
