#pragma once

#include <functional>

#include "bench/cases/selection.hpp"
#include "bench/process/child_process.hpp"

namespace headroom {

/// Measures a sample of a trace's steps and its worst ones, as ordinary `mixed` cases in workers on the card
/// that `gpu` describes. `say` gets a line as each ends. Throws as a Worker does.
Row run_trace(const Case& c, const GpuLimits& gpu, const Selection& settings, Seconds timeout,
              const std::function<void(const std::string&)>& say);

}  // namespace headroom
