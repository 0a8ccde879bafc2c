#pragma once

// A case's time in each process, and how well it is known. Everything is in logarithms of seconds, where a
// ratio is a difference and noise is relative. docs/compare.md explains the method.

#include <optional>
#include <span>
#include <vector>

#include "analysis/result/result.hpp"

namespace headroom {

/// From here on Student's distribution is as good as normal. An assumed variance counts as this well known.
inline constexpr double kAmpleFreedom = 1000;

/// A variance, and how many degrees of freedom it was estimated with.
struct Variance {
  double value = 0;
  double freedom = kAmpleFreedom;
};

/// The sum of two independent variances, with Welch and Satterthwaite's degrees of freedom.
Variance operator+(const Variance& a, const Variance& b);

/// A case's time in one process.
struct RunTime {
  double log_seconds = 0;
  std::optional<Variance> error;  ///< Of `log_seconds`. Unknown from a single sample.
};

RunTime run_time(const Timing& timing);

/// The median of two or more logarithms, with its standard error.
RunTime median_of(std::vector<double> logs);

/// Repetitions within one process, taken together.
RunTime pool_repetitions(std::span<const RunTime> repetitions);

double mean_log_seconds(std::span<const RunTime> runs);

/// The geometric mean over processes.
double mean_seconds(std::span<const RunTime> runs);

/// One case's runs on both sides of a comparison. Each side has at least one.
struct PairedRuns {
  std::span<const RunTime> base;
  std::span<const RunTime> next;

  /// The logarithm of the new side's time over the base's.
  [[nodiscard]] double log_ratio() const { return mean_log_seconds(next) - mean_log_seconds(base); }

  /// The variance of `log_ratio()`, relative to that of one run.
  [[nodiscard]] double variance_factor() const {
    return 1 / static_cast<double>(base.size()) + 1 / static_cast<double>(next.size());
  }

  /// The variance of the runs about their own side's mean. With one run a side it has no degree of freedom.
  [[nodiscard]] Variance scatter() const;

  /// The variance that sampling within the processes gives `log_ratio()`, if either side shows it.
  [[nodiscard]] std::optional<Variance> sampling_error() const;
};

}  // namespace headroom
