#pragma once

#include "analysis/result/result.hpp"
#include "bench/cases/case.hpp"
#include "bench/planning/defects.hpp"

namespace headroom {

/// The row that a case would give on `gpu`, without times. Throws InputError if a size overflows.
Row planned_row(const Case& c, const GpuLimits& gpu, const Defects& defects);

}  // namespace headroom
