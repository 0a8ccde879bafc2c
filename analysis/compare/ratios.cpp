#include "analysis/compare/ratios.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "analysis/collect.hpp"
#include "analysis/statistics/distributions.hpp"
#include "analysis/statistics/median.hpp"

namespace headroom {
namespace {

/// The median case is one more chance of a false alarm, so its interval is wider than 95%.
constexpr double kMedianTails = 0.01;
constexpr std::size_t kFewestRunsWithStray = 3;

/// Bounded, so that absurd times still give numbers that JSON can hold.
double bounded_exp(double exponent) { return std::exp(std::clamp(exponent, -100.0, 100.0)); }

/// Makes intervals that each miss their true ratio with probability `tails`.
class IntervalMaker {
 public:
  IntervalMaker(double tails, Variance squared_drift, Variance typical_scatter)
      : tails_(tails), squared_drift_(squared_drift), typical_scatter_(typical_scatter) {}

  TimeRatio operator()(const PairedRuns& runs) {
    const double factor = runs.variance_factor();
    const Variance expected = runs.sampling_error().value_or(Variance{}) +
                              Variance{factor * squared_drift_.value, squared_drift_.freedom};
    double margin = margin_of(expected);
    // A few runs may agree by luck, so they can widen the interval but never narrow it.
    if (const Variance own = runs.scatter(); own.freedom > 0) {
      const Variance per_run = moderated(own, typical_scatter_);
      if (factor * per_run.value > expected.value)
        margin = std::max(margin, margin_of({factor * per_run.value, per_run.freedom}));
    }
    const double centre = runs.log_ratio();
    return {bounded_exp(centre), Interval{bounded_exp(centre - margin), bounded_exp(centre + margin)}};
  }

 private:
  double margin_of(Variance variance) {
    const auto freedom = static_cast<int>(std::clamp(variance.freedom + 1e-9, 1.0, kAmpleFreedom));
    const auto [entry, is_new] = quantiles_.try_emplace(freedom);
    if (is_new) entry->second = student_quantile(tails_, freedom);
    return entry->second * std::sqrt(variance.value);
  }

