#pragma once

#include "analysis/text/table.hpp"
#include "bench/planning/defects.hpp"
#include "kernels/plan/gpu_limits.hpp"

namespace headroom {

/// Which kernel each configuration gets on a GPU, and what it asks for,
/// from the plans of one example of each.
Table support_matrix(const GpuLimits& gpu, const Defects& defects);

inline constexpr const char* kSupportMatrixExample =
    "Workspaces are for 16/2 heads, batch 8 and context 4,096.";

}  // namespace headroom
