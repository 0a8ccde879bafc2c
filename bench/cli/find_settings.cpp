#include "bench/cli/find_settings.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/cases/size_range.hpp"
#include "bench/cli/result_output.hpp"
#include "kernels/plan/errors.hpp"
#include "profiles/gpus.hpp"

namespace headroom {

void FindSettings::declare(CommandLine& line) {
  constexpr int64_t kMaxRungs = 1024;
  line.option(
      "--axis", "NAME=LOW..HIGH",
      "what to vary, and over which range; with a second, trace the first one's edge at each of its values",
      [&](const std::string& text) {
        const auto name_in = [](const std::string& axis) { return split(axis, '=').front(); };
        const auto same = std::ranges::find(axis_texts, name_in(text), name_in);
        (same != axis_texts.end() ? *same : axis_texts.emplace_back()) = text;
        if (axis_texts.size() > 2) throw InputError("a search has two axes at most");
      });
  line.option("--step-size", "N|pow2", "try only multiples of N, or powers of two (1)", step_size);
  line.option("--gpu", "NAME|FILE|all", "search plans for this GPU, and run nothing",
              [&](const std::string& name) {
                if (lower_case(name) != "all") return gpus.push_back(choose_gpu(name));
                for (const std::string_view each : built_in_gpu_names()) gpus.push_back(load_gpu(each));
              });
  line.flag("--speed", "also find steps in time that the growth in work does not explain", speed);
  line.flag("--predict",
            "run a few sizes within the range, and predict which limit a larger size reaches first", predict);
  line.flag("--confirm", "with --predict, then run both sides of the first predicted edge", confirm);
  line.option("--rungs", "N", "how many values to try for each doubling, before bisecting (1; 16 for plans)",
              [&](const std::string& text) {
                rungs = static_cast<int>(require_within(parse_size(text), 1, kMaxRungs));
              });
  line.option("--max-trials", "N", "stop bisecting after this many trials (200; 20,000 for plans)",
              [&](const std::string& text) { max_trials = parse_size(text); });
  declare_timeout(line, "give up on a trial after this long (120s)", [&](Seconds limit) { timeout = limit; });
  declare_recording(line, recording);
  line.path("-o,--output", "FILE", "save the edges as a result file, which compare and report read", output);
  line.flag("--resume", "continue a stopped search that had the same -o", resume);
  declare_format(line, "what to print (text)", as_json);
  line.command(command);
}

void FindSettings::check() const {
  if (axis_texts.empty()) throw InputError("find needs a range, as in --axis context=1..8M");
  if (axis_texts.front().find(':', axis_texts.front().find('=')) != std::string::npos)
    throw InputError(
        "the first axis takes its step from --step-size, as in --step-size 8 or --step-size pow2");
  if (speed && (predict || !gpus.empty()))
    throw InputError("--speed times real runs, so it goes with neither --gpu nor --predict");
  if (axis_texts.size() > 1 && (speed || predict || max_trials))
    throw InputError(
        "a second --axis traces where trials fail, and takes no --speed, --predict or --max-trials");
  if (confirm && !predict) throw InputError("--confirm checks a prediction, so it needs --predict");
  if (confirm && !gpus.empty() && !command.empty())
    throw InputError(
        "--confirm runs the command on the GPU that is here, so it cannot check a prediction for --gpu");
  if (predict && !output.empty())
    throw InputError("-o saves what a search found; save a prediction with --format json");
  if (resume && (output.empty() || is_stream(output)))
    throw InputError("--resume needs the file that the stopped search had as -o");
  if (!output.empty() && as_json && is_standard_output(output))
    throw InputError("-o and --format json cannot both write to standard output");
}

std::optional<SecondAxis> FindSettings::second_axis() const {
  if (axis_texts.size() < 2) return std::nullopt;
  const std::vector<std::string> parts = split(axis_texts.back(), '=');
  SecondAxis second{parts.front(), parse_size_range(parts.back())};
  if (parts.size() != 2 || second.name.empty() || second.values.empty())
    throw InputError(
        fmt::format("{} is not a range; write one as batch=1..64", in_quotes(axis_texts.back())));
  return second;
}

SearchOptions FindSettings::or_else(SearchOptions defaults) const {
  defaults.rungs = rungs.value_or(defaults.rungs);
  defaults.max_trials = max_trials.value_or(defaults.max_trials);
  defaults.judges_speed = speed;
  return defaults;
}

}  // namespace headroom
