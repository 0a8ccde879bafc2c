#pragma once

#include "analysis/result/result.hpp"
#include "bench/cases/case.hpp"
#include "bench/planning/defects.hpp"

namespace headroom {

/// The row that a case would give on `gpu`, without times. For `tpot` its launches are those of one token. A
/// library's launches are its own business, and are left out. Throws InputError if a size overflows.
Row planned_row(const Case& c, const GpuLimits& gpu, const Defects& defects);

/// The same for a case with no trace, without the name and the params, which cost more than a mixed batch's
/// plan.
Row planned_outcome(const Case& c, const GpuLimits& gpu, const Defects& defects);

/// How the profile of a case that ran differs from its plan, if it does: in a launch's kernel, shape or
/// count, or in the workspace's peak. What the row did not record is not compared.
std::optional<std::string> plan_mismatch(const Case& c, const GpuLimits& gpu, const Defects& defects,
                                         const Row& measured);

}  // namespace headroom
