#pragma once

#include "bench/cases/case.hpp"
#include "bench/planning/defects.hpp"

namespace headroom {

/// Plans every step of a case that has a trace, with the built-in kernels whatever its backend is. The row's
/// `replay` lists the worst steps and the first that fails, and `with_sample` also those that `run` times.
Row plan_trace(const Case& c, const GpuLimits& gpu, const Defects& defects, bool with_sample = false);

/// A step is one layer's call, which may fit where the caches of all the layers would not. This says so then.
std::optional<std::string> note_on_all_layers(const Case& c, const ReplayPlans& plans, const GpuLimits& gpu);

}  // namespace headroom
