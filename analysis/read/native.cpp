#include "analysis/read/native.hpp"

#include <array>
#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "analysis/read/google_benchmark.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

constexpr double kMicrosecond = 1e-6;

template <typename Enum>
Enum read_enum(const JsonValue& json, Names names) {
  const auto name = json.as<std::string>();
  return static_cast<Enum>(json.blaming([&] { return require_name(json.key(), name, names); }));
}

/// A count of bytes or launches, bounded so that sums of them cannot overflow.
int64_t read_count(const JsonValue& json, std::string_view key, int64_t otherwise = 0) {
  const auto count = json.get<int64_t>(key, otherwise);
  if (count < 0 || count > kMiB * kMiB) json.at(key).fail("it is out of range");
  return count;
}

std::vector<std::string> read_strings(const JsonValue& json, std::string_view key) {
  std::vector<std::string> strings;
  for (const JsonValue& item : json.items(key)) strings.push_back(item.as<std::string>());
  return strings;
}

Dim3 read_dim(const JsonValue& json, std::string_view key) {
  const std::vector<JsonValue> extents = json.items(key);
  const auto extent = [&](std::size_t i) { return i < extents.size() ? extents[i].as<int64_t>() : 1; };
  return {extent(0), extent(1), extent(2)};
}

Params read_params(const JsonValue& details) {
  const std::vector<JsonValue> members = details.members("params");
  Params params;
  params.reserve(members.size());
  for (const JsonValue& param : members) {
    switch (param.type()) {
      case JsonValue::Type::integer: params.emplace_back(param.key(), param.as<int64_t>()); break;
      case JsonValue::Type::real: params.emplace_back(param.key(), param.as<double>()); break;
      default: params.emplace_back(param.key(), param.spelling());
    }
  }
  return params;
}

Diagnosis read_diagnosis(const JsonValue& json) {
  Diagnosis diagnosis{.shared_limit_bytes = read_count(json, "shared_limit_bytes"),
                      .reason = json.get<std::string>("reason", "")};
  if (const auto limit = json.find("broken_limit"))
    diagnosis.broken_limit = read_enum<Limit>(*limit, kLimitNames);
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
  launch.error = json.get<std::string>("error", "");
  launch.registers = json.get<int>("registers");
  if (const auto time = json.get<double>("gpu_time_us")) launch.gpu_seconds = *time * kMicrosecond;
  launch.diagnosis = read_diagnosis(json);
  return launch;
}

void read_profile(const JsonValue& details, Row& row) {
  if (const auto launches = details.find("launches")) {
    row.launches.emplace();
    for (const JsonValue& launch : launches->items()) row.launches->push_back(read_launch(launch));
    row.counters.erase("shared_memory_bytes");  // Both are derived from the launches.
    row.counters.erase("launch_failures");
  }
  for (const JsonValue& json : details.items("workspace")) {
    RegionUse& region = row.workspace.emplace_back();
    region.name = json.at("name").as<std::string>();
    region.bytes = json.at("bytes").as<int64_t>();
    region.written_bytes = json.get<int64_t>("written_bytes");
  }
  for (const JsonValue& memory : details.members("other_memory_bytes")) {
    row.other_memory_bytes.emplace(memory.key(), memory.as<int64_t>());
  }
  for (const JsonValue& failure : details.items("failed_allocations"))
    row.failed_allocations.emplace(failure.at("bytes").as<int64_t>(), read_count(failure, "count", 1));
  for (const JsonValue& failure : details.items("failed_calls")) {
    row.failed_calls.push_back({failure.at("call").as<std::string>(), failure.at("error").as<std::string>(),
                                read_count(failure, "count", 1), failure.get("probe", false)});
  }
  row.driver_cause = details.get<std::string>("driver_cause", "");
}

std::optional<int64_t> take_bytes(const JsonValue& json, const std::string& key, Row& row) {
  if (row.counters.erase(key) == 0) return std::nullopt;
  return read_count(json, key);
}

void read_measurement(const JsonValue& details, Row& row) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  if (const auto json = details.find("accuracy")) {
    row.accuracy = {json->get("error", kNan), json->get("bound", kNan),
                    json->get<int64_t>("rows_checked", 0)};
  }
  if (const auto json = details.find("ceiling")) {
    row.ceiling = {json->at("bound").as<std::string>(), json->get("share", kNan)};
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
  GpuLimits gpu{.name = json.at("name").as<std::string>()};
  gpu.sm = json.get("sm", 0);
  gpu.sm_count = json.get("sm_count", 0);
  gpu.shared_opt_in_bytes = json.get<int64_t>("shared_opt_in_bytes", 0);
  gpu.shared_per_sm_bytes = json.get<int64_t>("shared_per_sm_bytes", 0);
  gpu.memory_bytes = json.get<int64_t>("memory_bytes", 0);
  return gpu;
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
  if (const auto status = details.find("status")) row.status = read_enum<Status>(*status, kStatusNames);
  row.params = read_params(details);
  row.phase = details.get<std::string>("phase", "");
  row.notes = read_strings(details, "notes");
  row.held_peak_bytes = take_bytes(json, "held_peak_bytes", row);
  row.driver_peak_bytes = take_bytes(json, "driver_peak_bytes", row);
  read_profile(details, row);
  read_measurement(details, row);
  return row;
}

Context read_native_context(const JsonValue& json) {
  const JsonValue ours = json.at("headroom");
  if (const int format = ours.get("format", kResultFormat); format > kResultFormat) {
    ours.at("format").fail(
        fmt::format("{} is newer than this program's {}; update headroom", format, kResultFormat));
  }
  Context context;
  if (const auto mode = ours.find("mode")) context.mode = read_enum<Mode>(*mode, kModeNames);
  context.complete = ours.get("complete", true);
  context.date = json.get<std::string>("date", "");
  context.defects = read_strings(ours, "defects");
  if (const auto gpu = ours.find("gpu")) context.gpu = read_gpu(*gpu);
  if (const auto git = ours.find("git")) {
    context.git.emplace();
    context.git->commit = git->get<std::string>("commit", "");
    context.git->branch = git->get<std::string>("branch", "");
    context.git->dirty = git->get("dirty", false);
    context.git->edits = git->get<std::string>("edits", "");
  }
  if (const auto ceilings = ours.find("ceilings")) {
    context.ceilings = {ceilings->get("read_bytes_per_second", 0.0), ceilings->get("flops_per_second", 0.0)};
  }
  for (const JsonValue& version : ours.members("versions"))
    context.versions.emplace(version.key(), version.spelling());
  for (const JsonValue& digest : ours.members("files"))
    context.files.emplace(digest.key(), digest.spelling());
  context.build_type = ours.get<std::string>("build_type", "");
  context.architectures = ours.get<std::string>("architectures", "");
  context.timing_method = ours.get<std::string>("timing_method", "");
  context.command = ours.get<std::string>("command", "");
  if (const auto shard = ours.find("shard")) context.shard = read_shard(*shard);
  context.notes = read_strings(ours, "notes");
  return context;
}

}  // namespace headroom
