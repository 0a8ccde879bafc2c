#pragma once

// Where a PyTorch program runs out of memory depends on which segments its small tensors pin, and that
// changes with size. So the tensors of the largest run are scaled up, and replayed through a model of the
// allocator.

#include "analysis/search/search.hpp"

namespace headroom {

/// The last value before a replay first runs out of `capacity_bytes`, looked for from half of `most` up to
/// `most`. Empty if there is none, or if the replay does not reproduce what the runs measured.
std::optional<int64_t> replayed_edge(const Trials& passed, int64_t capacity_bytes, int64_t most);

}  // namespace headroom
