#include "analysis/read/nvbench.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/text/names.hpp"

namespace headroom {
namespace {

Params read_axes(const JsonValue& state, const std::string& benchmark) {
  Params params{{"op", benchmark}};
  if (const auto device = state.get<int64_t>("device")) params.emplace_back("Device", *device);
  for (const JsonValue& axis : state.items("axis_values")) {
    const auto type = axis.get<std::string>("type", "");
    const JsonValue value = axis.at("value");
    ParamValue param = value.spelling();
    if (type == "int64") param = value.as<int64_t>();
    if (type == "float64") param = value.as<double>();
    params.emplace_back(axis.at("name").as<std::string>(), std::move(param));
  }
  return params;
}

/// Each numeric summary, by its tag.
std::map<std::string, double> read_summaries(const JsonValue& state) {
  std::map<std::string, double> values;
  for (const JsonValue& summary : state.items("summaries")) {
    for (const JsonValue& datum : summary.items("data")) {
      if (datum.get<std::string>("name") != "value" || datum.get<std::string>("type") == "string") continue;
      const auto value = datum.get<double>("value");
      if (value && std::isfinite(*value)) values.emplace(summary.at("tag").as<std::string>(), *value);
    }
  }
  return values;
}

/// The cold time, as nvbench's own comparison takes it, or else whichever was measured.
std::optional<Timing> timing_from(const std::map<std::string, double>& values) {
  const auto value = [&](const std::string& tag) { return values.contains(tag) ? values.at(tag) : 0; };
  for (const auto& [measure, clock] :
       {std::pair{"nv/cold", "gpu"}, {"nv/batch", "gpu"}, {"nv/cpu_only", "cpu"}}) {
    const std::string time = std::string(measure) + "/time/" + clock;
    if (value(time + "/mean") <= 0) continue;
    Timing timing{.seconds = value(time + "/mean")};
    const double samples = std::min(value(std::string(measure) + "/sample_size"), 1e12);
    if (samples > 1 && values.contains(time + "/stdev/relative")) {
      timing.summary = {static_cast<int64_t>(samples), std::abs(value(time + "/stdev/relative"))};
    }
    return timing;
  }
  return std::nullopt;
}

Row read_state(const JsonValue& state, const std::string& benchmark) {
  Row row{.name = benchmark + "/" + state.at("name").as<std::string>()};
  row.params = read_axes(state, benchmark);
  if (state.get("is_skipped", false)) {
    // nvbench files a benchmark that threw under "skipped" too.
    row.message = state.get<std::string>("skip_reason", "");
    row.status = row.message.starts_with("Unexpected error") ? Status::failed : Status::skipped;
    return row;
  }
  row.counters = read_summaries(state);
  row.timing = timing_from(row.counters);
  if (const auto rate = row.counters.find("nv/cold/bw/global/bytes_per_second"); rate != row.counters.end()) {
    row.counters.emplace("bytes_per_second", rate->second);
  }
  if (const auto peak = row.counters.find("workspace_peak_bytes"); peak != row.counters.end()) {
    row.workspace_peak_bytes = std::llround(std::clamp(peak->second, 0.0, 0x1p62));
  }
  return row;
}

}  // namespace

bool read_nvbench_benchmark(const JsonValue& json, const RowSink& sink) {
  const auto states = json.find("states");
  if (!states || states->is_number()) return false;
  const auto benchmark = json.at("name").as<std::string>();
  for (const JsonValue& state : states->items()) sink(read_state(state, benchmark));
  return true;
}

void read_nvbench_member(std::string_view key, const JsonValue& json, FileInfo& info) {
  if (key == "meta" && json.is(JsonValue::Type::object) && json.find("argv")) {
    info.producer = Producer::nvbench;
    if (const auto argv = json.items("argv"); !argv.empty()) info.executable = argv.front().as<std::string>();
  } else if (key == "devices" && json.is(JsonValue::Type::array)) {
    std::vector<std::string> names;
    for (const JsonValue& device : json.items()) {
      if (device.is(JsonValue::Type::object)) names.push_back(device.get<std::string>("name", "unknown"));
    }
    names.erase(std::unique(names.begin(), names.end()), names.end());
    if (!names.empty()) info.context.gpu = GpuLimits{.name = joined(names, " + ")};
  }
}

}  // namespace headroom
