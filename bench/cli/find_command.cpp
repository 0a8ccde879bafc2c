#include <algorithm>
#include <iostream>

#include <fmt/core.h>

#include "analysis/present/searches.hpp"
#include "analysis/search/explain.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/result_output.hpp"
#include "bench/planning/planned_row.hpp"
#include "bench/process/stop_signals.hpp"
#include "bench/runner/probes.hpp"
#include "bench/runner/python.hpp"
#include "bench/runner/worker.hpp"
#include "kernels/plan/errors.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

// A plan takes microseconds, so many values can be tried. Beams and quantised caches need less memory just
// after a page or a group is full than just before, and neither of those has more than 256 tokens.
const SearchOptions kPlanSearch{.rungs = 16, .max_trials = 20'000, .may_be_flaky = false, .ripple = 256};
constexpr int64_t kMaxRungs = 1024;

struct FindSettings {
  std::string axis;
  std::string step_size = "1";
  std::optional<int> rungs;
  std::optional<int64_t> max_trials;
  std::vector<GpuLimits> gpus;
  bool predict = false;
  bool speed = false;
  bool as_json = false;
  Seconds timeout{120};
  RecordSettings recording;
  std::vector<std::string> command;

  [[nodiscard]] SearchOptions or_else(SearchOptions defaults) const {
    defaults.rungs = rungs.value_or(defaults.rungs);
    defaults.max_trials = max_trials.value_or(defaults.max_trials);
    defaults.judges_speed = speed;
    return defaults;
  }
};

void declare(CommandLine& line, FindSettings& settings) {
  line.option("--axis", "NAME=LOW..HIGH", "what to vary, and over which range", [&](const std::string& text) {
    if (!settings.axis.empty() && split(settings.axis, '=').front() != split(text, '=').front())
      throw InputError("a search has one axis; make a search for each");
    settings.axis = text;
  });
  line.option("--step-size", "N|pow2", "try only multiples of N, or powers of two (1)", settings.step_size);
  line.option("--gpu", "NAME|FILE|all", "search plans for this GPU, and run nothing",
              [&](const std::string& name) {
                if (lower_case(name) != "all") return settings.gpus.push_back(choose_gpu(name));
                for (const std::string_view each : built_in_gpu_names())
                  settings.gpus.push_back(load_gpu(each));
              });
  line.flag("--speed", "also find steps in time that the growth in work does not explain", settings.speed);
  line.flag("--predict",
            "run six sizes within the range, and predict which limit a larger size reaches first",
            settings.predict);
  line.option("--rungs", "N", "how many values to try for each doubling, before bisecting (1; 16 for plans)",
              [&](const std::string& text) {
                settings.rungs = static_cast<int>(require_within(parse_size(text), 1, kMaxRungs));
              });
  line.option("--max-trials", "N", "stop bisecting after this many trials (200; 20,000 for plans)",
              [&](const std::string& text) { settings.max_trials = parse_size(text); });
  declare_timeout(line, "give up on a trial after this long (120s)",
                  [&](Seconds timeout) { settings.timeout = timeout; });
  declare_recording(line, settings.recording);
  declare_format(line, "what to print (text)", settings.as_json);
  line.command(settings.command);
}

OptsIn opt_in_of(const OpenCase& open, const Defects& defects) {
  const bool ours = open.base.backend == kBuiltInBackend && !defects.contains(Defect::combine_no_opt_in);
  return ours ? OptsIn::when_needed : OptsIn::as_seen;
}

/// Collects searches or predictions, whichever were asked for.
class Findings {
 public:
  Findings(const FindSettings& settings, SearchRange range) : settings_(settings), range_(std::move(range)) {}

  void of_command() {
    RecordSettings recording = settings_.recording;
    recording.timeout = settings_.timeout;
    CommandProbe probe(settings_.command, range_.axis(), recording);
    const std::string subject = shell_line(settings_.command);
    if (!settings_.predict) {
      if (!settings_.gpus.empty())
        throw InputError("a command runs on the GPU that is here; --gpu goes with it only for --predict");
      Search& found = add_runs(search(range_, std::ref(probe), settings_.or_else({})), subject, probe.gpu());
      if (!probe.gpu() && !found.trials.empty())
        found.notes.push_back("only the command's exit counted: " + probe.why_no_gpu());
      return;
    }
    const Trials trials = small_trials(std::ref(probe));
    if (trials.empty()) throw Interrupted("it was interrupted before the first run ended");
    if (!probe.gpu()) throw UnavailableError("there is nothing to predict from: " + probe.why_no_gpu());
    for (const GpuLimits& gpu : settings_.gpus.empty() ? std::vector{*probe.gpu()} : settings_.gpus) {
      Prediction& prediction = add(trials, subject, gpu, OptsIn::as_seen);
      if (gpu.name == probe.gpu()->name) continue;
      prediction.notes.push_back(
          fmt::format("it ran on {}, so this holds only if the program asks for the same on {}",
                      probe.gpu()->name, gpu.name));
    }
  }

  void of_plans(const OpenCase& open, const Defects& defects) {
    for (const GpuLimits& gpu : settings_.gpus) {
      if (interrupted_) return;
      const Probe probe = planned_probe(open, gpu, defects);
      if (settings_.predict) {
        add(small_trials(probe), open.name(), gpu, opt_in_of(open, defects));
      } else {
        add(search(range_, probe, settings_.or_else(kPlanSearch)), open.name(), gpu.name)
            .notes.emplace_back("these are plans; nothing was run");
      }
    }
  }

  void of_runs(const OpenCase& open, const Selection& selection, const GpuLimits& gpu) {
    if (interrupted_) return;
    const Probe probe = measured_probe(open, gpu, selection, settings_.timeout);
    if (settings_.predict)
      return void(add(small_trials(probe), open.name(), gpu, opt_in_of(open, selection.defects)));
    const Search planned =
        search(range_, planned_probe(open, gpu, selection.defects, kMeasuredInputShare), kPlanSearch);
    Search& found =
        add_runs(search(range_, probe, settings_.or_else({.guesses = planned.edges()})), open.name(), gpu);
    if (open.base.backend != kBuiltInBackend || found.interrupted) return;
    const auto same = [](const Cliff& a, const Cliff& b) { return a.below == b.below && a.to == b.to; };
    std::vector<Cliff> limits = found.cliffs;
    std::erase_if(limits, [](const Cliff& cliff) { return cliff.kind == CliffKind::speed; });
    const bool agree = std::ranges::equal(limits, planned.cliffs, same);
    found.notes.emplace_back(agree ? "the runs agree with the plans"
                                   : "the runs differ from the plans, which `find --gpu` shows");
  }

  /// Returns the exit code.
  [[nodiscard]] int print() const {
    if (settings_.predict) {
      (settings_.as_json ? write_predictions : print_predictions)(predictions_, std::cout);
    } else {
      (settings_.as_json ? write_searches : print_searches)(searches_, std::cout);
    }
    const bool settled = std::ranges::none_of(searches_, [&](const Search& found) {
      return found.unsettled || (settings_.speed && !found.judged_speed);
    });
    return has_finding_ ? kExitFinding : has_answer_ && settled && !interrupted_ ? kExitOk : kExitUnavailable;
  }

 private:
  [[nodiscard]] Trials small_trials(const Probe& probe) {
    const std::vector<int64_t> values = prediction_values(range_);
    Trials trials;
    for (Trial& trial : probe(values)) trials.emplace(values[trials.size()], std::move(trial));
    interrupted_ |= trials.size() < values.size();
    return trials;
  }

  /// `gpu` is read only once the search has run.
  Search& add_runs(Search found, const std::string& subject, const std::optional<GpuLimits>& gpu) {
    explain_speed_cliffs(found, gpu.value_or(GpuLimits{}));
    explain_approach(found);
    if (!found.judged_speed) {
      found.notes.emplace_back(settings_.speed
                                   ? "times could not be judged: fewer than two values had a GPU time"
                                   : "times were not judged; --speed looks for steps in them");
    }
    return add(std::move(found), subject, gpu ? gpu->name : "");
  }

  Search& add(Search found, const std::string& subject, const std::string& gpu) {
    found.subject = subject;
    found.gpu = gpu;
    interrupted_ |= found.interrupted;
    has_finding_ |= found.saw_failure() || !found.cliffs.empty();
    has_answer_ |= found.safe_up_to().has_value();
    for (auto& [value, trial] : found.trials)
      trial.row = {.status = trial.row.status,
                   .message = trial.row.message,
                   .workspace_peak_bytes = trial.row.workspace_peak_bytes,
                   .held_peak_bytes = trial.row.held_peak_bytes};
    return searches_.emplace_back(std::move(found));
  }

  Prediction& add(const Trials& trials, const std::string& subject, const GpuLimits& gpu, OptsIn opts_in) {
    for (const auto& [value, trial] : trials) has_finding_ |= trial.is_real() && is_failure(trial.row.status);
    Prediction& prediction = predictions_.emplace_back(predict(range_.axis(), trials, gpu, opts_in));
    prediction.subject = subject;
    if (interrupted_)
      prediction.notes.emplace_back("it was interrupted, so it has only the runs that had ended");
    has_answer_ |= prediction.declined.empty();
    return prediction;
  }

  const StopSignals signals_;  ///< Ctrl-C ends the trials, and what they found is still printed.
  const FindSettings& settings_;
  SearchRange range_;
  std::vector<Search> searches_;
  std::vector<Prediction> predictions_;
  bool has_finding_ = false;
  bool has_answer_ = false;
  bool interrupted_ = false;
};

/// The cases, at some value of the range at which they make sense.
Selection select_cases(SelectionOptions& options, std::size_t axis, const SearchRange& range, bool will_run) {
  const Axis& open = axes()[axis];
  if (!std::holds_alternative<int64_t>(open.value(Case{})))
    throw InputError(fmt::format("--axis: {} is not a size, so it has no range", open.key));
  if (options.gives(axis))
    throw InputError(fmt::format("give {} or --axis {}, not both", open.flag(), open.key));
  const std::vector<int64_t> ladder = range.ladder(1);
  for (auto value = ladder.rbegin();; ++value) {
    try {
      options.set(axis, std::to_string(*value));
      Selection selection = options.selection();
      if (will_run) settle_backends(selection);
      return selection;
    } catch (const InputError&) {
      if (*value == range.low()) throw;
    }
  }
}

}  // namespace

