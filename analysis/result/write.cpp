#include "analysis/result/write.hpp"

#include <cmath>
#include <ostream>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/result/call_site.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {

// Json finds each `to_json` by its argument's namespace, so they are static and not in an unnamed one.

/// Six significant digits: more than any timer resolves, in a third of the space.
static double rounded(double value) { return to_number(fmt::format("{:.6g}", value)).value_or(value); }
static double microseconds(double seconds) { return rounded(seconds * 1e6); }

static Json to_json(const Dim3& dim) { return std::array{dim.x, dim.y, dim.z}; }

static Json to_json(const Frame& frame) {
  return {{"function", unless_empty(frame.function)},
          {"file", unless_empty(frame.file)},
          {"line", frame.file.empty() ? Json() : frame.line},
          {"object", unless_empty(frame.object)},
          {"offset", frame.object.empty() ? Json() : frame.offset}};
}

static Json to_json(const Margins& margins) {
  return {{"shared_bytes", margins.shared_bytes},
          {"grid_blocks", margins.grid_blocks},
          {"block_threads", margins.block_threads},
          {"block_registers", margins.block_registers}};
}

static Json to_json(const LaunchRecord& launch) {
  return {{"kernel", launch.kernel},
          {"count", launch.count},
          {"grid", launch.shape.grid},
          {"block", launch.shape.block},
          {"static_shared_bytes", launch.shape.static_shared_bytes},
          {"dynamic_shared_bytes", launch.shape.dynamic_shared_bytes},
          {"shared_limit_bytes", launch.diagnosis.shared_limit_bytes},
          {"opted_in", launch.shape.opted_in},
          {"registers", launch.registers},
          {"gpu_time_us", launch.gpu_seconds ? microseconds(*launch.gpu_seconds) : Json()},
          {"error", unless_empty(launch.error)},
          {"broken_limit", or_null(launch.diagnosis.broken_limit)},
          {"reason", unless_empty(launch.diagnosis.reason)},
          {"margins", launch.diagnosis.margins},
          {"cooperative", launch.cooperative ? true : Json()},
          {"cluster_blocks", launch.cluster_blocks > 0 ? launch.cluster_blocks : Json()},
          {"stack", unless_empty(launch.stack)}};
}

static Json to_json(const RegionUse& region) {
  return {{"name", region.name},
          {"bytes", region.bytes},
          {"written_bytes", region.written_bytes},
          {"stack", unless_empty(region.stack)}};
}

static Json to_json(const MemoryOwner& owner) {
  return {{"bytes", owner.bytes},
          {"count", owner.count},
          {"site", unless_empty(call_site(owner.stack))},
          {"stack", unless_empty(owner.stack)}};
}

static Json to_json(const CacheShortage& shortage) {
  return {{"cause", cause_of(shortage)},
          {"requested_bytes", shortage.requested_bytes},
          {"tensor_bytes", shortage.tensor_bytes},
          {"reserved_bytes", shortage.reserved_bytes},
          {"free_bytes", shortage.free_bytes}};
}

static Json to_json(const MemoryTimeline& timeline) {
  return {{"sample_us", microseconds(timeline.seconds_per_sample)},
          {"allocated_bytes", timeline.allocated_bytes},
          {"tensor_bytes", unless_empty(timeline.tensor_bytes)}};
}

static Json to_json(const IdleTime& idle) {
  Json::Members shares;
  for (std::size_t work = 0; work < idle.shares.size(); ++work)
    shares.push_back({kHostWorkNames.at(work), rounded(idle.shares.at(work))});
  return {{"visit_us", microseconds(idle.visit_seconds)},
          {"shares", shares},
          {"loading_visits", idle.loading_visits},
          {"loading_period", idle.loading_period}};
}

static Json to_json(const AttentionUse& use) {
  return {{"path", use.path}, {"count", use.count}, {"stack", unless_empty(use.stack)}};
}

static Json to_json(const FailedCalls& calls) {
  return {{"call", calls.call}, {"error", calls.error}, {"count", calls.count}, {"probe", calls.is_probe}};
}

static Json to_json(const Accuracy& accuracy) {
  return {{"error", rounded(accuracy.error)},
          {"bound", rounded(accuracy.bound)},
          {"rows_checked", accuracy.rows_checked}};
}

static Json to_json(const CeilingShare& ceiling) {
  return {{"bound", ceiling.bound}, {"share", rounded(ceiling.share)}};
}

static Json to_json(const GitState& git) {
  return {{"commit", git.commit},
          {"branch", git.branch},
          {"dirty", git.dirty},
          {"edits", unless_empty(git.edits)}};
}

static Json to_json(const Ceilings& ceilings) {
  return {{"read_bytes_per_second", rounded(ceilings.read_bytes_per_second)},
          {"flops_per_second", rounded(ceilings.flops_per_second)}};
}

static Json to_json(const Shard& shard) {
  return {{"index", shard.index}, {"count", shard.count}, {"cases", shard.cases}, {"sweep", shard.sweep}};
}

static Json to_json(const ReplayedStep& step) {
  return {{"step", step.number},
          {"roles", step.roles},
          {"weight", step.weight > 0 ? rounded(step.weight) : Json()},
          {"status", step.status},
          {"time_us", step.seconds ? microseconds(*step.seconds) : Json()},
          {"workspace_bytes", step.workspace_bytes},
          {"shared_bytes", step.shared_bytes},
          {"shared_limit_bytes", step.shared_limit_bytes},
          {"grid_blocks", step.grid_blocks},
          {"requests", step.requests}};
}

static Json points_of(const StepPeaks& line) {
  return collect(line, [](const std::optional<int64_t>& point) { return or_null(point); });
}

