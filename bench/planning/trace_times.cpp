#include "bench/planning/trace_times.hpp"

#include <algorithm>

#include "analysis/collect.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/statistics/weighted_quantile.hpp"
#include "bench/planning/step_tally.hpp"
#include "bench/planning/trace_plan.hpp"

namespace headroom {
namespace {

struct SampledStep {
  const Timing* timing;
  double weight;
};

double quantile_of(const std::vector<SampledStep>& sample, double fraction, auto figure) {
  const auto weighted = [&](const SampledStep& step) {
    return Weighted{std::invoke(figure, *step.timing), step.weight};
  };
  return weighted_quantile(collect(sample, weighted), fraction);
}

/// The trace's nth sample is the median over the steps' nth samples. Its samples therefore vary as a repeated
/// measurement does, and not as the steps do, which is the noise that `compare` has to know.
void add_token_times(const std::vector<SampledStep>& sample, Row& row) {
  Timing& median = row.timing.emplace();
  median.seconds = quantile_of(sample, 0.5, &Timing::seconds);
  median.cpu_seconds = quantile_of(sample, 0.5, &Timing::cpu_seconds);
  std::size_t samples = sample.front().timing->samples.size();
  for (const SampledStep& step : sample) {
    samples = std::min(samples, step.timing->samples.size());
    median.retaken_samples += step.timing->retaken_samples;
    for (const std::string& reason : step.timing->throttle_reasons) add_once(median.throttle_reasons, reason);
  }
  for (std::size_t n = 0; n < samples; ++n)
    median.samples.push_back(
        quantile_of(sample, 0.5, [n](const Timing& timing) { return timing.samples[n]; }));
  metric("token_median_us").set(row, median.seconds * 1e6);
  metric("token_p99_us").set(row, quantile_of(sample, 0.99, &Timing::seconds) * 1e6);
}

}  // namespace

Row measured_trace(const Case& c, const GpuLimits& gpu, Replay replay, std::span<const Row> measured) {
  StepTally tally(c);
  std::vector<SampledStep> sample;
  bool all_timed = true;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    ReplayedStep& step = replay.steps.at(i);
    step = {.number = step.number, .roles = step.roles, .requests = step.requests, .weight = step.weight};
    take_figures(measured[i], step);
    tally.add(step.number, measured[i]);
    // What failed is the measurement's to say.
    std::erase_if(step.roles, [](StepRole role) {
      return role == StepRole::first_failure || role == StepRole::first_skip;
    });
    if (tally.first_failure() == step.number) step.roles.insert(step.roles.begin(), StepRole::first_failure);
    if (tally.first_skip() == step.number) step.roles.insert(step.roles.begin(), StepRole::first_skip);
    all_timed &= measured[i].timing.has_value();
    if (step.is(StepRole::sample) && measured[i].timing)
      sample.push_back({&*measured[i].timing, step.weight});
  }
  Row row = tally.row();
  if (auto note = note_on_all_layers(c, *replay.plans, gpu)) row.notes.push_back(std::move(*note));
  if (c.backend != kBuiltInBackend) replay.plans.reset();
  row.replay = std::move(replay);
  if (row.status == Status::ok && all_timed) add_token_times(sample, row);
  return row;
}

}  // namespace headroom
