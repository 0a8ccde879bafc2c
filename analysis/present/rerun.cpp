#include "analysis/present/rerun.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/result/write.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

constexpr std::string_view kNsight = "nsys profile -t cuda,nvtx --cuda-graph-trace=node";

/// A built-in GPU's name. Any other GPU is spelled out, since its file may be elsewhere or have changed.
std::string gpu_argument(const GpuLimits& gpu) {
  static const std::vector<GpuLimits> built_in = collect(built_in_gpu_names(), load_gpu);
  return std::ranges::count(built_in, gpu) > 0 ? gpu.name : to_json(gpu).text();
}

/// A name holds every axis that is not at its default, so it is all that a rerun needs.
Commands headroom_commands(const CaseSummary& summary, const Context& context) {
  if (context.mode == Mode::recorded || summary.search != SearchKind::none) return {};
  const std::vector<std::string> parts = split(summary.name, '/');
  std::string flags;
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const std::size_t colon = parts[i].find(':');
    std::string key = parts[i].substr(0, colon);
    std::string value = colon == std::string::npos ? "" : parts[i].substr(colon + 1);
    if ((key == "batch" || key == "beams") && value == "1") continue;
    if (const auto path = summary.paths.find(key); path != summary.paths.end()) value = path->second;
    std::ranges::replace(key, '_', '-');
    flags += fmt::format(" {} {}", shell_word("--" + key), shell_word(value));
  }
  if (!context.defects.empty()) flags += " --defect " + shell_word(joined(context.defects, ","));
  const bool is_plan = context.mode == Mode::planned && context.gpu;
  const std::string verb = is_plan ? "plan --gpu " + shell_word(gpu_argument(*context.gpu)) : "run";
  const std::string run = fmt::format("headroom {} --op {}{}", verb, shell_word(parts.front()), flags);
  // Only `headroom run` replays a trace.
  if (summary.paths.contains(kWorkloadFile.axis))
    return {run, is_plan ? "" : fmt::format("{} {}", kNsight, run)};
  // Another backend may need the Python worker, which `headroom run` starts and Nsight follows.
  if (summary.name.find("/backend:") != std::string::npos && !is_plan)
    return {run, fmt::format("{} {}", kNsight, run)};
  return {run, fmt::format("{} {}{}", kNsight, shell_word("headroom-" + parts.front()), flags)};
}

std::string google_benchmark_flags(const std::string& name) {
  return "--benchmark_filter=" + shell_word("^" + with_backslashes(name, R"(\^$.|?*+()[{)") + "$");
}

/// From "copy/Device=0 Type=I8 Elements=2^20".
std::string nvbench_flags(const std::string& name) {
  const std::size_t slash = std::min(name.find("/Device="), name.rfind('/'));
  std::string flags = "--benchmark " + shell_word(name.substr(0, slash));
  std::vector<std::string> settings;
  for (const std::string& word : split(name.substr(slash + 1), ' ')) {
    if (word.find('=') != std::string::npos) {
      settings.push_back(word);
    } else if (!settings.empty()) {
      settings.back() += " " + word;
    }
  }
  for (std::string& setting : settings) {
    if (const std::size_t power = setting.find("=2^"); power != std::string::npos)
      setting.replace(power, 3, "[pow2]=");
    flags += setting.starts_with("Device=")
                 ? " --devices " + shell_word(setting.substr(setting.find('=') + 1))
                 : " --axis " + shell_word(setting);
  }
  return flags;
}

}  // namespace

Commands commands_for(const CaseSummary& summary, const FileInfo& file) {
  if (file.producer == Producer::headroom) return headroom_commands(summary, file.context);
  const std::string command =
      fmt::format("{} {}", file.executable.empty() ? "./BENCHMARK" : shell_word(file.executable),
                  file.producer == Producer::nvbench ? nvbench_flags(summary.name)
                                                     : google_benchmark_flags(summary.name));
  return {command, fmt::format("{} {}", kNsight, command)};
}

Commands commands_for(const CaseComparison& pair, const Comparison& comparison) {
  const CaseSummary& summary = pair.next != nullptr ? *pair.next : *pair.base;
  const Side& side = pair.next != nullptr ? *comparison.next : *comparison.base;
  return commands_for(summary, side.file_of(summary));
}

}  // namespace headroom
