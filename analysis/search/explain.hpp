#pragma once

// What the profiles of a finished search say about its findings.

#include "analysis/search/search.hpp"

namespace headroom {

/// Adds to each speed cliff's reason what changed there: the kernels, a grid, the waves, or the fit in L2.
void explain_speed_cliffs(Search& found, const GpuLimits& gpu);

/// Adds notes on what leads up to the first failure, or to the end of the range: a workspace that grows
/// faster than linearly, a fallback, and the kernels that ran.
void explain_approach(Search& found);

}  // namespace headroom
