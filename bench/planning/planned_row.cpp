#include "bench/planning/planned_row.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "bench/planning/call_plan.hpp"
#include "bench/planning/own_plan.hpp"
#include "bench/planning/trace_plan.hpp"
#include "bench/planning/workload.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

Row skipped(std::string reason) { return {.status = Status::skipped, .message = std::move(reason)}; }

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

/// The calls of one group of layers in one phase.
struct Calls {
  const Layers* layers;
  bool is_prefill;
  std::string prefix;
  int64_t count;  ///< In each layer.
  CallPlan call;
  const IndexerPlan* indexer;
};

bool falls_back(const Planned<CallPlan>& planned) {
  const auto* call = std::get_if<CallPlan>(&planned);
  return call != nullptr && call->plan().fallback;
}

/// In the order in which the fixture lays out their regions.
Planned<std::vector<Calls>> plan_calls(const Workload& workload, const OwnPlan& own, const GpuLimits& gpu,
                                       const Defects& defects) {
  const auto plan_fmha = [&](const Problem& problem) { return plan_call(Op::fmha, problem, gpu, defects); };
  std::vector<Calls> calls;
  for (const bool is_prefill : {false, true}) {
    for (std::size_t group = 0; group < workload.groups.size() && (!is_prefill || workload.prefills());
         ++group) {
      const Layers& layers = workload.groups[group];
      const auto& indexer = is_prefill ? own.indexers[group].prefill : own.indexers[group].decode;
      for (const auto& [prefix, problem, count] :
           is_prefill ? prefill_calls(workload, layers, defects)
                      : std::vector<PrefillCall>{{layers.prefix, layers.problem, 1}}) {
        Planned<CallPlan> planned = is_prefill ? plan_prefill(workload, problem, plan_fmha, falls_back)
                                               : plan_call(workload.op, problem, gpu, defects);
        if (const auto* refusal = std::get_if<Refusal>(&planned)) return *refusal;
        calls.push_back({&layers, is_prefill, prefix, count, std::get<CallPlan>(std::move(planned)),
                         indexer ? &*indexer : nullptr});
      }
    }
  }
  return calls;
}

void add_workspace(Row& row, const Workload& workload, WorkspaceLayout shared,
                   const std::vector<Calls>& all_calls, const GpuLimits& gpu) {
  row.fallbacks = 0;
  for (const Calls& calls : all_calls) {
    shared.share_with(calls.call.provided, calls.prefix);
    if (!calls.call.plan().fallback) continue;
    *row.fallbacks += calls.layers->count;
    row.notes.push_back(*calls.call.plan().fallback);
  }
  for (const Region& region : shared.regions()) row.workspace.push_back({region.name, region.bytes});
  row.workspace_peak_bytes = shared.total_bytes();
  const int64_t free_bytes = gpu.memory_bytes - workload.total_tensor_bytes();
  if (shared.total_bytes() > free_bytes) {
    fail(row, Status::out_of_memory,
         fmt::format("the workspace takes {}; the inputs leave {}", readable_bytes(shared.total_bytes()),
                     readable_bytes(free_bytes)));
  }
}

void add_launches(Row& row, const Workload& workload, const Calls& calls, const GpuLimits& gpu) {
  const Layers& layers = *calls.layers;
  if (layers.appends && !calls.is_prefill) {
    add_launch(row, plan_advance(layers.problem), 1, gpu);
    if (!workload.network) add_launch(row, plan_append(layers.problem), layers.count, gpu);
  }
  if (const IndexerPlan* indexer = calls.indexer) {
    for (const Step& step : indexer->steps)
      add_launch(row, step,
                 layers.indexers * calls.count * (step.kernel == kIndexAppend ? 1 : indexer->passes()), gpu);
  }
  fail(row, Status::workspace_too_small, calls.call.provided.shortfall(calls.call.plan().workspace));
  for (const Step& step : calls.call.plan().steps) add_launch(row, step, layers.calls() * calls.count, gpu);
}

bool fits_with_its_source(const Workload& workload, const GpuLimits& gpu) {
  int64_t free_bytes = gpu.memory_bytes - workload.total_tensor_bytes();
  for (Layers layers : workload.groups) {
    if (std::exchange(layers.problem.fp8_inputs, false)) {
      free_bytes -= query_count(layers.problem, workload.phase) * layers.problem.heads.q *
                    layers.problem.key_size() * kElementBytes;
    }
    layers.problem.kv = {};
    free_bytes -= layers.count * cache_bytes(layers.problem);
  }
  return free_bytes >= 0;
}

