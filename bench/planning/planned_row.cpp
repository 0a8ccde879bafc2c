#include "bench/planning/planned_row.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "bench/planning/call_plan.hpp"
#include "bench/planning/workload.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

Row skipped(Row row, std::string reason) {
  return {.name = std::move(row.name),
          .params = std::move(row.params),
          .status = Status::skipped,
          .message = std::move(reason)};
}

/// A run stops at its first failure, and so does its plan.
void fail(Row& row, Status status, std::optional<std::string> reason) {
  if (row.status != Status::ok || !reason) return;
  row.status = status;
  row.message = std::move(*reason);
}

void add_launch(Row& row, const Step& step, int64_t count, const GpuLimits& gpu) {
  fail(row, Status::launch_failed, missing_kernel(step));
  if (step.library || row.status != Status::ok) return;
  std::vector<LaunchRecord>& launches = *row.launches;
  const auto same = std::find_if(launches.begin(), launches.end(), [&](const LaunchRecord& launch) {
    return launch.kernel == step.kernel && launch.shape == step.shape;
  });
  if (same != launches.end()) {
    same->count += count;
    return;
  }
  launches.push_back({.kernel = step.kernel,
                      .count = count,
                      .shape = step.shape,
                      .diagnosis = diagnose(step.kernel, step.shape, gpu)});
  if (launches.back().failed()) fail(row, Status::launch_failed, launches.back().diagnosis.reason);
}

void add_workspace(Row& row, const Layers& layers, const CallPlan& call) {
  for (const Region& region : call.provided.regions())
    row.workspace.push_back({layers.prefix + region.name, region.bytes});
  row.workspace_peak_bytes = checked_sum({row.workspace_peak_bytes.value_or(0), call.provided.total_bytes()});
  row.fallbacks = row.fallbacks.value_or(0) + (call.plan().fallback ? layers.count : 0);
  if (call.plan().fallback) row.notes.push_back(*call.plan().fallback);
}

/// Sets `calls_library` if some launches are left out of the row.
Row plan_case(const Case& c, const GpuLimits& gpu, const Defects& defects, bool& calls_library) {
  Row row{.name = name_of(c), .params = params_of(c)};
  if (c.backend != kBuiltInBackend)
    return skipped(std::move(row), "only the built-in backend has plans; measure this one with run");
  const Workload workload = workload_of(c);
  if (auto reason = workload.too_large_for(gpu.memory_bytes)) return skipped(std::move(row), *reason);
  row.other_memory_bytes = workload.tensor_bytes();

  std::vector<CallPlan> calls;
  for (const Layers& layers : workload.groups) {
    Planned<CallPlan> planned = plan_call(c.op, layers.problem, gpu, defects);
    if (const auto* refusal = std::get_if<Refusal>(&planned)) return skipped(std::move(row), refusal->reason);
    add_workspace(row, layers, calls.emplace_back(std::get<CallPlan>(std::move(planned))));
  }
  const int64_t free_bytes = gpu.memory_bytes - workload.total_tensor_bytes();
  if (row.workspace_peak_bytes > free_bytes) {
    fail(row, Status::out_of_memory,
         fmt::format("the workspace takes {}; the inputs leave {}", readable_bytes(*row.workspace_peak_bytes),
                     readable_bytes(free_bytes)));
  }

  row.launches.emplace();
  for (std::size_t group = 0; group < calls.size(); ++group) {
    const Layers& layers = workload.groups[group];
    const Plan& plan = calls[group].plan();
    if (layers.appends) {
      add_launch(row, plan_advance(layers.problem), 1, gpu);
      add_launch(row, plan_append(layers.problem), layers.count, gpu);
    }
    fail(row, Status::workspace_too_small, calls[group].provided.shortfall(plan.workspace));
    for (const Step& step : plan.steps) {
      add_launch(row, step, layers.count, gpu);
      calls_library |= step.library;
    }
  }
  return row;
}

/// A launch of `these` that `those` lack, in words.
template <typename Ignore>
std::optional<std::string> unmatched(const std::vector<LaunchRecord>& these,
                                     const std::vector<LaunchRecord>& those, Ignore ignore) {
  for (const LaunchRecord& launch : these) {
    const auto same = [&](const LaunchRecord& other) {
      return other.kernel == launch.kernel && other.shape == launch.shape && other.count == launch.count;
    };
    if (ignore(launch) || std::any_of(those.begin(), those.end(), same)) continue;
    const LaunchShape& shape = launch.shape;
    return fmt::format("{} x {} with grid {}x{}x{}, {} threads and {} + {} B of shared memory", launch.count,
                       launch.kernel, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.volume(),
                       shape.static_shared_bytes, shape.dynamic_shared_bytes);
  }
  return std::nullopt;
}

}  // namespace

Row planned_row(const Case& c, const GpuLimits& gpu, const Defects& defects) {
  bool calls_library = false;
  return plan_case(c, gpu, defects, calls_library);
}

std::optional<std::string> plan_mismatch(const Case& c, const GpuLimits& gpu, const Defects& defects,
                                         const Row& measured) {
  bool calls_library = false;
  const Row planned = plan_case(c, gpu, defects, calls_library);
  if (planned.status != Status::ok)
    return fmt::format("it ran, but its plan is {}: {}", to_string(planned.status), planned.message);
  if (measured.workspace_peak_bytes && measured.workspace_peak_bytes != planned.workspace_peak_bytes) {
    return fmt::format("the plan has {} B of workspace, and CUPTI saw {} B",
                       with_commas(*planned.workspace_peak_bytes),
                       with_commas(*measured.workspace_peak_bytes));
  }
  if (!measured.launches) return std::nullopt;
  const auto unseen =
      unmatched(*planned.launches, *measured.launches, [](const LaunchRecord&) { return false; });
  const auto unplanned = unmatched(*measured.launches, *planned.launches, [&](const LaunchRecord& launch) {
    return calls_library && missing_kernel({.kernel = launch.kernel});
  });
  if (!unseen && !unplanned) return std::nullopt;
  return fmt::format("the plan has {}, and CUPTI saw {}", unseen.value_or("no such launch"),
                     unplanned.value_or("no such launch"));
}

}  // namespace headroom
