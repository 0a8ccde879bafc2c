#pragma once

#include "kernels/reference/batch_tables.hpp"

namespace headroom {

/// Fills every query's lists of keys (plan/key_lists.hpp), for the lengths that are on the device. A list has
/// the query's own entry, and one from each of equal stretches of those before it. They and its gaps are
/// shuffled.
void fill_lists(const BatchTables& tables, int* lists, uint64_t seed, cudaStream_t stream);

}  // namespace headroom
