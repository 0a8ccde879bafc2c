#include "analysis/result/write.hpp"

#include <cmath>
#include <ostream>

#include <fmt/core.h>

#include "analysis/json/build.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

/// Six significant digits: more than any timer resolves, in a third of the space.
double rounded(double value) { return to_number(fmt::format("{:.6g}", value)).value_or(value); }
double microseconds(double seconds) { return rounded(seconds * 1e6); }

Json to_json(const Dim3& dim) { return Json::array({dim.x, dim.y, dim.z}); }

Json to_json(const Params& params) {
  Json json = object_for(params.size());
  for (const auto& [key, value] : params)
    json[key] = std::visit([](const auto& v) { return Json(v); }, value);
  return json;
}

Json to_json(const Margins& margins) {
  Json json = object_for(4);
  json["shared_bytes"] = margins.shared_bytes;
  json["grid_blocks"] = margins.grid_blocks;
  json["block_threads"] = margins.block_threads;
  put(json, "block_registers", margins.block_registers);
  return json;
}

Json to_json(const LaunchRecord& launch) {
  const Diagnosis& diagnosis = launch.diagnosis;
  Json json = object_for(16);
  json["kernel"] = launch.kernel;
  json["count"] = launch.count;
  json["grid"] = to_json(launch.shape.grid);
  json["block"] = to_json(launch.shape.block);
  json["static_shared_bytes"] = launch.shape.static_shared_bytes;
  json["dynamic_shared_bytes"] = launch.shape.dynamic_shared_bytes;
  json["shared_limit_bytes"] = diagnosis.shared_limit_bytes;
  json["opted_in"] = launch.shape.opted_in;
  put(json, "registers", launch.registers);
  if (launch.gpu_seconds) json["gpu_time_us"] = microseconds(*launch.gpu_seconds);
  put(json, "error", launch.error);
  json["broken_limit"] = diagnosis.broken_limit ? Json(to_string(*diagnosis.broken_limit)) : Json();
  put(json, "reason", diagnosis.reason);
  json["margins"] = to_json(diagnosis.margins);
  return json;
}

Json to_json(const RegionUse& region) {
  Json json = object_for(3);
  json["name"] = region.name;
  json["bytes"] = region.bytes;
  put(json, "written_bytes", region.written_bytes);
  return json;
}

template <typename T>
Json::array_t to_json(const std::vector<T>& values) {
  Json::array_t array;
  for (const T& value : values) array.push_back(to_json(value));
  return array;
}

/// The row's `headroom` object.
Json details_of(const Row& row) {
  Json json = object_for(12);
  json["params"] = to_json(row.params);
  json["status"] = to_string(row.status);
  put(json, "phase", row.phase);
  put(json, "notes", row.notes);
  if (row.launches) json["launches"] = to_json(*row.launches);
  if (row.workspace_peak_bytes || !row.workspace.empty()) json["workspace"] = to_json(row.workspace);
  put(json, "other_memory_bytes", row.other_memory_bytes);
  for (const auto& [bytes, count] : row.failed_allocations)
    json["failed_allocations"].push_back({{"bytes", bytes}, {"count", count}});
  for (const auto& [call, error, count, is_probe] : row.failed_calls)
    json["failed_calls"].push_back({{"call", call}, {"error", error}, {"count", count}, {"probe", is_probe}});
  put(json, "driver_cause", row.driver_cause);
  if (row.accuracy) {
    json["accuracy"] = {{"error", rounded(row.accuracy->error)},
                        {"bound", rounded(row.accuracy->bound)},
                        {"rows_checked", row.accuracy->rows_checked}};
  }
  if (row.ceiling) json["ceiling"] = {{"bound", row.ceiling->bound}, {"share", rounded(row.ceiling->share)}};
  if (row.timing) {
    json["calls_per_sample"] = row.timing->calls_per_sample;
    put(json, "sm_clock_mhz", row.timing->sm_clock_mhz);
    put(json, "throttle_reasons", row.timing->throttle_reasons);
    if (row.timing->retaken_samples > 0) json["retaken_samples"] = row.timing->retaken_samples;
    Json& samples = json["samples_us"] = Json::array();
    for (const double seconds : row.timing->samples) samples.push_back(microseconds(seconds));
  }
  return json;
}

