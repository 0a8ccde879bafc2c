#include "analysis/compare/drift.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/statistics/distributions.hpp"

namespace headroom {
namespace {

/// However alike the cases look, each one's own variance still counts. One stray run then widens its case's
/// interval by more than it moves the ratio, and cannot raise an alarm.
constexpr double kMostPriorFreedom = 16;
constexpr double kLeastPriorFreedom = 1;

/// A ratio within this many standard deviations of 1 counts towards the drift.
constexpr double kWindowInDeviations = 2.5;
/// What one such ratio is worth in degrees of freedom, given that the window itself is estimated.
constexpr double kWindowEfficiency = 0.5;
/// Real cases do not all drift alike, so no number of them makes the drift of any one certain.
constexpr double kMostWindowFreedom = 24;

/// Keeps logarithms and quotients finite where runs are identical and no drift is assumed.
constexpr double kTinyVariance = 1e-12;

struct LoneRatio {
  double log_ratio = 0;
  double sampling_variance = 0;
};

struct WindowFit {
  double squared_drift = 0;
  std::size_t ratios = 0;
};

/// The drift that best explains the ratios inside the window of `squared_drift`.
WindowFit fit_window(std::span<const LoneRatio> ratios, double squared_drift) {
  const double truncation = truncated_normal_variance(kWindowInDeviations);
  double sum = 0;
  double weights = 0;
  std::size_t inside = 0;
  for (const auto& [log_ratio, sampling_variance] : ratios) {
    const double variance = 2 * squared_drift + sampling_variance;
    if (std::abs(log_ratio) > kWindowInDeviations * std::sqrt(variance)) continue;
    const double weight = 1 / (variance * variance);
    sum += weight * (log_ratio * log_ratio / truncation - sampling_variance) / 2;
    weights += weight;
    ++inside;
  }
  return {inside > 0 ? sum / weights : 0, inside};
}

}  // namespace

// The logarithms of the cases' variances spread partly by chance, by an amount that their degrees of freedom
// fix. Whatever spread is left is real difference between the cases.
Variance typical_scatter(std::span<const PairedRuns> cases, double least_drift) {
  // Differences far below the assumed drift are of no consequence, and must not make the cases look unalike.
  const double negligible = std::max(least_drift * least_drift / 100, kTinyVariance);
  double sum = 0;
  double squares = 0;
  double chance = 0;
  double freedom = 0;
  double count = 0;
  for (const PairedRuns& runs : cases) {
    const Variance own = runs.scatter();
    if (own.freedom == 0) continue;
    const double log_variance = std::log(std::max(own.value, negligible)) - log_variance_bias(own.freedom);
    sum += log_variance;
    squares += log_variance * log_variance;
    chance += log_variance_noise(own.freedom);
    freedom += own.freedom;
    ++count;
  }
  if (count < 2) return {0, 0};
  const double real_spread = (squares - sum * sum / count) / (count - 1) - chance / count;
  const double of_the_others = freedom * (count - 1) / count;
  const double prior_freedom = freedom_for_noise(real_spread, kLeastPriorFreedom, kMostPriorFreedom);
  return {std::exp(sum / count + log_variance_bias(prior_freedom)), std::min(prior_freedom, of_the_others)};
}

Variance moderated(Variance own, Variance typical) {
  const double freedom = own.freedom + typical.freedom;
  return {(own.value * own.freedom + typical.value * typical.freedom) / freedom, freedom};
}

// Starting from the assumed drift, the window widens for as long as the ratios in it are spread more evenly
// than its own drift would spread them.
std::optional<Variance> drift_in_ratios(std::span<const PairedRuns> cases, double least_drift) {
  constexpr double kLeastGrowth = 1.001;
  std::vector<LoneRatio> ratios;
  for (const PairedRuns& runs : cases) {
    if (runs.scatter().freedom == 0)
      ratios.push_back({runs.log_ratio(), runs.sampling_error().value_or(Variance{}).value});
  }
  const double assumed = std::max(least_drift * least_drift, kTinyVariance);
  double squared_drift = assumed;
  WindowFit fit = fit_window(ratios, squared_drift);
  while (fit.squared_drift > kLeastGrowth * squared_drift) {
    squared_drift = fit.squared_drift;
    fit = fit_window(ratios, squared_drift);
  }
  if (fit.ratios < kFewestCasesToPool) return std::nullopt;
  // The estimate replaces the assumption only if it is two of its own standard errors above it.
  const double freedom = kWindowEfficiency * static_cast<double>(fit.ratios);
  if (std::sqrt(squared_drift / assumed) < 1 + 2 / std::sqrt(2 * freedom)) return std::nullopt;
  return Variance{squared_drift, std::min(freedom, kMostWindowFreedom)};
}

}  // namespace headroom