/// Sets `partial` if some launches are left out of the row: a library's, a quantiser's or the network's.
Row plan_case(const Case& c, const GpuLimits& gpu, const Defects& defects, bool& partial) {
  Row row;
  if (c.backend != kBuiltInBackend)
    return skipped("only the built-in backend has plans; measure this one with run");
  const Workload workload = workload_of(c);
  if (auto reason = workload.reason_to_skip(gpu.memory_bytes)) return skipped(*reason);
  row.other_memory_bytes = workload.tensor_bytes();

  const Planned<OwnPlan> own_plan = plan_own(workload, gpu, defects);
  const auto* own = std::get_if<OwnPlan>(&own_plan);
  Planned<std::vector<Calls>> planned =
      own != nullptr ? plan_calls(workload, *own, gpu, defects) : std::get<Refusal>(own_plan);
  if (const auto* refusal = std::get_if<Refusal>(&planned)) {
    row.status = Status::skipped;  // The sizes of its inputs hold, whoever could run it.
    row.message = refusal->reason;
    row.notes = workload.notes;
    return row;
  }
  auto& all_calls = std::get<std::vector<Calls>>(planned);
  add_workspace(row, workload, own->workspace, all_calls, gpu);
  std::stable_partition(all_calls.begin(), all_calls.end(), std::mem_fn(&Calls::is_prefill));

  append(row.notes, workload.notes);
  if ((c.problem.kv.quantised() || c.problem.fp8_inputs) && !fits_with_its_source(workload, gpu))
    row.notes.emplace_back(
        "run would skip it: the 16-bit cache that the harness quantises from does not fit beside it");

  partial = c.serves() || (c.op == Op::tpot && c.problem.kv.quantised());
  row.launches.emplace();
  for (const Calls& calls : all_calls) {
    if (row.status != Status::ok) break;
    add_launches(row, workload, calls, gpu);
    if (row.status != Status::ok && c.serves())
      row.phase = calls.is_prefill ? ServingPhase::prefill : ServingPhase::first_step;
    for (const Step& step : calls.call.plan().steps) partial |= step.library;
  }
  return row;
}

/// A launch of `these` that `those` lack, in words.
std::optional<std::string> unmatched(const std::vector<LaunchRecord>& these,
                                     const std::vector<LaunchRecord>& those) {
  for (const LaunchRecord& launch : these) {
    const auto same = [&](const LaunchRecord& other) {
      return other.kernel == launch.kernel && other.shape == launch.shape && other.count == launch.count;
    };
    if (std::ranges::any_of(those, same)) continue;
    const LaunchShape& shape = launch.shape;
    return fmt::format("{} x {} with grid {}x{}x{}, {} threads and {} + {} B of shared memory", launch.count,
                       launch.kernel, shape.grid.x, shape.grid.y, shape.grid.z, shape.block.volume(),
                       shape.static_shared_bytes, shape.dynamic_shared_bytes);
  }
  return std::nullopt;
}

}  // namespace

Row planned_outcome(const Case& c, const GpuLimits& gpu, const Defects& defects) {
  bool partial = false;
  Row row = plan_case(c, gpu, defects, partial);
  mention_phase(c, row);
  return row;
}

Row planned_row(const Case& c, const GpuLimits& gpu, const Defects& defects) {
  if (c.trace && c.backend == kBuiltInBackend) return plan_trace(c, gpu, defects);
  Row row = planned_outcome(c, gpu, defects);
  row.name = name_of(c);
  row.params = params_of(c);
  return row;
}

std::optional<std::string> plan_mismatch(const Case& c, const GpuLimits& gpu, const Defects& defects,
                                         const Row& measured) {
  bool partial = false;
  const Row planned = plan_case(c, gpu, defects, partial);
  if (planned.status != Status::ok)
    return fmt::format("it ran, but its plan is {}: {}", to_string(planned.status), planned.message);
  if (measured.workspace_peak_bytes && measured.workspace_peak_bytes != planned.workspace_peak_bytes) {
    return fmt::format("the plan has {} B of workspace, and CUPTI saw {} B",
                       with_commas(*planned.workspace_peak_bytes),
                       with_commas(*measured.workspace_peak_bytes));
  }
  if (!measured.launches) return std::nullopt;
  std::vector<LaunchRecord> seen = *measured.launches;
  if (partial)
    std::erase_if(seen, [](const auto& launch) { return missing_kernel({.kernel = launch.kernel}); });
  const auto unseen = unmatched(*planned.launches, *measured.launches);
  const auto unplanned = unmatched(seen, *planned.launches);
  if (!unseen && !unplanned) return std::nullopt;
  return fmt::format("the plan has {}, and CUPTI saw {}", unseen.value_or("no such launch"),
                     unplanned.value_or("no such launch"));
}

}  // namespace headroom