int find_command(Arguments arguments) {
  CommandLine line("headroom find",
                   "Finds the exact size at which a case or any command breaks, or its memory or time jumps.",
                   "  headroom find --gpu h100 --op combine --reduce shared --axis context=1..8M\n"
                   "  headroom find --gpu all --model qwen3-8b --axis batch=1..4K\n"
                   "  headroom find --axis n=1..1M -- python3 attention.py {n}\n"
                   "  headroom find --predict --axis n=1..64K -- python3 attention.py {n}");
  FindSettings settings;
  declare(line, settings);
  SelectionOptions options(line);
  options.add_device_options(line);
  if (!line.parse(arguments)) return kExitOk;
  if (settings.axis.empty()) throw InputError("find needs a range, as in --axis context=1..8M");
  if (settings.speed && (settings.predict || !settings.gpus.empty()))
    throw InputError("--speed times real runs, so it goes with neither --gpu nor --predict");
  const SearchRange given = SearchRange::parse(settings.axis, settings.step_size);

  if (!settings.command.empty()) {
    if (options.gives_any()) throw InputError("give cases or a command, not both");
    Findings findings(settings, given);
    findings.of_command();
    return findings.print();
  }

  const std::size_t axis = axis_index(given.axis());
  Selection selection = select_cases(options, axis, given, settings.gpus.empty());
  std::vector<Case> cases = std::exchange(selection.cases, {});
  const Reach& reach = axes()[axis].reach;
  std::erase_if(cases, [&](const Case& c) { return !reach.includes(c); });
  if (cases.empty())
    throw InputError(fmt::format("--axis: {} applies to {}", axes()[axis].key, reach.description));
  Findings findings(settings, {std::string(axes()[axis].key), given.low(), given.high(), given.step()});
  const GpuLimits here = settings.gpus.empty() ? local_gpu(selection) : GpuLimits{};
  for (const Case& c : cases) {
    if (settings.gpus.empty()) {
      findings.of_runs({c, axis}, selection, here);
    } else {
      findings.of_plans({c, axis}, selection.defects);
    }
  }
  return findings.print();
}

}  // namespace headroom
