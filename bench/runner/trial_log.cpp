#include "bench/runner/trial_log.hpp"

#include <fmt/core.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/json/document.hpp"
#include "analysis/read/native.hpp"
#include "analysis/result/write.hpp"

namespace headroom {
namespace {

void require_same_setting(const std::filesystem::path& log, const Context& saved, const Context& now) {
  FileInfo before{.context = saved};
  FileInfo after{.context = now};
  if (!saved.gpu || !now.gpu) before.context.gpu = after.context.gpu;  // It is not known yet.
  std::vector<Difference> differences = differences_between({&before, 1}, {&after, 1});
  if (saved.command != now.command) differences.push_back({"the command", saved.command, now.command});
  if (differences.empty()) return;
  const auto& [what, was, is] = differences.front();
  throw InputError(
      fmt::format("cannot resume {}: it has {} {}, and this search has {}; choose another file with -o",
                  log.string(), what, was, is));
}

}  // namespace

TrialLog::TrialLog(std::filesystem::path path, Context context, bool resume)
    : path_(std::move(path)), context_(std::move(context)) {
  if (resume) load();
  file_.open(path_, resume ? std::ios::app : std::ios::trunc);
  file_ << '\n';  // A kill may have cut the last line short.
  append({{"setting", context_}});
}

void TrialLog::load() {
  std::ifstream file(path_);
  for (std::string text; std::getline(file, text);) {
    if (parse_first_value(text).error) continue;
    const JsonDocument document(text, path_.string());
    const JsonValue line = document.root();
    if (const auto setting = line.find("setting")) {
      const Context saved = read_native_context(*setting);
      require_same_setting(path_, saved, context_);
      if (!context_.gpu) context_.gpu = saved.gpu;
    } else {
      Trial trial{read_native_row(line.at("row")), line.text("set_aside"), line.get("outgrows", false)};
      saved_[{line.text("search"), line.at("value").as<int64_t>()}].push_back(std::move(trial));
    }
  }
}

void TrialLog::append(const Json& line) {
  if (!(file_ << line.text() << std::endl))
    throw InputError(
        fmt::format("cannot write {}: the disk may be full; make room and --resume", path_.string()));
}

void TrialLog::set_gpu(const GpuLimits& gpu) {
  if (context_.gpu) return require_same_setting(path_, {.gpu = context_.gpu}, {.gpu = gpu});
  context_.gpu = gpu;
  append({{"setting", context_}});
}

Probe TrialLog::around(const std::string& search, Probe probe) {
  return [this, search, probe = std::move(probe)](std::span<const int64_t> values) {
    std::vector<Trial> trials;
    for (; !values.empty(); values = values.subspan(1)) {
      std::deque<Trial>& saved = saved_[{search, values.front()}];
      if (saved.empty()) break;
      trials.push_back(std::move(saved.front()));
      saved.pop_front();
    }
    if (values.empty()) return trials;
    auto value = values.begin();
    for (Trial& trial : probe(values)) {
      if (trial.row.name.empty()) trial.row.name = search;  // It was set aside before it was planned.
      append({{"search", search},
              {"value", *value++},
              {"set_aside", trial.set_aside},
              {"outgrows", trial.outgrows},
              {"row", trial.row}});
      trials.push_back(std::move(trial));
    }
    return trials;
  };
}

}  // namespace headroom
