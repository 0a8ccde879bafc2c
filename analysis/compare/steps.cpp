#include "analysis/compare/steps.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

// How much each part of a step is assumed to move between two recordings of one program, as a relative
// standard deviation. The kernels' part has only the usual drift.
constexpr double kHostNoise = 0.15;
constexpr double kStallNoise = 0.5;

/// The operating system may hold up any step for this long.
constexpr double kHiccupSeconds = 0.005;
/// A step that stalls once by less than this may be a cold cache or a busy host.
constexpr double kLongStallSeconds = 0.25;

using Figure = std::optional<double> (*)(const StepTimes&);

std::optional<double> median_step(const StepTimes& steps) { return steps.median; }
std::optional<double> mean_step(const StepTimes& steps) { return steps.mean; }
std::optional<double> worst_step(const StepTimes& steps) { return steps.worst; }

/// One stall, such as a first step that compiles, can multiply the mean of a short run. It is judged apart.
std::optional<double> mean_without_worst(const StepTimes& steps) {
  if (!steps.mean || !steps.worst || steps.count < 2) return steps.mean;
  const double rest = (*steps.mean * steps.count - *steps.worst) / (steps.count - 1);
  return rest > 0 ? rest : steps.median;
}

/// What two hiccups add to the mean.
double least_mean_change(const StepTimes& steps) { return 2 * kHiccupSeconds / std::max(steps.count, 1.0); }

/// In a hundred steps or fewer, the 99th percentile is only the worst step.
std::optional<double> tail_step(const StepTimes& steps) {
  return steps.count > 100 ? steps.p99 : std::nullopt;
}

/// A figure in each recording, with the noise of its parts. Empty if any recording lacks it.
std::vector<RunTime> runs_of(std::span<const StepTimes> recordings, Figure figure) {
  std::vector<RunTime> runs;
  for (const StepTimes& steps : recordings) {
    const std::optional<double> seconds = figure(steps);
    if (!seconds) return {};
    const double on_host = std::max(std::min(*seconds, steps.median) - steps.on_gpu, 0.0);
    const double stalled = std::max(*seconds - steps.median, 0.0);
    const double deviation = std::hypot(kHostNoise * on_host, kStallNoise * stalled) / *seconds;
    runs.push_back({std::log(*seconds), Variance{deviation * deviation}});
  }
  return runs;
}

/// The usual test of a time.
std::optional<Change> change_in_figure(const std::vector<RunTime>& before, const std::vector<RunTime>& after,
                                       const TimeRules& rules, double least_seconds) {
  if (before.empty() || after.empty()) return std::nullopt;
  const PairedRuns runs{before, after};
  const TimeRatio time = estimate_ratios({&runs, 1}, rules).cases.front();
  if (!time.exceeds(rules.threshold) || std::abs(mean_seconds(after) - mean_seconds(before)) < least_seconds)
    return std::nullopt;
  return time.may_be_noise() ? Change::unsure : time.ratio > 1 ? Change::slower : Change::faster;
}

/// The worst step is one sample of a long tail. It counts when it is far worse, or worse in every recording.
std::optional<Change> change_in_worst(const std::vector<RunTime>& before, const std::vector<RunTime>& after) {
  if (before.empty() || after.empty()) return std::nullopt;
  const double known = std::exp(std::ranges::max(before, {}, &RunTime::log_seconds).log_seconds);
  const double recurring = std::exp(std::ranges::min(after, {}, &RunTime::log_seconds).log_seconds);
  if (recurring < 2 * known + kHiccupSeconds) return std::nullopt;
  const bool is_clear = recurring > 10 * known && (after.size() > 1 || recurring > known + kLongStallSeconds);
  return is_clear ? Change::slower : Change::unsure;
}

/// The verdict on one figure, and the figure that describes it.
struct JudgedFigure {
  std::optional<Change> change;
  std::string_view name;
  Figure shown;
};

}  // namespace

std::optional<StepTimes> step_times_of(const Row& row) {
  const auto positive = [&](const Metric& figure) -> std::optional<double> {
    const double value = figure.in(row).value_or(0) * figure.seconds_per_unit().value_or(1);
    return std::isfinite(value) && value > 0 ? std::optional(value) : std::nullopt;
  };
  const std::optional<double> median = positive(metric("tpot_ms"));
  if (!median) return std::nullopt;
  // A step runs from the end of one visit to the end of the next.
  return StepTimes{.median = *median,
                   .on_gpu = row.timing ? row.timing->seconds : 0,
                   .count = positive(metric("visits")).value_or(1) - 1,
                   .mean = positive(metric("tpot_mean_ms")),
                   .p99 = positive(metric("tpot_p99_ms")),
                   .worst = positive(metric("tpot_max_ms"))};
}

bool stalls_often(const StepTimes& steps) {
  const double stalled = mean_without_worst(steps).value_or(0) - steps.median;
  return stalled > steps.median && stalled * steps.count > 2 * kHiccupSeconds;
}

std::vector<StepFigure> step_figures(const StepTimes& steps) {
  std::vector<StepFigure> figures{{metric("tpot_ms"), steps.median}};
  if (const auto mean = mean_without_worst(steps))
    figures.push_back({metric("tpot_mean_ms"), *mean, least_mean_change(steps)});
  if (const auto tail = tail_step(steps)) figures.push_back({metric("tpot_p99_ms"), *tail, kHiccupSeconds});
  return figures;
}

void judge_steps(std::span<const StepTimes> base, std::span<const StepTimes> next, const TimeRules& rules,
                 Changes& changes) {
  if (base.empty() || next.empty()) return;
  const auto change_in = [&](Figure figure, double least_seconds) {
    return change_in_figure(runs_of(base, figure), runs_of(next, figure), rules, least_seconds);
  };
  const std::array<JudgedFigure, 4> figures{
      {{change_in(median_step, 0), "median step", median_step},
       {change_in(mean_without_worst, least_mean_change(next.front())), "mean step", mean_step},
       {change_in(tail_step, kHiccupSeconds), "99th percentile", tail_step},
       {change_in_worst(runs_of(base, worst_step), runs_of(next, worst_step)), "worst step", worst_step}}};
  // Once one figure is clearly slower, those in doubt only add to its description.
  const bool any_slower =
      std::ranges::count(figures, std::optional(Change::slower), &JudgedFigure::change) > 0;
  for (const auto& [found, name, shown] : figures) {
    if (!found) continue;
    const Change change = any_slower && found == Change::unsure ? Change::slower : *found;
    const double before = mean_seconds(runs_of(base, shown));
    const double after = mean_seconds(runs_of(next, shown));
    changes.emplace(change, fmt::format("{} {} -> {}, {}", name, readable_seconds(before),
                                        readable_seconds(after), readable_ratio(after / before)));
  }
}

}  // namespace headroom
