#include "analysis/read/nvbench.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/result/metrics.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

/// What nvbench called its summaries before they had tags.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kOlderSummaryNames{{
    {"Average GPU Time (Cold)", "nv/cold/time/gpu/mean"},
    {"GPU Relative Standard Deviation (Cold)", "nv/cold/time/gpu/stdev/relative"},
    {"Average CPU Time (Cold)", "nv/cold/time/cpu/mean"},
    {"Number of Samples (Cold)", "nv/cold/sample_size"},
    {"Average Global Memory Throughput", "nv/cold/bw/global/bytes_per_second"},
    {"Average GPU Time (Batch)", "nv/batch/time/gpu/mean"},
}};

struct NamedEntry {
  std::string name;
  JsonValue json;
};

/// The entries of `parent[key]`. Today that is a list whose entries hold their names under `name_key`. In
/// older files it is an object, with the names as its keys.
std::vector<NamedEntry> named_entries(const JsonValue& parent, std::string_view key,
                                      std::string_view name_key) {
  std::vector<NamedEntry> entries;
  if (const auto all = parent.find(key); all && all->is(JsonValue::Type::object)) {
    for (const JsonValue& member : all->members()) entries.push_back({std::string(member.key()), member});
  } else {
    for (const JsonValue& item : parent.items(key))
      entries.push_back({item.at(name_key).as<std::string>(), item});
  }
  return entries;
}

Params read_axes(const JsonValue& state, const std::string& benchmark) {
  Params params{{"op", benchmark}};
  if (const auto device = state.get<int64_t>("device")) params.emplace_back("Device", *device);
  for (const auto& [name, axis] : named_entries(state, "axis_values", "name")) {
    const auto type = axis.text("type");
    const JsonValue value = axis.at("value");
    ParamValue param = value.spelling();
    if (type == "int64") param = value.as<int64_t>();
    if (type == "float64") param = value.as<double>();
    params.emplace_back(name, std::move(param));
  }
  return params;
}

std::optional<double> value_of_summary(const JsonValue& summary) {
  std::optional<JsonValue> datum = summary.find("value");
  for (const JsonValue& item : summary.items("data")) {
    if (item.get<std::string>("name") == "value") datum = item;
  }
  if (!datum || datum->get<std::string>("type") == "string") return std::nullopt;
  return datum->get<double>("value");
}

/// Each numeric summary, by its tag.
Counters read_summaries(const JsonValue& state) {
  Counters values;
  for (auto [tag, summary] : named_entries(state, "summaries", "tag")) {
    for (const auto& [older, present] : kOlderSummaryNames) {
      if (tag == older) tag = present;
    }
    if (const auto value = value_of_summary(summary); value && std::isfinite(*value))
      values.emplace(tag, *value);
  }
  return values;
}

/// The cold time, as nvbench's own comparison takes it, or else whichever was measured.
std::optional<Timing> timing_from(const Counters& values) {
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

Row read_state(const JsonValue& state, const std::string& name, const std::string& benchmark) {
  Row row{.name = benchmark + "/" + name};
  row.params = read_axes(state, benchmark);
  if (state.get("is_skipped", false)) {
    // nvbench files a benchmark that threw under "skipped" too.
    row.message = state.text("skip_reason");
    row.status = row.message.starts_with("Unexpected error") ? Status::failed : Status::skipped;
    return row;
  }
  row.counters = read_summaries(state);
  row.timing = timing_from(row.counters);
  if (const auto rate = row.counters.find("nv/cold/bw/global/bytes_per_second"); rate != row.counters.end()) {
    metric("bytes_per_second").set(row, rate->second);
  }
  if (const auto peak = metric("workspace_peak_bytes").in(row))
    row.workspace_peak_bytes = std::llround(std::clamp(*peak, 0.0, 0x1p62));
  return row;
}

}  // namespace

bool read_nvbench_benchmark(const JsonValue& json, const RowSink& sink) {
  const auto states = json.find("states");
  if (!states || states->is_number()) return false;
  const auto benchmark = json.at("name").as<std::string>();
  for (const auto& [name, state] : named_entries(json, "states", "name"))
    sink(read_state(state, name, benchmark));
  return true;
}

void read_nvbench_member(std::string_view key, const JsonValue& json, FileInfo& info) {
  if (key == "meta" && json.is(JsonValue::Type::object) && json.find("argv")) {
    info.producer = Producer::nvbench;
    if (const auto argv = json.items("argv"); !argv.empty()) info.executable = argv.front().as<std::string>();
  } else if (key == "devices" && json.is(JsonValue::Type::array)) {
    info.producer = Producer::nvbench;  // Older files have no "meta".
    std::vector<std::string> names;
    for (const JsonValue& device : json.items()) {
      if (device.is(JsonValue::Type::object)) names.push_back(device.get<std::string>("name", "unknown"));
    }
    names.erase(std::unique(names.begin(), names.end()), names.end());
    if (!names.empty()) info.context.gpu = GpuLimits{.name = joined(names, " + ")};
  }
}

}  // namespace headroom
