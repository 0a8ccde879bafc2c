#pragma once

#include "analysis/compare/compare.hpp"

namespace headroom {

/// What changed in one case, worst first. Its `time` must be filled in already.
std::vector<Finding> judge(const CaseComparison& pair, const CompareOptions& options);

}  // namespace headroom
