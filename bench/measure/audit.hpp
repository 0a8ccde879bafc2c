#pragma once

// A backend could look fast by doing its work where the timer does not look, or by not doing it again. These
// checks rule that out. Each throws CaseEnded with `wrong_result`.

#include "bench/measure/fixture.hpp"

namespace headroom {

inline constexpr const char* kChangedInputs = "the backend changed its inputs: Q, the cache or a table";

/// Watches the backend's calls through CUPTI: launched eagerly, while they are captured, and replayed. All
/// their kernels must be ordered within the given stream, and all must be in the graph. Throws
/// CuptiUnavailable too.
void audit_streams(Card& card, const Fixture& fixture);

/// Gives the backend's calls new values at the same addresses, with no `prepare` between. The output must be
/// right for those, and take no longer than it does for values that the backend has seen before.
/// The fixture's own references are out of date afterwards.
void audit_fresh_inputs(Card& card, const Fixture& fixture);

}  // namespace headroom
