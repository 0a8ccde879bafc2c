#pragma once

// Whether one time differs from another. Everything is in logarithms of seconds, where a ratio is a
// difference and noise is relative. docs/compare.md explains the method.

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "analysis/result/result.hpp"

namespace headroom {

/// How much a case's median moves from one process to the next with nothing changed, as a relative standard
/// deviation. No number of samples within one process can show it. docs/compare.md has the measurement.
inline constexpr double kDefaultDrift = 0.005;

/// The chance that all of a comparison's intervals hold their true ratios at once.
inline constexpr double kConfidence = 0.95;

/// A variance, and how many degrees of freedom it was estimated with.
struct Variance {
  double value = 0;
  double freedom = 0;
};

/// A case's time in one process.
struct RunTime {
  double log_seconds = 0;
  std::optional<Variance> error;  ///< Of `log_seconds`. Unknown from a single sample.
};

RunTime run_time(const Timing& timing);

/// Repetitions within one process, taken together.
RunTime pool_repetitions(std::span<const RunTime> repetitions);

/// The geometric mean over processes.
double mean_seconds(std::span<const RunTime> runs);

/// The variance between processes. Needs two of them.
double scatter(std::span<const RunTime> runs);

/// The t that Student's distribution exceeds in magnitude with probability `tails`.
double student_quantile(double tails, int freedom);

struct Interval {
  double low = 0;
  double high = 0;
};

struct TimeRatio {
  double ratio = 1;                  ///< New over base.
  std::optional<Interval> interval;  ///< Unknown with one sample a side.
};

/// Estimates the ratios of one comparison, whose number of cases widens every interval.
class RatioEstimator {
 public:
  RatioEstimator(double drift, std::size_t cases);

  /// Each side needs at least one run.
  TimeRatio operator()(std::span<const RunTime> base, std::span<const RunTime> next);

 private:
  [[nodiscard]] Variance variance_of_mean(std::span<const RunTime> runs, Variance within) const;

  double drift_;
  double tails_;
  std::map<int, double> quantiles_;  ///< By degrees of freedom.
};

}  // namespace headroom
