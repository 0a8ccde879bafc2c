#pragma once

// Drift is how much a case's time moves from one process to the next with nothing changed, as a relative
// standard deviation. No number of samples within one process can show it, and one case's two or three runs
// show it poorly. So it is estimated from all the cases of a comparison together.

#include <span>

#include "analysis/compare/statistics.hpp"

namespace headroom {

/// The smallest drift that a comparison assumes. docs/compare.md has the measurement.
inline constexpr double kDefaultDrift = 0.005;

/// Ratios that would need more drift than this to explain them are taken to be real changes.
inline constexpr double kMostInferredDrift = 0.05;

/// Fewer cases than this say nothing about the whole.
inline constexpr std::size_t kFewestCasesToPool = 8;

/// The variance between runs that is typical of these cases. Its degrees of freedom say how alike the cases
/// are, and so how far to move one case's own variance towards it. This is the prior of the moderated t-test
/// (Smyth, 2004), as in limma. It has no degree of freedom unless two cases have repeated runs.
Variance typical_scatter(std::span<const PairedRuns> cases, double least_drift);

/// A case's own variance between runs, moved towards the typical one.
Variance moderated(Variance own, Variance typical);

/// The square of the drift that the cases with one run a side show, judged by their ratios. It is the
/// smallest that explains the cases nearest to no change, so cases that changed do not count, however many
/// they are. Nothing if `least_drift` explains them, or if they are too few.
std::optional<Variance> drift_in_ratios(std::span<const PairedRuns> cases, double least_drift);

}  // namespace headroom
