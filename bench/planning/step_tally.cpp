#include "bench/planning/step_tally.hpp"

#include <algorithm>
#include <tuple>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

void take_figures(const Row& row, ReplayedStep& step) {
  step.status = row.status;
  step.workspace_bytes = row.workspace_peak_bytes;
  if (row.timing) step.seconds = row.timing->seconds;
  const LaunchRecord* fullest = fullest_shared_launch(row);
  if (fullest == nullptr) return;
  step.shared_bytes = fullest->shape.shared_bytes();
  step.shared_limit_bytes = fullest->diagnosis.shared_limit_bytes;
  for (const LaunchRecord& launch : *row.launches)
    step.grid_blocks = std::max(step.grid_blocks.value_or(0), launch.shape.grid.volume());
}

StepTally::StepTally(const Case& trace)
    : row_{.name = name_of(trace), .params = params_of(trace), .notes = trace.trace->notes} {}

void StepTally::add(int64_t number, const Row& step) {
  const bool is_first_failure = is_failure(step.status) && first_failure_ == 0;
  const bool is_first_skip = step.status == Status::skipped && first_skip_ == 0;
  if (is_first_failure) first_failure_ = number;
  if (is_first_skip) first_skip_ = number;
  if (is_first_failure || (is_first_skip && first_failure_ == 0)) {
    row_.status = step.status;
    row_.message = fmt::format("step {}: {}", with_commas(number), step.message);
    row_.inputs_too_large = step.inputs_too_large;
  }
  if (step.workspace_peak_bytes > row_.workspace_peak_bytes) {
    row_.workspace_peak_bytes = step.workspace_peak_bytes;
    row_.workspace = step.workspace;
  }
  row_.fallbacks = std::max(row_.fallbacks, step.fallbacks);
  for (const auto& [name, bytes] : step.other_memory_bytes)
    row_.other_memory_bytes[name] = std::max(row_.other_memory_bytes[name], bytes);
  for (const std::string& note : step.notes) add_once(row_.notes, note);
  if (step.accuracy && (!row_.accuracy || step.accuracy->error > row_.accuracy->error))
    row_.accuracy = step.accuracy;
  if (!step.launches) return;
  for (const LaunchRecord& launch : *step.launches) add_launch(launch);
}

/// Keeps one launch of each kernel: one that failed, or else the one that asked for the most.
void StepTally::add_launch(const LaunchRecord& launch) {
  const auto demand = [](const LaunchRecord& of) {
    return std::tuple(of.failed(), of.shape.shared_bytes(), of.shape.grid.volume());
  };
  std::vector<LaunchRecord>& kept = row_.launches ? *row_.launches : row_.launches.emplace();
  const auto same = std::ranges::find(kept, launch.kernel, &LaunchRecord::kernel);
  if (same == kept.end()) {
    kept.push_back(launch);
  } else if (demand(launch) > demand(*same)) {
    *same = launch;
  }
}

}  // namespace headroom
