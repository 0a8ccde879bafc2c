#pragma once

#include "analysis/compare/change.hpp"
#include "analysis/result/edges.hpp"

namespace headroom {

/// What changed between two searches of one thing. Only the part of the range that both cover is judged.
std::vector<Finding> judge_edges(const Edges& base, const Edges& next, bool allow_missing);

}  // namespace headroom