  double tails_;
  Variance squared_drift_;
  Variance typical_scatter_;
  std::map<int, double> quantiles_;  ///< By degrees of freedom.
};

/// How far each run of one side is from that side's mean, in the median case. The offsets add up to zero.
std::vector<RunTime> run_offsets(std::span<const PairedRuns> cases,
                                 std::span<const RunTime> PairedRuns::*side) {
  std::size_t most_runs = 0;
  for (const PairedRuns& runs : cases) most_runs = std::max(most_runs, (runs.*side).size());
  std::vector<RunTime> offsets(most_runs);
  for (std::size_t run = 0; run < most_runs; ++run) {
    std::vector<double> of_cases;
    for (const PairedRuns& runs : cases) {
      if ((runs.*side).size() == most_runs)
        of_cases.push_back((runs.*side)[run].log_seconds - mean_log_seconds(runs.*side));
    }
    offsets[run].log_seconds = median(std::move(of_cases));
  }
  const double centre = mean_log_seconds(offsets);
  for (RunTime& offset : offsets) offset.log_seconds -= centre;
  return offsets;
}

/// The median case is judged as any other. Its runs differ by whatever slowed a whole process.
TimeRatio median_ratio(std::span<const PairedRuns> cases, double drift) {
  const RunTime centre = median_of(collect(cases, &PairedRuns::log_ratio));
  const std::vector<RunTime> base = run_offsets(cases, &PairedRuns::base);
  std::vector<RunTime> next = run_offsets(cases, &PairedRuns::next);
  for (RunTime& run : next) run.log_seconds += centre.log_seconds;
  const PairedRuns runs{base, next};
  const Variance per_run{centre.error->value / runs.variance_factor(), centre.error->freedom};
  return IntervalMaker(kMedianTails, Variance{drift * drift} + per_run, {0, 0})(runs);
}

std::optional<double> drift_between_runs(std::span<const PairedRuns> cases) {
  double squares = 0;
  double freedom = 0;
  for (const PairedRuns& runs : cases) {
    const Variance scatter = runs.scatter();
    squares += scatter.value * scatter.freedom;
    freedom += scatter.freedom;
  }
  return freedom > 0 ? std::optional(std::sqrt(squares / freedom)) : std::nullopt;
}

Ratios ratios_of_all_runs(std::span<const PairedRuns> cases, const TimeRules& rules) {
  Ratios ratios{.overview = {.drift_between_runs = drift_between_runs(cases)}};
  TimeOverview& overview = ratios.overview;
  if (cases.size() >= kFewestCasesToPool) overview.median = median_ratio(cases, rules.drift);

  std::optional<Variance> inferred = rules.infers_drift ? drift_in_ratios(cases, rules.drift) : std::nullopt;
  // Drift is small, and it does not slow most of the cases.
  if (inferred &&
      (std::sqrt(inferred->value) > kMostInferredDrift || overview.median->is_slower(rules.threshold))) {
    overview.too_spread_for_drift = true;
    inferred.reset();
  }
  if (inferred) overview.drift_in_ratios = std::sqrt(inferred->value);

  // Bonferroni's correction holds however the cases are correlated, as cases from one process are.
  const double tails = (1 - kConfidence) / static_cast<double>(std::max<std::size_t>(cases.size(), 1));
  const Variance assumed{rules.drift * rules.drift};
  IntervalMaker of_repeated_runs(tails, assumed, typical_scatter(cases, rules.drift));
  IntervalMaker of_single_runs(tails, inferred.value_or(assumed), {0, 0});
  for (const PairedRuns& runs : cases) {
    if (runs.scatter().freedom > 0) {
      ratios.cases.push_back(of_repeated_runs(runs));
    } else if (inferred || runs.sampling_error()) {
      ratios.cases.push_back(of_single_runs(runs));
    } else {
      ratios.cases.push_back({bounded_exp(runs.log_ratio())});
    }
  }
  return ratios;
}

/// The new side's runs without the one that is most likely a stray: the slowest, unless all but the fastest
/// take over twice as long as any of the base's.
std::vector<RunTime> without_stray(const PairedRuns& runs) {
  std::vector<RunTime> kept(runs.next.begin(), runs.next.end());
  if (kept.size() < kFewestRunsWithStray) return kept;
  const double doubled =
      std::ranges::max(runs.base, {}, &RunTime::log_seconds).log_seconds + std::numbers::ln2;
  const auto [fastest, slowest] = std::ranges::minmax_element(kept, {}, &RunTime::log_seconds);
  const auto below =
      std::ranges::count_if(kept, [&](const RunTime& run) { return run.log_seconds < doubled; });
  kept.erase(below == 1 ? fastest : slowest);
  return kept;
}

void raise_low_end(TimeRatio& whole, const TimeRatio& trimmed) {
  if (whole.may_be_noise() && trimmed.interval && trimmed.interval->low > 1 && whole.ratio > 1)
    whole.interval->low = std::min(trimmed.interval->low, whole.ratio);
}

}  // namespace

bool TimeRatio::exceeds(double threshold) const {
  constexpr double kRounding = 1e-12;  // Exactly the threshold is not over it.
  return std::abs(std::log(ratio)) > std::log1p(threshold) + kRounding;
}

// A stray run widens an interval without limit, and so would hide the slowdown that the other runs show.
Ratios estimate_ratios(std::span<const PairedRuns> cases, const TimeRules& rules) {
  Ratios ratios = ratios_of_all_runs(cases, rules);
  const std::vector<std::vector<RunTime>> kept = collect(cases, without_stray);
  std::vector<PairedRuns> trimmed_cases(cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) trimmed_cases[i] = {cases[i].base, kept[i]};
  const Ratios trimmed = ratios_of_all_runs(trimmed_cases, rules);
  for (std::size_t i = 0; i < cases.size(); ++i) raise_low_end(ratios.cases[i], trimmed.cases[i]);
  if (ratios.overview.median) raise_low_end(*ratios.overview.median, *trimmed.overview.median);
  return ratios;
}

}  // namespace headroom
