#pragma once

// What a row says about a request trace that was replayed step by step. docs/serving.md describes it.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

enum class Status;

/// Why a row lists a step.
enum class StepRole {
  first_failure,
  first_skip,
  most_workspace,
  fullest_shared,
  largest_grid,
  most_work,
  sample
};
inline constexpr std::array<std::string_view, 7> kStepRoleNames{
    "first_failure", "first_skip", "most_workspace", "fullest_shared", "largest_grid", "most_work", "sample"};
inline std::string_view to_string(StepRole role) { return kStepRoleNames.at(static_cast<std::size_t>(role)); }

struct ReplayedStep {
  int64_t number = 0;  ///< Counted from 1.
  std::vector<StepRole> roles;
  std::string requests;  ///< As `--requests` takes them.
  double weight = 0;     ///< The fraction of the output tokens that a sampled step stands for.
  Status status{};
  std::optional<double> seconds;
  std::optional<int64_t> workspace_bytes;
  std::optional<int64_t> shared_bytes;  ///< Of the launch that is nearest to its limit,
  std::optional<int64_t> shared_limit_bytes;
  std::optional<int64_t> grid_blocks;  ///< and of the largest launch.

  [[nodiscard]] bool is(StepRole role) const { return std::ranges::count(roles, role) > 0; }
};

/// The highest of a figure in each stretch of steps. It is empty where no step has the figure.
using StepPeaks = std::vector<std::optional<int64_t>>;

/// What the plans of all the steps came to.
struct ReplayPlans {
  int64_t failed_steps = 0;
  int64_t skipped_steps = 0;
  int64_t steps_per_point = 1;
  StepPeaks cache_bytes;
  StepPeaks workspace_bytes;
  StepPeaks shared_bytes;
  StepPeaks grid_blocks;
};

struct Replay {
  int64_t request_count = 0;
  int64_t step_count = 0;
  std::vector<ReplayedStep> steps;   ///< In the trace's order.
  std::optional<ReplayPlans> plans;  ///< Only the built-in backend has them.
};

}  // namespace headroom
