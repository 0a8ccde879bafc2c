#pragma once

#include <functional>

#include "bench/measure/card.hpp"

namespace headroom {

/// Runs the timing loop: calls `sample` `count` times. Each call gives seconds per call of the case.
using SampleLoop = std::function<void(int64_t count, const std::function<double()>& sample)>;

/// Measures one case, as docs/measuring.md tells: profile and check it with the hooks on, time it with them
/// off, and check it again. Whatever goes wrong is the row's status,
/// and `loop` runs only for a case that was right.
Row measure(Card& card, Backend& backend, const Case& c, const SampleLoop& loop);

/// Whether a fault has broken the CUDA context, which only a new process mends.
bool context_is_poisoned();

}  // namespace headroom