static Json to_json(const ReplayPlans& plans) {
  return {{"failed_steps", plans.failed_steps},
          {"skipped_steps", plans.skipped_steps},
          {"steps_per_point", plans.steps_per_point},
          {"cache_bytes", points_of(plans.cache_bytes)},
          {"workspace_bytes", points_of(plans.workspace_bytes)},
          {"shared_bytes", points_of(plans.shared_bytes)},
          {"grid_blocks", points_of(plans.grid_blocks)}};
}

static Json to_json(const Replay& replay) {
  return {{"request_count", replay.request_count},
          {"step_count", replay.step_count},
          {"steps", replay.steps},
          {"plans", replay.plans}};
}

/// The row's `headroom` object.
static Json details_of(const Row& row) {
  const Explanation& explanation = row.explanation;
  const auto failed_allocation = [&](const auto& entry) {
    const auto known = explanation.failures.find(entry.first);
    const FailureOrigin origin = known != explanation.failures.end() ? known->second : FailureOrigin{};
    return Json{{"bytes", entry.first},
                {"count", entry.second},
                {"shortage", origin.shortage},
                {"stack", unless_empty(origin.stack)}};
  };
  Json::Members details{
      {"params", row.params},
      {"status", row.status},
      {"inputs_too_large", row.inputs_too_large ? true : Json()},
      {"phase", row.phase},
      {"notes", unless_empty(row.notes)},
      {"launches", row.launches},
      {"workspace", row.workspace_peak_bytes ? row.workspace : unless_empty(row.workspace)},
      {"other_memory_bytes", unless_empty(row.other_memory_bytes)},
      {"failed_allocations", unless_empty(collect(row.failed_allocations, failed_allocation))},
      {"failed_calls", unless_empty(row.failed_calls)},
      {"driver_cause", unless_empty(row.driver_cause)},
      {"pool", unless_empty(explanation.pool)},
      {"peak_owners", unless_empty(explanation.peak_owners)},
      {"memory_timeline", explanation.timeline},
      {"growth_stack", unless_empty(explanation.growth_stack)},
      {"fault_stack", unless_empty(explanation.fault_stack)},
      {"idle", explanation.idle},
      {"attention", unless_empty(explanation.attention)},
      {"trace", row.replay},
      {"accuracy", row.accuracy},
      {"ceiling", row.ceiling}};
  if (const auto& timing = row.timing) {
    details.insert(details.end(),
                   {{"calls_per_sample", timing->calls_per_sample},
                    {"sm_clock_mhz", timing->sm_clock_mhz},
                    {"throttle_reasons", unless_empty(timing->throttle_reasons)},
                    {"retaken_samples", timing->retaken_samples > 0 ? timing->retaken_samples : Json()},
                    {"samples_us", collect(timing->samples, microseconds)}});
  }
  return details;
}

Json to_json(const GpuLimits& gpu) {
  return {{"name", gpu.name},
          {"sm", gpu.sm},
          {"sm_count", gpu.sm_count},
          {"shared_opt_in_bytes", gpu.shared_opt_in_bytes},
          {"shared_per_sm_bytes", gpu.shared_per_sm_bytes},
          {"memory_bytes", gpu.memory_bytes}};
}

Json to_json(const Row& row, Mode mode) {
  Json::Members members{{"name", row.name}};
  if (const auto& timing = row.timing; mode != Mode::planned) {
    // Google Benchmark's tools need these keys in every row, so a row that was not timed has zeros.
    members.insert(members.end(),
                   {{"run_name", row.name},
                    {"run_type", "iteration"},
                    {"repetition_index", row.repetition},
                    {"iterations", timing ? std::max<std::size_t>(timing->samples.size(), 1) : 0},
                    {"real_time", timing ? microseconds(timing->seconds) : 0},
                    {"cpu_time", timing ? microseconds(timing->cpu_seconds) : 0},
                    {"time_unit", "us"}});
  }
  if (is_failure(row.status))
    members.insert(members.end(), {{"error_occurred", true}, {"error_message", row.message}});
  if (row.status == Status::skipped)
    members.insert(members.end(), {{"skipped", true}, {"skip_message", row.message}});
  for (const Metric& known : kMetrics) {
    if (const auto value = known.derive != nullptr ? known.derive(row) : std::nullopt)
      members.push_back({known.key, value});
  }
  for (const auto& [name, value] : row.counters) {
    if (std::isfinite(value) && std::ranges::count(members, name, &Json::Member::key) == 0)
      members.push_back({name, value});
  }
  members.push_back({"headroom", details_of(row)});
  return members;
}

Json to_json(const Context& context) {
  const Json ours{{"format", kResultFormat},
                  {"mode", context.mode},
                  {"complete", context.complete},
                  {"defects", context.defects},
                  {"gpu", context.gpu},
                  {"git", context.git},
                  {"ceilings", context.ceilings},
                  {"versions", unless_empty(context.versions)},
                  {"files", unless_empty(context.files)},
                  {"build_type", unless_empty(context.build_type)},
                  {"architectures", unless_empty(context.architectures)},
                  {"timing_method", unless_empty(context.timing_method)},
                  {"command", unless_empty(context.command)},
                  {"shard", context.shard},
                  {"notes", unless_empty(context.notes)}};
  return {{"date", unless_empty(context.date)}, {"headroom", ours}};
}

void write_result(const Result& result, std::ostream& out) {
  out << "{\"context\":" << to_json(result.context).text() << ",\n\"benchmarks\":[";
  const char* separator = "\n";
  for (const Row& row : result.rows)
    out << std::exchange(separator, ",\n") << to_json(row, result.context.mode).text();
  out << kResultEnd;
}

}  // namespace headroom
