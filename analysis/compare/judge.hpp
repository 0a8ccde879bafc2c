#pragma once

#include "analysis/compare/compare.hpp"

namespace headroom {

/// What changed in one case, worst first. Its `time` must be filled in already.
std::vector<Finding> judge(const CaseComparison& pair, const CompareOptions& options);

/// Adds what changed between two searches of one thing, in the part of the range that both cover.
void judge_edges(const Edges& base, const Edges& next, Changes& changes);

}  // namespace headroom
