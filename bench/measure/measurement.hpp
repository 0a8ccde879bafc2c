#pragma once

#include "bench/measure/time_case.hpp"

namespace headroom {

/// Measures one case, as docs/measuring.md tells: profile and check it with the hooks on, time it with them
/// off, and check it again. Whatever goes wrong is the row's status,
/// and `loop` runs only for a case that was right.
Row measure(Card& card, Backend& backend, const Case& c, const SampleLoop& loop);

/// Whether a fault has broken the CUDA context, which only a new process mends.
bool context_is_poisoned();

}  // namespace headroom
