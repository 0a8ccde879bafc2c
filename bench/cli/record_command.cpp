#include <iostream>

#include <fmt/core.h>

#include "analysis/present/recording_text.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/result_output.hpp"
#include "bench/process/native_frames.hpp"
#include "bench/process/recorded_run.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// Throws UnavailableError if nothing was recorded.
Result record_result(const std::vector<std::string>& command, const RecordSettings& settings,
                     const std::string& step, Recording& recording) {
  const Ending ending = record(command, settings, recording);
  if (!recording.was_hooked()) {
    throw UnavailableError(fmt::format("nothing was recorded: {}{}", why_unrecorded(recording),
                                       with_prefix("; ", ending.message)));
  }
  Result result = recording.result(command_context(command), ending, step);
  resolve_native_frames(result);
  return result;
}

std::filesystem::path resolved(const std::string& path) {
  if (is_standard_output(path)) return "-";
  return is_stream(path) ? std::filesystem::path(path)
                         : std::filesystem::weakly_canonical(std::filesystem::absolute(path));
}

void require_tpot(const Result& result, const std::string& step) {
  constexpr std::size_t kNamesShown = 10;
  std::vector<std::string> names;
  for (const Row& row : std::span(result.rows).subspan(1)) {
    if (metric("tpot_ms").in(row)) return;
    if (names.size() < kNamesShown) names.push_back(in_quotes(row.name.substr(kRangeRowPrefix.size())));
  }
  throw InputError(
      fmt::format("--step: no range called {} launched kernels twice; the program's ranges are {}",
                  in_quotes(step), names.empty() ? "none" : joined(names)));
}

}  // namespace

int record_command(Arguments arguments) {
  CommandLine line("headroom record",
                   "Profiles any CUDA program, unchanged: headroom record [OPTIONS] -- COMMAND",
                   "  headroom record -o before.json -- python3 attention.py\n"
                   "  headroom record --step token -- python3 generate.py\n"
                   "  headroom record --trace timeline.json -- ./llama-bench -m model.gguf");
  RecordSettings settings;
  std::string step;
  std::string trace_path;
  std::vector<std::string> command;
  line.option("--step", "RANGE", "the NVTX range of one token: report its TPOT", step);
  declare_recording(line, settings);
  declare_timeout(line, "kill the command after this long (never)",
                  [&](Seconds timeout) { settings.timeout = timeout; });
  ResultOutput output;
  output.declare(line, "save the result file");
  line.path("--trace", "FILE", "save a timeline that Perfetto opens", trace_path);
  line.command(command);
  if (!line.parse(arguments)) return kExitOk;
  if (command.empty())
    throw InputError("record needs a command, as in `headroom record -- python3 model.py`");
  for (const std::string& path : {output.path, trace_path}) require_usable(path, command);
  if (!trace_path.empty() && !output.path.empty() && resolved(trace_path) == resolved(output.path))
    throw InputError("--trace and --output name the same file");
  if (output.as_json && is_standard_output(trace_path))
    throw InputError("--trace and --format json cannot both write to standard output");
  if (!std::filesystem::exists(injection_library())) throw UnavailableError(why_unrecorded(Recording()));

  Result result;
  bool may_lack_failures = false;
  const auto record_and_save = [&](Trace* trace) {
    Recording recording(trace);
    result = record_result(command, settings, step, recording);
    may_lack_failures = recording.may_lack_failures();
    if (!output.path.empty())
      save_result(result, output.path);  // First, since printing to a closed pipe ends us.
    // The standard output is the program's, so the summary goes to the standard error.
    print_recording(result, std::cerr << '\n');
  };
  if (trace_path.empty()) {
    record_and_save(nullptr);
  } else {
    save_file(trace_path, [&](std::ostream& out) {
      Trace trace(out);
      record_and_save(&trace);
    });
  }
  const int code = output.as_json ? output.print(result) : exit_code_of(result);
  if (code == kExitOk && may_lack_failures)
    throw UnavailableError("nothing failed in what was recorded, but part of the command was not recorded");
  if (!step.empty() && code == kExitOk) require_tpot(result, step);
  return code;
}

}  // namespace headroom
