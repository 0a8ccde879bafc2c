#pragma once

// The indexer chooses the lists of sparse attention. It has a cache of its own, with one FP8 key for each
// token, and scores every token that a query can see as
//
//     sum over heads h of  weight[h] * relu(q[h] . key)
//
// An entry of several tokens has its best token's score, and the query's own such entry is always chosen.

#include "kernels/plan/key_lists.hpp"
#include "kernels/plan/plan.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

struct Indexer {
  static constexpr int kSize = 128;  ///< The channels of a head, and of a key.
  static constexpr int kMostHeads = 64;
  static constexpr int64_t kKeyBytes = kSize + sizeof(float);  ///< Its codes and its scale.

  int64_t heads = 0;  ///< For each of a query's lists.

  /// A query's inputs are one row: each list's heads, the new token's key, and then the heads' weights.
  [[nodiscard]] constexpr int64_t input_width(int64_t lists) const {
    return (lists * heads + 1) * kSize + round_up<int64_t>(lists * heads, 8);
  }
  bool operator==(const Indexer&) const = default;
};

/// The scalars that the indexer's kernels take.
struct IndexerGeometry {
  KeyLists listing;
  DType dtype = DType::bf16;
  bool cache_per_beam = false;
  int heads = 0;
  int input_width = 0;
  int queries = 0;
  int pass_queries = 0;
  int score_pitch = 0;   ///< Floats in one list's row of scores.
  int block_tokens = 0;  ///< That one block scores.
};

/// Its steps are the append, and then the scores and the selection, which repeat for each pass.
struct IndexerPlan : Plan {
  IndexerGeometry geometry;

  [[nodiscard]] int64_t passes() const { return ceil_div(geometry.queries, geometry.pass_queries); }
};

inline constexpr const char* kIndexScoresRegion = "index_scores";
inline constexpr int kIndexScoreThreads = 128;
inline constexpr int kIndexSelectThreads = 1024;
inline constexpr int kIndexDigitBits = 11;
inline constexpr int kIndexSelectSharedBytes = ((1 << kIndexDigitBits) + 128) * int{sizeof(int)};

/// The scores are queries times context, so a pass takes only as many queries as fit in this, and at least
/// one.
inline constexpr int64_t kIndexScoreBytes = 256 * kMiB;

Planned<IndexerPlan> plan_indexer(const Problem& problem, const Indexer& indexer, Phase phase,
                                  const GpuLimits& gpu, int64_t most_score_bytes = kIndexScoreBytes);

/// Of the indexer's cache. It has the pages of the problem's own.
int64_t index_cache_tokens(const Problem& problem);

}  // namespace headroom
