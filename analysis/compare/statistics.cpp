#include "analysis/compare/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace headroom {
namespace {

/// From here on Student's distribution is as good as normal. An assumed variance counts as this well known.
constexpr double kAmpleFreedom = 1000;

/// A median varies this much more than a mean of the same normal samples.
constexpr double kMedianVariance = std::numbers::pi / 2;

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double sample_variance(std::span<const double> values) {
  const double centre = mean(values);
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return squares / static_cast<double>(values.size() - 1);
}

double quantile(std::span<const double> sorted, double fraction) {
  const double position = fraction * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   position - std::floor(position));
}

/// With enough values the quartiles give the spread, so that one interruption does not blur a whole case.
RunTime median_of(std::vector<double> logs) {
  constexpr std::size_t kEnoughForQuartiles = 12;
  constexpr double kQuartileRangeInDeviations = 1.349;
  constexpr double kQuartileEfficiency = 0.37;
  std::sort(logs.begin(), logs.end());
  const auto count = static_cast<double>(logs.size());
  Variance spread{sample_variance(logs), count - 1};
  if (logs.size() >= kEnoughForQuartiles) {
    const double deviation = (quantile(logs, 0.75) - quantile(logs, 0.25)) / kQuartileRangeInDeviations;
    spread = {deviation * deviation, kQuartileEfficiency * count};
  }
  return {quantile(logs, 0.5), Variance{kMedianVariance * spread.value / count, spread.freedom}};
}

std::vector<double> logs_of(std::span<const RunTime> runs) {
  std::vector<double> logs(runs.size());
  std::transform(runs.begin(), runs.end(), logs.begin(), [](const RunTime& run) { return run.log_seconds; });
  return logs;
}

/// The sum of two independent variances, with Welch and Satterthwaite's degrees of freedom.
Variance operator+(const Variance& a, const Variance& b) {
  const double sum = a.value + b.value;
  const double doubt = a.value * a.value / a.freedom + b.value * b.value / b.freedom;
  return {sum, doubt > 0 && std::isfinite(doubt) ? sum * sum / doubt : kAmpleFreedom};
}

/// The mean sampling error of the runs that know theirs.
std::optional<Variance> typical_error(std::span<const RunTime> runs) {
  Variance sum{0, kAmpleFreedom};
  double known = 0;
  for (const RunTime& run : runs) {
    if (!run.error) continue;
    sum = sum + *run.error;
    ++known;
  }
  return known > 0 ? std::optional(Variance{sum.value / known, sum.freedom}) : std::nullopt;
}

/// P(|T| < t) at the angle atan(t / sqrt(freedom)): Abramowitz and Stegun 26.7.3 and 26.7.4.
double student_central_mass(double angle, int freedom) {
  const bool odd = freedom % 2 == 1;
  const double cosine = std::cos(angle);
  double term = odd ? cosine : 1;
  double series = 0;
  for (int power = odd ? 1 : 0; power <= freedom - 2; power += 2) {
    series += term;
    term *= cosine * cosine * (power + 1) / (power + 2);
  }
  return odd ? (angle + std::sin(angle) * series) * 2 / std::numbers::pi : std::sin(angle) * series;
}

/// Bounded, so that absurd times still give numbers that JSON can hold.
double bounded_exp(double exponent) { return std::exp(std::clamp(exponent, -100.0, 100.0)); }

}  // namespace

RunTime run_time(const Timing& timing) {
  RunTime run{.log_seconds = std::log(timing.seconds)};
  if (timing.samples.size() > 1) {
    std::vector<double> logs = timing.samples;
    for (double& sample : logs) sample = std::log(sample);
    run.error = median_of(std::move(logs)).error;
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

double mean_seconds(std::span<const RunTime> runs) { return std::exp(mean(logs_of(runs))); }

double scatter(std::span<const RunTime> runs) { return sample_variance(logs_of(runs)); }

double student_quantile(double tails, int freedom) {
  double low = 0;
  double high = std::numbers::pi / 2;
  for (int step = 0; step < 60; ++step) {
    const double middle = (low + high) / 2;
    (student_central_mass(middle, freedom) < 1 - tails ? low : high) = middle;
  }
  return std::sqrt(freedom) * std::tan(high);
}

// Bonferroni's correction: it holds however the cases are correlated, as cases from one process are.
RatioEstimator::RatioEstimator(double drift, std::size_t cases)
    : drift_(drift), tails_((1 - kConfidence) / static_cast<double>(std::max<std::size_t>(cases, 1))) {}

Variance RatioEstimator::variance_of_mean(std::span<const RunTime> runs, Variance within) const {
  const auto count = static_cast<double>(runs.size());
  Variance per_run = within + Variance{drift_ * drift_, kAmpleFreedom};
  if (runs.size() > 1) {
    // A few runs may agree by luck, so they never narrow the assumption. Scatter of twice the assumed
    // deviation refutes it, and then the runs are all that we know.
    const double observed = scatter(runs);
    per_run = {std::max(observed, per_run.value), observed > 4 * per_run.value ? count - 1 : per_run.freedom};
  }
  return {per_run.value / count, per_run.freedom};
}

TimeRatio RatioEstimator::operator()(std::span<const RunTime> base, std::span<const RunTime> next) {
  const double difference = mean(logs_of(next)) - mean(logs_of(base));
  TimeRatio result{.ratio = bounded_exp(difference)};
  const std::optional<Variance> base_error = typical_error(base);
  const std::optional<Variance> next_error = typical_error(next);
  if (!base_error && !next_error && base.size() == 1 && next.size() == 1) return result;

  // A side that cannot show its own noise is taken to be as noisy as the other.
  const Variance known = base_error.value_or(next_error.value_or(Variance{0, kAmpleFreedom}));
  Variance of_base = variance_of_mean(base, base_error.value_or(known));
  Variance of_next = variance_of_mean(next, next_error.value_or(known));
  const auto borrow = [](Variance& lone, const Variance& of_mean, std::size_t runs) {
    const double per_run = of_mean.value * static_cast<double>(runs);
    if (per_run > lone.value) lone = {per_run, of_mean.freedom};
  };
  if (base.size() == 1 && next.size() > 1) borrow(of_base, of_next, next.size());
  if (next.size() == 1 && base.size() > 1) borrow(of_next, of_base, base.size());

  const Variance total = of_base + of_next;
  const auto freedom = static_cast<int>(std::clamp(total.freedom + 1e-9, 1.0, kAmpleFreedom));
  const auto [entry, is_new] = quantiles_.try_emplace(freedom);
  if (is_new) entry->second = student_quantile(tails_, freedom);
  const double margin = entry->second * std::sqrt(total.value);
  result.interval = {bounded_exp(difference - margin), bounded_exp(difference + margin)};
  return result;
}

}  // namespace headroom
