#pragma once

#include <optional>
#include <string>

#include "kernels/reference/seeded_index.hpp"

namespace headroom {

/// What is wrong with a sample of the lists of the first `queries` queries, if anything is. Scores are
/// computed again in doubles. A list must be full, hold no entry twice, and leave out none that is clearly
/// better than one that it holds. The query's own key must be in the cache.
std::optional<std::string> wrong_lists(const IndexerPlan& plan, const IndexTensors& tensors,
                                       const AttentionTensors& attention, int64_t queries,
                                       cudaStream_t stream);

}  // namespace headroom
