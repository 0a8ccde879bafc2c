#pragma once

#include "analysis/compare/compare.hpp"

namespace headroom {

/// Whether some case is slower by more than `threshold`, but not clear of the noise.
bool has_doubtful_slowdown(const Comparison& comparison, double threshold);

/// Says how times were judged, and which cases could not show a change. Objects if most cases are slower
/// although the noise leaves each of them in doubt.
void add_time_caveats(Comparison& comparison, const CompareOptions& options);

}  // namespace headroom
