// The caveats about times.

#include <algorithm>

#include <fmt/core.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

constexpr double kLeastRatioAcrossMethods = 0.9;

std::string allowance_for_drift(const TimeOverview& times, double assumed) {
  if (times.drift_in_ratios)
    return fmt::format("the {:.2f}% drift between processes that the ratios show",
                       100 * *times.drift_in_ratios);
  std::string text = fmt::format("{:g}% drift between processes", 100 * assumed);
  if (!times.drift_between_runs) return text;
  return fmt::format("at least {} (these runs show {:.2f}%)", text, 100 * *times.drift_between_runs);
}

void object_to_slower_median(Comparison& comparison, double threshold) {
  const std::optional<TimeRatio>& median = comparison.times.median;
  if (!median || !median->is_slower(threshold) || !has_doubtful_slowdown(comparison, threshold)) return;
  comparison.objections.push_back(fmt::format(
      "Most cases are slower, even those that are unsure alone: the median case changed by {} ({} to {}).",
      readable_ratio(median->ratio), readable_ratio(median->interval->low),
      readable_ratio(median->interval->high)));
}

/// A recording by version 0.1 has no mean or tail of its steps, and adds up the times of kernels that
/// overlap.
void add_old_recording_caveats(Comparison& comparison) {
  const auto lacks_mean = [](const StepTimes& steps) { return !steps.mean; };
  std::size_t without_tail = 0;
  std::size_t stalling = 0;
  std::size_t faster = 0;
  for (const CaseComparison& pair : comparison.cases) {
    if (!pair.both_ok()) continue;
    if (std::ranges::any_of(pair.base->steps, lacks_mean) &&
        !std::ranges::all_of(pair.next->steps, lacks_mean))
      ++(std::ranges::any_of(pair.next->steps, stalls_often) ? stalling : without_tail);
    const Context& before = comparison.base->file_of(*pair.base).context;
    const Context& after = comparison.next->file_of(*pair.next).context;
    if (before.mode == Mode::recorded && after.mode == Mode::recorded &&
        before.timing_method != after.timing_method && pair.time &&
        pair.time->ratio < kLeastRatioAcrossMethods)
      ++faster;
  }
  add_for_cases(comparison.notes, without_tail,
                "The base has only the median step of {}, so the mean and the tail were not compared.");
  add_for_cases(comparison.objections, stalling,
                "The steps of {} stall, and the base has only their median. Record the base again.");
  add_for_cases(comparison.objections, faster,
                "The two sides were timed by different methods, which may be why {} took less GPU time, "
                "and may hide a slowdown. Record the base again.");
}

}  // namespace

bool has_doubtful_slowdown(const Comparison& comparison, double threshold) {
  return std::ranges::any_of(comparison.cases, [&](const CaseComparison& pair) {
    return pair.time && pair.time->ratio > 1 && pair.time->exceeds(threshold) && pair.time->may_be_noise();
  });
}

void add_time_caveats(Comparison& comparison, const CompareOptions& options) {
  std::size_t with_interval = 0;
  std::size_t single_sample = 0;
  std::size_t too_noisy = 0;
  std::size_t half_timed = 0;
  for (const CaseComparison& pair : comparison.cases) {
    if (!pair.time) {
      half_timed += pair.both_ok() && pair.base->runs.empty() != pair.next->runs.empty() ? 1 : 0;
    } else if (const auto& interval = pair.time->interval) {
      ++with_interval;
      too_noisy +=
          pair.findings.empty() && interval->high / pair.time->ratio > 1 + options.time.threshold ? 1 : 0;
    } else {
      ++single_sample;
    }
  }
  std::vector<std::string>& notes = comparison.notes;
  const double percent = 100 * options.time.threshold;
  if (with_interval > 0) {
    notes.push_back(fmt::format(
        "Times were compared at a threshold of {:g}%, with {:g}% confidence over {}, allowing for {}.",
        percent, 100 * kConfidence, counted(with_interval + single_sample, "case"),
        allowance_for_drift(comparison.times, options.time.drift)));
  }
  if (comparison.times.too_spread_for_drift) {
    notes.emplace_back(
        "The ratios are too widely spread or too one-sided to be drift, so they were taken as real changes. "
        "If this machine is that noisy, use three runs a side.");
  }
  if (single_sample > 0) {
    notes.push_back(fmt::format("With one sample a side, the threshold of {:g}% alone decided {}.", percent,
                                counted(single_sample, "case")));
  }
  if (too_noisy > 0) {
    notes.push_back(fmt::format("Noise could hide a change of {:g}% in {}; more runs a side would show one.",
                                percent, counted(too_noisy, "unchanged case")));
  }
  add_for_cases(notes, half_timed, "Only one side has a time for {}.");
  object_to_slower_median(comparison, options.time.threshold);
  add_old_recording_caveats(comparison);
}

}  // namespace headroom
