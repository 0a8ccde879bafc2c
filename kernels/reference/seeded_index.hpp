#pragma once

#include <vector>

#include "kernels/indexer/indexer.hpp"
#include "kernels/runtime/buffer.hpp"

namespace headroom {

/// One layer's indexer, with a seeded key in every slot of its cache and seeded inputs for `queries` queries.
class SeededIndex {
 public:
  SeededIndex(const Problem& problem, const Indexer& indexer, int64_t queries, uint64_t seed,
              cudaStream_t stream);

  [[nodiscard]] void* inputs() const { return inputs_.data(); }
  [[nodiscard]] IndexTensors tensors(int* lists) const {
    return {inputs(), codes_.data<uint8_t>(), scales_.data<float>(), lists};
  }

 private:
  Buffer inputs_;
  Buffer codes_;
  Buffer scales_;
};

struct PlainIndexScores {
  std::vector<double> scores;  ///< Of each token that the query can see.
  bool has_own_key;            ///< Whether the cache holds the key of the query's own token.
};

/// The scores of one list, which is counted over the whole batch, by their definition and in doubles.
PlainIndexScores plain_index_scores(const IndexerPlan& plan, const IndexTensors& tensors,
                                    const AttentionTensors& attention, int64_t list, cudaStream_t stream);

}  // namespace headroom
