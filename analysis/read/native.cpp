#include "analysis/read/native.hpp"

#include <cmath>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/read/google_benchmark.hpp"
#include "analysis/result/metrics.hpp"

namespace headroom {
namespace {

constexpr double kMicrosecond = 1e-6;

/// A count of bytes or launches, bounded so that sums of them cannot overflow.
int64_t read_count(const JsonValue& json, std::string_view key, int64_t otherwise = 0) {
  const auto count = json.get<int64_t>(key, otherwise);
  if (count < 0 || count > kMiB * kMiB) json.at(key).fail("it is out of range");
  return count;
}

std::vector<std::string> read_strings(const JsonValue& json, std::string_view key) {
  return collect(json.items(key), &JsonValue::as<std::string>);
}

Dim3 read_dim(const JsonValue& json, std::string_view key) {
  const std::vector<JsonValue> extents = json.items(key);
  const auto extent = [&](std::size_t i) { return i < extents.size() ? extents[i].as<int64_t>() : 1; };
  return {extent(0), extent(1), extent(2)};
}

Params::value_type read_param(const JsonValue& json) {
  if (json.is(JsonType::integer)) return {std::string(json.key()), json.as<int64_t>()};
  return {std::string(json.key()), json.is_number() ? ParamValue(json.as<double>()) : json.spelling()};
}

CallStack read_stack(const JsonValue& json, std::string_view key = "stack") {
  return collect(json.items(key), [](const JsonValue& frame) {
    return Frame{frame.text("function"), frame.text("file"), frame.get("line", 0), frame.text("object"),
                 static_cast<uint64_t>(frame.get<int64_t>("offset", 0))};
  });
}

Diagnosis read_diagnosis(const JsonValue& json) {
  Diagnosis diagnosis{.shared_limit_bytes = read_count(json, "shared_limit_bytes"),
                      .reason = json.text("reason")};
  if (const auto limit = json.find("broken_limit"))
    diagnosis.broken_limit = limit->as_one_of<Limit>(kLimitNames);
  if (const auto margins = json.find("margins")) {
    diagnosis.margins = {.shared_bytes = margins->get<int64_t>("shared_bytes", 0),
                         .grid_blocks = margins->get<int64_t>("grid_blocks", 0),
                         .block_threads = margins->get<int64_t>("block_threads", 0),
                         .block_registers = margins->get<int64_t>("block_registers")};
  }
  return diagnosis;
}

LaunchRecord read_launch(const JsonValue& json) {
  LaunchRecord launch{.kernel = json.at("kernel").as<std::string>(),
                      .count = read_count(json, "count", 1),
                      .shape = {.grid = read_dim(json, "grid"),
                                .block = read_dim(json, "block"),
                                .static_shared_bytes = read_count(json, "static_shared_bytes"),
                                .dynamic_shared_bytes = read_count(json, "dynamic_shared_bytes"),
                                .opted_in = json.get("opted_in", false)}};
  launch.error = json.text("error");
  launch.registers = json.get<int>("registers");
  if (const auto time = json.get<double>("gpu_time_us")) launch.gpu_seconds = *time * kMicrosecond;
  launch.diagnosis = read_diagnosis(json);
  launch.cooperative = json.get("cooperative", false);
  launch.cluster_blocks = read_count(json, "cluster_blocks");
  launch.stack = read_stack(json);
  return launch;
}

void read_profile(const JsonValue& details, Row& row) {
  if (const auto launches = details.find("launches")) row.launches = collect(launches->items(), read_launch);
  for (const JsonValue& json : details.items("workspace"))
    row.workspace.push_back({json.at("name").as<std::string>(), json.at("bytes").as<int64_t>(),
                             json.get<int64_t>("written_bytes"), read_stack(json)});
  for (const JsonValue& memory : details.members("other_memory_bytes")) {
    row.other_memory_bytes.emplace(memory.key(), memory.as<int64_t>());
  }
  for (const JsonValue& failure : details.items("failed_allocations"))
    row.failed_allocations.emplace(failure.at("bytes").as<int64_t>(), read_count(failure, "count", 1));
  for (const JsonValue& failure : details.items("failed_calls")) {
    row.failed_calls.push_back({failure.at("call").as<std::string>(), failure.at("error").as<std::string>(),
                                read_count(failure, "count", 1), failure.get("probe", false)});
  }
  row.driver_cause = details.text("driver_cause");
}

FailureOrigin read_failure_origin(const JsonValue& failure) {
  FailureOrigin origin{.stack = read_stack(failure)};
  if (const auto json = failure.find("shortage")) {
    origin.shortage = {std::max<int64_t>(json->get<int64_t>("requested_bytes", 0), 0),
                       read_count(*json, "tensor_bytes"), read_count(*json, "reserved_bytes"),
                       read_count(*json, "free_bytes")};
  }
  return origin;
}

IdleTime read_idle(const JsonValue& json) {
  IdleTime idle{.visit_seconds = json.get("visit_us", 0.0) * kMicrosecond,
                .loading_visits = read_count(json, "loading_visits"),
                .loading_period = json.get<int64_t>("loading_period")};
  for (std::size_t work = 0; work < idle.shares.size(); ++work)
    idle.shares.at(work) = json.at("shares").get(kHostWorkNames.at(work), 0.0);
  return idle;
}

Explanation read_explanation(const JsonValue& details) {
  Explanation explanation{.fault_stack = read_stack(details, "fault_stack"),
                          .growth_stack = read_stack(details, "growth_stack"),
                          .pool = details.text("pool")};
  for (const JsonValue& owner : details.items("peak_owners"))
    explanation.peak_owners.push_back(
        {read_count(owner, "bytes"), read_count(owner, "count"), read_stack(owner)});
  for (const JsonValue& failure : details.items("failed_allocations"))
    explanation.failures.emplace(failure.at("bytes").as<int64_t>(), read_failure_origin(failure));
  if (const auto json = details.find("memory_timeline")) {
    explanation.timeline = {json->get("sample_us", 0.0) * kMicrosecond,
                            collect(json->items("allocated_bytes"), &JsonValue::as<int64_t>),
                            collect(json->items("tensor_bytes"), &JsonValue::as<int64_t>)};
  }
  if (const auto json = details.find("idle")) explanation.idle = read_idle(*json);
  for (const JsonValue& use : details.items("attention"))
    explanation.attention.push_back({use.text("path"), read_count(use, "count"), read_stack(use)});
  return explanation;
}

ReplayedStep read_replayed_step(const JsonValue& json) {
  const auto role = [](const JsonValue& name) { return name.as_one_of<StepRole>(kStepRoleNames); };
  const std::optional<double> time = json.get<double>("time_us");
  return {.number = read_count(json, "step"),
          .roles = collect(json.items("roles"), role),
          .requests = json.text("requests"),
          .weight = json.get("weight", 0.0),
          .status = json.at("status").as_one_of<Status>(kStatusNames),
          .seconds = time ? std::optional(*time * kMicrosecond) : std::nullopt,
          .workspace_bytes = json.get<int64_t>("workspace_bytes"),
          .shared_bytes = json.get<int64_t>("shared_bytes"),
          .shared_limit_bytes = json.get<int64_t>("shared_limit_bytes"),
          .grid_blocks = json.get<int64_t>("grid_blocks")};
}

Replay read_replay(const JsonValue& json) {
  Replay replay{read_count(json, "request_count"), read_count(json, "step_count"),
                collect(json.items("steps"), read_replayed_step)};
  const auto plans = json.find("plans");
  if (!plans) return replay;
  const auto peaks = [&](std::string_view key) {
    return collect(plans->items(key), [](const JsonValue& point) {
      return point.is(JsonType::null) ? std::nullopt : std::optional(point.as<int64_t>());
    });
  };
  replay.plans = {read_count(*plans, "failed_steps"),
                  read_count(*plans, "skipped_steps"),
                  read_count(*plans, "steps_per_point", 1),
                  peaks("cache_bytes"),
                  peaks("workspace_bytes"),
                  peaks("shared_bytes"),
                  peaks("grid_blocks")};
  return replay;
}

void read_measurement(const JsonValue& details, Row& row) {
  constexpr double kUnknown = NAN;
  if (const auto json = details.find("accuracy")) {
    row.accuracy = {json->get("error", kUnknown), json->get("bound", kUnknown),
                    json->get<int64_t>("rows_checked", 0)};
  }
  if (const auto json = details.find("ceiling")) {
    row.ceiling = {json->at("bound").as_one_of<Ceiling>(kCeilingNames), json->get("share", kUnknown)};
  }
  if (!row.timing) return;
  row.timing->calls_per_sample = details.get<int64_t>("calls_per_sample", 1);
  row.timing->sm_clock_mhz = details.get<int>("sm_clock_mhz");
  row.timing->throttle_reasons = read_strings(details, "throttle_reasons");
  row.timing->retaken_samples = read_count(details, "retaken_samples");
  for (const JsonValue& sample : details.items("samples_us")) {
    const double seconds = sample.as<double>() * kMicrosecond;
    if (std::isfinite(seconds) && seconds > 0) row.timing->samples.push_back(seconds);
  }
}

GpuLimits read_gpu(const JsonValue& json) {
  return {.name = json.at("name").as<std::string>(),
          .sm = json.get("sm", 0),
          .sm_count = json.get("sm_count", 0),
          .shared_opt_in_bytes = json.get<int64_t>("shared_opt_in_bytes", 0),
          .shared_per_sm_bytes = json.get<int64_t>("shared_per_sm_bytes", 0),
          .memory_bytes = json.get<int64_t>("memory_bytes", 0)};
}

Shard read_shard(const JsonValue& json) {
  Shard shard{read_count(json, "index"), read_count(json, "count"), read_count(json, "cases"),
              json.at("sweep").as<std::string>()};
  if (shard.index < 1 || shard.index > shard.count) json.fail("its index must be from 1 to its count");
  return shard;
}

}  // namespace

Row read_native_row(const JsonValue& json) {
  Row row = read_common_keys(json);
  const JsonValue details = json.at("headroom");
  if (const auto status = details.find("status")) row.status = status->as_one_of<Status>(kStatusNames);
  row.params = collect(details.members("params"), read_param);
  row.inputs_too_large = details.get("inputs_too_large", false);
  if (const auto phase = details.find("phase"))
    row.phase = phase->as_one_of<ServingPhase>(kServingPhaseNames);
  row.notes = read_strings(details, "notes");
  if (metric("held_peak_bytes").in(row)) row.held_peak_bytes = read_count(json, "held_peak_bytes");
  if (metric("driver_peak_bytes").in(row)) row.driver_peak_bytes = read_count(json, "driver_peak_bytes");
  read_profile(details, row);
  row.explanation = read_explanation(details);
  if (const auto trace = details.find("trace")) row.replay = read_replay(*trace);
  read_measurement(details, row);
  for (const Metric& known : kMetrics) {
    if (known.derive != nullptr && known.derive(row)) row.counters.erase(std::string(known.key));
  }
  return row;
}

Context read_native_context(const JsonValue& json) {
  const JsonValue ours = json.at("headroom");
  if (const int format = ours.get("format", kResultFormat); format > kResultFormat) {
    ours.at("format").fail(
        fmt::format("{} is newer than this program's {}; update headroom", format, kResultFormat));
  }
  Context context;
  if (const auto mode = ours.find("mode")) context.mode = mode->as_one_of<Mode>(kModeNames);
  context.complete = ours.get("complete", true);
  context.date = json.text("date");
  context.defects = read_strings(ours, "defects");
  if (const auto gpu = ours.find("gpu")) context.gpu = read_gpu(*gpu);
  if (const auto git = ours.find("git"))
    context.git = {git->text("commit"), git->text("branch"), git->get("dirty", false), git->text("edits")};
  if (const auto ceilings = ours.find("ceilings")) {
    context.ceilings = {ceilings->get("read_bytes_per_second", 0.0), ceilings->get("flops_per_second", 0.0)};
  }
  for (const JsonValue& version : ours.members("versions"))
    context.versions.emplace(version.key(), version.spelling());
  for (const JsonValue& digest : ours.members("files"))
    context.files.emplace(digest.key(), digest.spelling());
  context.build_type = ours.text("build_type");
  context.architectures = ours.text("architectures");
  context.timing_method = ours.text("timing_method");
  context.command = ours.text("command");
  if (const auto shard = ours.find("shard")) context.shard = read_shard(*shard);
  context.notes = read_strings(ours, "notes");
  return context;
}

}  // namespace headroom
