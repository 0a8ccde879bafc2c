#include "bench/planning/trace_plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bench/cases/request_notation.hpp"
#include "bench/planning/planned_row.hpp"
#include "bench/planning/step_sample.hpp"
#include "bench/planning/step_tally.hpp"
#include "bench/planning/workload.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kMostTimelinePoints = 256;

/// The first step at which a figure is at its highest.
struct Peak {
  double value = 0;
  int64_t number = 0;

  void add(int64_t step, double figure) {
    if (figure > value) *this = {figure, step};
  }
};

/// Goes through the steps once, and keeps what is needed to choose among them.
class TraceSurvey {
 public:
  TraceSurvey(const Case& c, const GpuLimits& gpu, const Defects& defects)
      : trace_(c), gpu_(gpu), defects_(defects), step_(step_of(c, {})), tally_(c) {
    step_.backend = kBuiltInBackend;
    for (StepScheduler steps = steps_of(c); steps.advance();) ++step_count_;
    plans_.steps_per_point = ceil_div(step_count_, kMostTimelinePoints);
    for (auto* line :
         {&plans_.cache_bytes, &plans_.workspace_bytes, &plans_.shared_bytes, &plans_.grid_blocks})
      line->resize(ceil_div(step_count_, plans_.steps_per_point));
    for (StepScheduler steps = steps_of(c); steps.advance();) add(steps);
  }

  Row row(bool with_sample) {
    std::map<int64_t, ReplayedStep> chosen;
    const auto choose = [&](int64_t number, StepRole role) {
      if (number > 0) chosen[number].roles.push_back(role);
    };
    choose(tally_.first_failure(), StepRole::first_failure);
    choose(tally_.first_skip(), StepRole::first_skip);
    for (const auto& [role, peak] : peaks_) choose(peak.number, role);
    if (with_sample) {
      for (const auto& [number, weight] : sample_steps(std::move(costs_))) {
        choose(number, StepRole::sample);
        chosen[number].weight = weight;
      }
    }
    Row row = tally_.row();
    row.replay = {std::ssize(trace_.trace->requests), step_count_, described(chosen), plans_};
    if (auto note = note_on_all_layers(trace_, plans_, gpu_)) row.notes.push_back(std::move(*note));
    return row;
  }

 private:
  Row plan(const StepScheduler& steps) {
    step_.problem.requests = steps.batch();
    return planned_outcome(step_, gpu_, defects_);
  }

  void add(const StepScheduler& steps) {
    const int64_t number = steps.number();
    const Row row = plan(steps);
    tally_.add(number, row);
    plans_.failed_steps += is_failure(row.status) ? 1 : 0;
    plans_.skipped_steps += row.status == Status::skipped ? 1 : 0;
    const Workload workload = workload_of(step_);
    const Problem& problem = workload.groups.front().problem;
    costs_.push_back({number, work_of(problem), steps.output_tokens()});

    ReplayedStep step;
    take_figures(row, step);
    const auto real = [](std::optional<int64_t> figure) { return static_cast<double>(figure.value_or(0)); };
    peaks_[StepRole::most_workspace].add(number, real(step.workspace_bytes));
    peaks_[StepRole::fullest_shared].add(
        number, real(step.shared_bytes) / std::max(real(step.shared_limit_bytes), 1.0));
    peaks_[StepRole::largest_grid].add(number, real(step.grid_blocks));
    peaks_[StepRole::most_work].add(number, costs_.back().work);

    const auto raise = [&](StepPeaks& line, std::optional<int64_t> figure) {
      std::optional<int64_t>& point = line[(number - 1) / plans_.steps_per_point];
      point = std::max(point, figure);
    };
    raise(plans_.cache_bytes, cache_bytes(problem));
    raise(plans_.workspace_bytes, step.workspace_bytes);
    raise(plans_.shared_bytes, most_shared_bytes(row));
    raise(plans_.grid_blocks, step.grid_blocks);
  }

  /// No batch was kept, so the scheduler runs again to the chosen ones.
  std::vector<ReplayedStep> described(const std::map<int64_t, ReplayedStep>& chosen) {
    std::vector<ReplayedStep> listed;
    StepScheduler steps = steps_of(trace_);
    for (const auto& [number, choice] : chosen) {
      while (steps.number() < number) steps.advance();
      ReplayedStep& step = listed.emplace_back(choice);
      step.number = number;
      step.requests = requests_text(steps.batch());
      take_figures(plan(steps), step);
    }
    return listed;
  }

  const Case& trace_;
  const GpuLimits& gpu_;
  const Defects& defects_;
  Case step_;
  StepTally tally_;
  int64_t step_count_ = 0;
  ReplayPlans plans_;
  std::vector<StepCost> costs_;
  std::map<StepRole, Peak> peaks_;
};

}  // namespace

std::optional<std::string> note_on_all_layers(const Case& c, const ReplayPlans& plans, const GpuLimits& gpu) {
  const LayerGroup& group = chosen_layers(c);
  const int64_t layers = group.count - group.borrowers;
  const int64_t peak = std::ranges::max(plans.cache_bytes).value_or(0);
  if (layers < 2 || c.model.name.empty() || peak <= gpu.memory_bytes / layers) return std::nullopt;
  return fmt::format(
      "a server could not hold the fullest step: its caches take {} in each of {} layers, and the GPU has {}",
      readable_bytes(peak), layers, readable_bytes(gpu.memory_bytes));
}

Row plan_trace(const Case& c, const GpuLimits& gpu, const Defects& defects, bool with_sample) {
  return TraceSurvey(c, gpu, defects).row(with_sample);
}

}  // namespace headroom
