#include "analysis/compare/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "analysis/collect.hpp"

namespace headroom {
namespace {

/// A median varies this much more than a mean of the same normal samples.
constexpr double kMedianVariance = std::numbers::pi / 2;

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double squares_about_mean(std::span<const double> values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return squares;
}

double quantile(std::span<const double> sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - std::floor(position));
}

/// The standard error of a median, from how far the values within sampling error of the middle rank reach.
/// Where the values fall into two clusters the median can jump between them, which the quartiles understate.
double error_by_ranks(std::span<const double> sorted) {
  constexpr double kDeviations = 2.5;
  const double reach = kDeviations / (2 * std::sqrt(static_cast<double>(sorted.size())));
  const double centre = quantile(sorted, 0.5);
  return std::max(quantile(sorted, 0.5 + reach) - centre, centre - quantile(sorted, 0.5 - reach)) /
         kDeviations;
}

std::vector<double> logs_of(std::span<const RunTime> runs) { return collect(runs, &RunTime::log_seconds); }

/// The mean sampling error of the runs that know theirs.
std::optional<Variance> typical_error(std::span<const RunTime> runs) {
  Variance sum;
  double known = 0;
  for (const RunTime& run : runs) {
    if (!run.error) continue;
    sum = sum + *run.error;
    ++known;
  }
  return known > 0 ? std::optional(Variance{sum.value / known, sum.freedom}) : std::nullopt;
}

}  // namespace

Variance operator+(const Variance& a, const Variance& b) {
  const double sum = a.value + b.value;
  const double doubt = a.value * a.value / a.freedom + b.value * b.value / b.freedom;
  return {sum, doubt > 0 && std::isfinite(doubt) ? sum * sum / doubt : kAmpleFreedom};
}

// With enough values the quartiles give the spread, so that one interruption does not blur a whole case.
RunTime median_of(std::vector<double> logs) {
  constexpr std::size_t kEnoughForQuartiles = 12;
  constexpr double kQuartileRangeInDeviations = 1.349;
  constexpr double kQuartileEfficiency = 0.37;
  std::sort(logs.begin(), logs.end());
  const auto count = static_cast<double>(logs.size());
  const double centre = quantile(logs, 0.5);
  if (logs.size() < kEnoughForQuartiles)
    return {centre, Variance{kMedianVariance * squares_about_mean(logs) / (count - 1) / count, count - 1}};
  const double deviation = (quantile(logs, 0.75) - quantile(logs, 0.25)) / kQuartileRangeInDeviations;
  const double error = std::max(deviation * std::sqrt(kMedianVariance / count), error_by_ranks(logs));
  return {centre, Variance{error * error, kQuartileEfficiency * count}};
}

RunTime run_time(const Timing& timing) {
  RunTime run{.log_seconds = std::log(timing.seconds)};
  if (timing.samples.size() > 1) {
    run.error = median_of(collect(timing.samples, [](double seconds) { return std::log(seconds); })).error;
  } else if (timing.summary) {
    const auto count = static_cast<double>(timing.summary->samples);
    const double deviation = std::min(timing.summary->relative_deviation, 1e3);
    run.error = {kMedianVariance * deviation * deviation / count, count - 1};
  }
  return run;
}

RunTime pool_repetitions(std::span<const RunTime> repetitions) {
  return repetitions.size() == 1 ? repetitions.front() : median_of(logs_of(repetitions));
}

double mean_log_seconds(std::span<const RunTime> runs) { return mean(logs_of(runs)); }

double mean_seconds(std::span<const RunTime> runs) { return std::exp(mean_log_seconds(runs)); }

Variance PairedRuns::scatter() const {
  const auto freedom = static_cast<double>(base.size() + next.size() - 2);
  if (freedom == 0) return {0, 0};
  return {(squares_about_mean(logs_of(base)) + squares_about_mean(logs_of(next))) / freedom, freedom};
}

std::optional<Variance> PairedRuns::sampling_error() const {
  const std::optional<Variance> of_base = typical_error(base);
  const std::optional<Variance> of_next = typical_error(next);
  if (!of_base && !of_next) return std::nullopt;
  const auto of_mean = [](Variance per_run, std::size_t runs) {
    return Variance{per_run.value / static_cast<double>(runs), per_run.freedom};
  };
  // A side that cannot show its own noise is taken to be as noisy as the other.
  return of_mean(of_base ? *of_base : *of_next, base.size()) +
         of_mean(of_next ? *of_next : *of_base, next.size());
}

}  // namespace headroom
