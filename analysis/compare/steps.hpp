#pragma once

// The time per token of a recorded program. Unlike a kernel's time it includes the host's, which is far
// noisier, and its median hides stalls. So the median, the mean, the tail and the worst step are each judged.

#include <optional>
#include <span>
#include <vector>

#include "analysis/compare/change.hpp"
#include "analysis/compare/ratios.hpp"
#include "analysis/result/metrics.hpp"

namespace headroom {

/// The steps of one recording, in seconds. Files from version 0.1 have only the median.
struct StepTimes {
  double median = 0;
  double on_gpu = 0;  ///< How long the kernels of a step run.
  double count = 0;
  std::optional<double> mean;
  std::optional<double> p99;
  std::optional<double> worst;
};

/// Nothing unless the row has a `tpot_ms`.
std::optional<StepTimes> step_times_of(const Row& row);

/// Whether stalls, besides the worst one, take more time than the usual steps do.
bool stalls_often(const StepTimes& steps);

/// A figure of one recording that can be followed over many.
struct StepFigure {
  Metric metric;
  double seconds = 0;
  double least_change_seconds = 0;
};

/// The median, the mean without the worst step, and the tail, as far as the recording has them.
std::vector<StepFigure> step_figures(const StepTimes& steps);

/// Adds what changed. Each side has one entry for each recording.
void judge_steps(std::span<const StepTimes> base, std::span<const StepTimes> next, const TimeRules& rules,
                 Changes& changes);

}  // namespace headroom
