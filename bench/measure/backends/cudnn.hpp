#pragma once

#include "bench/measure/backends/backend.hpp"
#include "bench/measure/timer.hpp"

namespace headroom {

/// cuDNN's fused attention, at its best: on a contiguous cache, given only the keys that are
/// visible, and with every engine that its heuristics offer tried and the fastest kept. In a build without
/// cuDNN it refuses every problem and says how to get it. `timer` must outlive it.
std::unique_ptr<Backend> make_cudnn_backend(const Timer& timer);

/// Of the library that is loaded. Empty in a build without it.
std::optional<std::string> cudnn_version();

}  // namespace headroom
