#pragma once

#include "kernels/reference/batch_tables.hpp"

namespace headroom {

/// Reshapes seeded Q and K into a synthetic stand-in for a trained model's attention, on which skip-softmax
/// has something to skip. In natural-log units, over noise of about 1.2:
///
///   sink        the first 4 keys score 12
///   local band  keys in the query's block of 128 tokens, or in the one before, score 6
///   heavy keys  one key in 64 scores from 3 to 10, with an exponential tail
void impose_sparse_pattern(const BatchTables& tables, const AttentionTensors& tensors, float query_deviation,
                           cudaStream_t stream);

}  // namespace headroom
