#include "analysis/read/google_benchmark.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

/// The numbers of a row that are not counters.
constexpr std::array<std::string_view, 10> kStandardKeys{
    "iterations", "real_time",    "cpu_time",  "repetitions",          "repetition_index",
    "threads",    "family_index", "fallbacks", "workspace_peak_bytes", "per_family_instance_index"};

double seconds_per_unit(const JsonValue& json) {
  constexpr std::array<std::string_view, 4> kUnits{"ns", "us", "ms", "s"};
  constexpr std::array kSeconds{1e-9, 1e-6, 1e-3, 1.0};
  const auto unit = json.find("time_unit");
  return kSeconds.at(unit ? unit->as_one_of<std::size_t>(kUnits) : 0);
}

std::optional<Timing> read_timing(const JsonValue& json) {
  const double unit = seconds_per_unit(json);
  const double seconds = json.get("real_time", 0.0) * unit;
  if (!std::isfinite(seconds) || seconds <= 0) return std::nullopt;
  return Timing{.seconds = seconds, .cpu_seconds = json.get("cpu_time", 0.0) * unit};
}

/// Google Benchmark writes every counter as a double, and averages it over threads.
std::optional<int64_t> read_rounded(const JsonValue& json, std::string_view key) {
  const auto value = json.get<double>(key);
  return value && *value >= 0 && *value <= 0x1p62 ? std::optional<int64_t>(std::llround(*value))
                                                  : std::nullopt;
}

ParamValue to_param(const std::string& text) {
  const auto number = to_number(text);
  if (!number || !std::isfinite(*number)) return text;
  if (*number == std::floor(*number) && std::abs(*number) < 0x1p53) return static_cast<int64_t>(*number);
  return *number;
}

/// "BM_copy/8/threads:4" has the op "BM_copy", an "arg1" of 8 and "threads" of 4.
Params params_from_name(const std::string& name) {
  constexpr std::size_t kMaxParts = 64;
  const std::vector<std::string> parts = split(name, '/');
  Params params{{"op", parts.front()}};
  for (std::size_t i = 1; i < std::min(parts.size(), kMaxParts); ++i) {
    const std::string& part = parts[i];
    if (const std::size_t colon = part.find(':'); colon != std::string::npos) {
      params.emplace_back(part.substr(0, colon), to_param(part.substr(colon + 1)));
    } else if (!part.ends_with("_time")) {
      params.emplace_back(fmt::format("arg{}", i), to_param(part));
    }
  }
  return params;
}

}  // namespace

Row read_common_keys(const JsonValue& json) {
  Row row{.name = json.at("name").as<std::string>()};
  if (json.get("error_occurred", false)) {
    row.status = Status::failed;
    row.message = trimmed(json.text("error_message"));
  } else if (json.get("skipped", false)) {
    row.status = Status::skipped;
    row.message = trimmed(json.text("skip_message"));
  } else {
    row.timing = read_timing(json);
  }
  row.repetition = json.get<int64_t>("repetition_index");
  row.workspace_peak_bytes = read_rounded(json, "workspace_peak_bytes");
  row.fallbacks = read_rounded(json, "fallbacks");
  for (const JsonValue& member : json.members()) {
    if (member.is_number() &&
        std::find(kStandardKeys.begin(), kStandardKeys.end(), member.key()) == kStandardKeys.end()) {
      row.counters.emplace(member.key(), member.as<double>());
    }
  }
  return row;
}

void read_google_benchmark_context(const JsonValue& json, FileInfo& info) {
  info.executable = json.text("executable");
  info.context.date = json.text("date");
  info.context.build_type = json.text("library_build_type");
  for (const char* key : {"library_version", "host_name", "num_cpus"}) {
    if (const auto value = json.find(key)) info.context.versions.emplace(key, value->spelling());
  }
}

bool GoogleBenchmarkReader::read(const JsonValue& json) {
  if (json.find("big_o") || json.find("rms")) return true;  // A complexity fit has no time.
  if (!json.find("real_time") && !json.find("iterations") && !json.find("time_unit") &&
      !json.find("error_occurred")) {
    return false;
  }
  Row row = read_common_keys(json);
  const auto run_type = json.get<std::string>("run_type");
  const std::size_t underscore = row.name.rfind('_');
  const std::string ending = underscore == std::string::npos ? "" : row.name.substr(underscore + 1);
  const bool named_like_one = ending == "mean" || ending == "median" || ending == "stddev" || ending == "cv";
  if (run_type ? run_type != "aggregate" : !named_like_one) {
    repeated_.insert(row.name);
    emit(std::move(row));
    return true;
  }
  Aggregates& aggregates = aggregates_[json.get("run_name", row.name.substr(0, underscore))];
  aggregates.declared = run_type.has_value();
  aggregates.repetitions =
      json.get<int64_t>("repetitions", run_type ? json.get<int64_t>("iterations", 0) : 0);
  aggregates.rows.insert_or_assign(json.get("aggregate_name", ending), std::move(row));
  return true;
}

void GoogleBenchmarkReader::finish() {
  for (auto& [name, aggregates] : aggregates_) {
    if (aggregates.declared || (aggregates.rows.contains("mean") && aggregates.rows.contains("stddev"))) {
      if (!repeated_.contains(name)) emit_summary(name, aggregates);
    } else {
      for (auto& [kind, row] : aggregates.rows)
        emit(std::move(row));  // A benchmark may well be called BM_mean.
    }
  }
}

void GoogleBenchmarkReader::emit(Row row) {
  row.params = params_from_name(row.name);
  sink_(std::move(row));
}

void GoogleBenchmarkReader::emit_summary(const std::string& name, Aggregates& aggregates) {
  auto centre = aggregates.rows.find("median");
  if (centre == aggregates.rows.end()) centre = aggregates.rows.find("mean");
  if (centre == aggregates.rows.end()) return;
  Row row = std::move(centre->second);
  row.name = name;
  if (const auto stddev = aggregates.rows.find("stddev"); row.timing && stddev != aggregates.rows.end()) {
    constexpr int64_t kUsualRepetitions = 3;  // The oldest files do not say; few is the careful guess.
    const std::optional<Timing>& deviation = stddev->second.timing;
    row.timing->summary = {aggregates.repetitions > 1 ? aggregates.repetitions : kUsualRepetitions,
                           deviation ? deviation->seconds / row.timing->seconds : 0};
  }
  emit(std::move(row));
}

}  // namespace headroom