/// Google Benchmark's tools need these keys in every row, so one that was not timed has zeros.
void add_times(Json& json, const Row& row) {
  json["run_name"] = row.name;
  json["run_type"] = "iteration";
  put(json, "repetition_index", row.repetition);
  json["iterations"] = row.timing ? std::max<std::size_t>(row.timing->samples.size(), 1) : 0;
  json["real_time"] = row.timing ? microseconds(row.timing->seconds) : 0.0;
  json["cpu_time"] = row.timing ? microseconds(row.timing->cpu_seconds) : 0.0;
  json["time_unit"] = "us";
}

void add_counters(Json& json, const Row& row) {
  put(json, "workspace_peak_bytes", row.workspace_peak_bytes);
  put(json, "held_peak_bytes", row.held_peak_bytes);
  put(json, "driver_peak_bytes", row.driver_peak_bytes);
  if (const LaunchRecord* launch = largest_shared_launch(row)) {
    json["shared_memory_bytes"] = launch->shape.shared_bytes();
  }
  put(json, "launch_failures", launch_failures(row));
  put(json, "fallbacks", row.fallbacks);
  for (const auto& [name, value] : row.counters) {
    if (std::isfinite(value) && !json.contains(name)) json[name] = value;
  }
}

}  // namespace

std::string to_json_line(const Row& row, Mode mode) {
  Json json = object_for(16 + row.counters.size());
  json["name"] = row.name;
  if (mode != Mode::planned) add_times(json, row);
  if (is_failure(row.status)) {
    json["error_occurred"] = true;
    json["error_message"] = row.message;
  } else if (row.status == Status::skipped) {
    json["skipped"] = true;
    json["skip_message"] = row.message;
  }
  add_counters(json, row);
  json["headroom"] = details_of(row);
  return dump(json);
}

std::string to_json_line(const Context& context) {
  Json ours{{"format", kResultFormat},
            {"mode", to_string(context.mode)},
            {"complete", context.complete},
            {"defects", context.defects}};
  if (const auto& gpu = context.gpu) {
    ours["gpu"] = {{"name", gpu->name},
                   {"sm", gpu->sm},
                   {"sm_count", gpu->sm_count},
                   {"shared_opt_in_bytes", gpu->shared_opt_in_bytes},
                   {"shared_per_sm_bytes", gpu->shared_per_sm_bytes},
                   {"memory_bytes", gpu->memory_bytes}};
  }
  if (const auto& git = context.git) {
    ours["git"] = {{"commit", git->commit}, {"branch", git->branch}, {"dirty", git->dirty}};
    put(ours["git"], "edits", git->edits);
  }
  if (const auto& ceilings = context.ceilings) {
    ours["ceilings"] = {{"read_bytes_per_second", rounded(ceilings->read_bytes_per_second)},
                        {"flops_per_second", rounded(ceilings->flops_per_second)}};
  }
  put(ours, "versions", context.versions);
  put(ours, "files", context.files);
  put(ours, "build_type", context.build_type);
  put(ours, "architectures", context.architectures);
  put(ours, "timing_method", context.timing_method);
  put(ours, "command", context.command);
  if (const auto& shard = context.shard) {
    ours["shard"] = {
        {"index", shard->index}, {"count", shard->count}, {"cases", shard->cases}, {"sweep", shard->sweep}};
  }
  put(ours, "notes", context.notes);

  Json json = object_for(2);
  put(json, "date", context.date);
  json["headroom"] = std::move(ours);
  return dump(json);
}

void write_result(const Result& result, std::ostream& out) {
  out << "{\"context\":" << to_json_line(result.context) << ",\n\"benchmarks\":[";
  const char* separator = "\n";
  for (const Row& row : result.rows) {
    out << std::exchange(separator, ",\n") << to_json_line(row, result.context.mode);
  }
  out << kResultEnd;
}

}  // namespace headroom
