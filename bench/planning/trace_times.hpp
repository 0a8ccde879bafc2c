#pragma once

#include <span>

#include "bench/cases/case.hpp"

namespace headroom {

/// The row of a measured trace. `replay` is from `plan_trace`, with its sample, and `measured` has a row for
/// each step that it lists. The row has times only if every one of those passed.
Row measured_trace(const Case& c, const GpuLimits& gpu, Replay replay, std::span<const Row> measured);

}  // namespace headroom
