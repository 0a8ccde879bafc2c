#include <algorithm>
#include <iostream>

#include <fmt/core.h>

#include "analysis/result/output_file.hpp"
#include "analysis/search/explain.hpp"
#include "analysis/text/escape.hpp"
#include "bench/cases/build_info.hpp"
#include "bench/cases/digests.hpp"
#include "bench/cli/commands.hpp"
#include "bench/cli/find_output.hpp"
#include "bench/planning/workload.hpp"
#include "bench/process/stop_signals.hpp"
#include "bench/runner/probes.hpp"
#include "bench/runner/python.hpp"
#include "bench/runner/worker.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

// A plan takes microseconds, so many values can be tried. Beams and quantised caches need less memory just
// after a page or a group is full than just before, and neither of those has more than 256 tokens.
const SearchOptions kPlanSearch{.rungs = 16, .max_trials = 20'000, .may_be_flaky = false, .ripple = 256};
constexpr const char* kPlansNote = "these are plans; nothing was run";
constexpr const char* kUntimedNote = "times were not judged; --speed looks for steps in them";

OptsIn opt_in_of(const OpenCase& open, const Defects& defects) {
  const bool ours = open.base.backend == kBuiltInBackend && !defects.contains(Defect::combine_no_opt_in);
  return ours ? OptsIn::when_needed : OptsIn::as_seen;
}

/// A size is safe only for what was modelled.
void add_model_notes(const OpenCase& open, std::vector<std::string>& notes) {
  const Case& c = open.base;
  std::ranges::move(model_notes(c), std::back_inserter(notes));
  if (c.model.name.empty() || (c.op == Op::tpot && c.scope == Scope::model)) return;
  notes.emplace_back(c.op == Op::tpot ? "not all the weights are in memory; --scope model has them"
                                      : "one layer's cache is in memory; --op tpot has every layer's");
}

/// So that each trial is saved as it ends, where nothing is gained by making several at once.
Probe one_at_a_time(Probe probe) {
  return [probe = std::move(probe)](std::span<const int64_t> values) {
    std::vector<Trial> trials;
    for (const int64_t& value : values) {
      std::vector<Trial> one = probe({&value, 1});
      if (one.empty()) break;
      trials.push_back(std::move(one.front()));
    }
    return trials;
  };
}

void show_progress(const Frontier& frontier) {
  const FrontierPoint& point = frontier.points.back();
  std::cerr << printable(fmt::format("[{}/{}] {} = {}: the largest safe {} is {}", frontier.points.size(),
                                     frontier.second_values.size(), frontier.second_axis,
                                     with_commas(point.value), frontier.range.axis(),
                                     point.safe_up_to ? with_commas(*point.safe_up_to) : "none"))
            << '\n';
}

/// Makes a prediction, a search or a trace over two axes, whichever was asked for, of each subject.
class Finder {
 public:
  Finder(const FindSettings& settings, SearchRange range, std::optional<SecondAxis> second, Context context)
      : settings_(settings),
        range_(std::move(range)),
        second_(std::move(second)),
        output_(settings, std::move(context)) {}

  void of_command() {
    RecordSettings recording = settings_.recording;
    recording.timeout = settings_.timeout;
    CommandProbe command(settings_.command, range_.axis(), recording);
    if (settings_.predict) return predict_command(command);
    const auto probe_at = [&](int64_t second_value) {
      if (second_) command.fix(second_->name, second_value);
      return one_at_a_time(output_.logged(std::to_string(second_value), [&](std::span<const int64_t> values) {
        std::vector<Trial> trials = command(values);
        if (command.gpu()) output_.set_gpu(*command.gpu());
        return trials;
      }));
    };
    const auto label = [&](auto& found) {
      found.subject = shell_line(settings_.command);
      found.gpu = output_.gpu() ? output_.gpu()->name : "";
      if (!output_.gpu() && !command.why_no_gpu().empty())
        found.notes.push_back("only the command's exit counted: " + command.why_no_gpu());
    };
    // As in a recording, the rows are not named after the command, so that two programs can be compared.
    if (second_) {
      Frontier frontier = trace(probe_at, {}, show_progress);
      label(frontier);
      return output_.add(std::move(frontier), fmt::format("{}:*/{}:*", range_.axis(), second_->name));
    }
    Search found = search_runs(probe_at(0), {});
    label(found);
    output_.add(std::move(found), range_.axis() + ":*");
  }

  void of_plans(const OpenCase& open, const GpuLimits& gpu, const Defects& defects) {
    if (output_.was_interrupted()) return;
    if (settings_.predict) return predict_case(open, planned_probe(open, gpu, defects), gpu, defects);
    if (!second_)
      return add(open, gpu,
                 search(range_, planned_probe(open, gpu, defects), settings_.or_else(kPlanSearch)));
    const Problem& problem = open.base.problem;
    const bool ripples = range_.axis() == "context" &&
                         (problem.beams > 1 || problem.kv.quantised() || second_->name == "beams");
    add(open, gpu,
        trace([&](int64_t value) { return planned_probe(at_second(open, value), gpu, defects); },
              {.may_be_flaky = false, .ripple = ripples ? kPlanSearch.ripple : 0}, {}));
  }

  void of_runs(const OpenCase& open, const Selection& selection, const GpuLimits& gpu) {
    if (output_.was_interrupted()) return;
    const auto probe_of = [&](const OpenCase& one) {
      return output_.logged(one.name(), measured_probe(one, gpu, selection, settings_.timeout));
    };
    if (settings_.predict) return predict_case(open, probe_of(open), gpu, selection.defects);
    if (second_)
      return add(open, gpu,
                 trace([&](int64_t value) { return probe_of(at_second(open, value)); }, {}, show_progress));
    const Search planned =
        search(range_, planned_probe(open, gpu, selection.defects, kMeasuredInputShare), kPlanSearch);
    Search found = search_runs(probe_of(open), {.guesses = planned.edges()});
    if (open.base.backend == kBuiltInBackend && !found.interrupted) {
      const auto same = [](const Cliff& a, const Cliff& b) { return a.below == b.below && a.to == b.to; };
      std::vector<Cliff> limits = found.cliffs;
      std::erase_if(limits, [](const Cliff& cliff) { return cliff.kind == CliffKind::speed; });
      found.notes.emplace_back(std::ranges::equal(limits, planned.cliffs, same)
                                   ? "the runs agree with the plans"
                                   : "the runs differ from the plans, which `find --gpu` shows");
    }
    add(open, gpu, std::move(found));
  }

  /// Returns the exit code.
  int finish() { return output_.finish(); }

 private:
  /// `found` is a case's Search or Frontier.
  void add(const OpenCase& open, const GpuLimits& gpu, auto found) {
    found.subject = second_ ? open.name(axis_index(second_->name)) : open.name();
    found.gpu = gpu.name;
    add_model_notes(open, found.notes);
    if (!settings_.gpus.empty()) found.notes.emplace_back(kPlansNote);
    const std::string name = found.subject + (settings_.gpus.size() > 1 ? "/gpu:" + gpu.name : "");
    output_.add(std::move(found), name);
  }

  [[nodiscard]] OpenCase at_second(const OpenCase& open, int64_t value) const {
    return open.with(axis_index(second_->name), value);
  }

  [[nodiscard]] Search search_runs(const Probe& probe, const SearchOptions& defaults) const {
    Search found = search(range_, probe, settings_.or_else(defaults));
    explain_speed_cliffs(found, output_.gpu().value_or(GpuLimits{}));
    explain_approach(found);
    if (!found.judged_speed)
      found.notes.emplace_back(
          settings_.speed ? "times could not be judged: fewer than two values had a GPU time" : kUntimedNote);
    return found;
  }

  [[nodiscard]] Frontier trace(const ProbeAt& probe_at, const SearchOptions& defaults,
                               const std::function<void(const Frontier&)>& on_point) const {
    Frontier frontier{.range = range_, .second_axis = second_->name, .second_values = second_->values};
    trace_frontier(frontier, probe_at, settings_.or_else(defaults), on_point);
    return frontier;
  }

  /// The runs that a prediction is fitted to.
  struct SmallRuns {
    Trials trials;
    bool interrupted = false;
  };

  [[nodiscard]] SmallRuns small_runs(const Probe& probe) const {
    SmallRuns runs;
    const auto run = [&](const std::vector<int64_t>& values) {
      std::vector<Trial> trials = probe(values);
      for (std::size_t i = 0; i < trials.size(); ++i) runs.trials.emplace(values[i], std::move(trials[i]));
      runs.interrupted = trials.size() < values.size();
    };
    run(prediction_values(range_));
    if (!runs.interrupted) run(further_values(range_, runs.trials));
    return runs;
  }

  void add_prediction(Prediction prediction, const std::string& subject, const SmallRuns& runs,
                      const Probe& probe) {
    prediction.subject = subject;
    const bool confirms = settings_.confirm && !runs.interrupted && !prediction.forecasts.empty();
    if (confirms) prediction.confirmation = confirm(prediction.forecasts.front(), range_, probe);
    const bool interrupted = runs.interrupted || (confirms && !prediction.confirmation);
    output_.add(std::move(prediction), runs.trials, interrupted);
  }

  void predict_case(const OpenCase& open, const Probe& probe, const GpuLimits& gpu, const Defects& defects) {
    const SmallRuns runs = small_runs(probe);
    Prediction prediction = predict(range_.axis(), runs.trials, gpu, opt_in_of(open, defects));
    add_model_notes(open, prediction.notes);
    add_prediction(std::move(prediction), open.name(), runs, probe);
  }

  void predict_command(CommandProbe& probe) {
    const SmallRuns runs = small_runs(std::ref(probe));
    if (runs.trials.empty()) throw Interrupted("it was interrupted before the first run ended");
    if (!probe.gpu()) throw UnavailableError("there is nothing to predict from: " + probe.why_no_gpu());
    for (const GpuLimits& gpu : settings_.gpus.empty() ? std::vector{*probe.gpu()} : settings_.gpus) {
      Prediction prediction = predict(range_.axis(), runs.trials, gpu, OptsIn::as_seen);
      if (gpu.name != probe.gpu()->name) {
        prediction.notes.push_back(
            fmt::format("it ran on {}, so this holds only if the program asks for the same on {}",
                        probe.gpu()->name, gpu.name));
      }
      add_prediction(std::move(prediction), shell_line(settings_.command), runs, std::ref(probe));
    }
  }

  const StopSignals signals_;  ///< Ctrl-C ends the trials, and what they found is still printed.
  const FindSettings& settings_;
  SearchRange range_;
  std::optional<SecondAxis> second_;
  FindOutput output_;
};

/// Throws InputError unless the axis is a size that no flag has set.
std::size_t searchable_axis(const std::string& name, const SelectionOptions& options) {
  const std::size_t index = axis_index(name);
  const Axis& axis = axes()[index];
  if (!axis.is_size) throw InputError(fmt::format("--axis: {} is not a size, so it has no range", axis.key));
  if (options.gives(index))
    throw InputError(fmt::format("give {} or --axis {}, not both", axis.flag(), axis.key));
  return index;
}

/// The cases, at some value of the range at which they make sense.
Selection select_cases(SelectionOptions& options, std::size_t axis, const SearchRange& range, bool will_run) {
  const std::vector<int64_t> ladder = range.ladder(1);
  for (auto value = ladder.rbegin();; ++value) {
    try {
      options.set(axis, std::to_string(*value));
      Selection selection = options.selection();
      if (std::ranges::any_of(selection.cases, [](const Case& c) { return c.trace != nullptr; }))
        throw InputError("find does not search a workload; `headroom plan` goes through all its steps");
      if (will_run) settle_backends(selection);
      return selection;
    } catch (const InputError&) {
      if (*value == range.low()) throw;
    }
  }
}

int find_in_command(const FindSettings& settings) {
  if (!settings.predict && !settings.gpus.empty())
    throw InputError("a command runs on the GPU that is here; --gpu goes with it only for --predict");
  if (!settings.output.empty()) require_not_an_input(settings.output, settings.command);
  Finder finder(settings, settings.range(), settings.second_axis(), command_context(settings.command));
  finder.of_command();
  return finder.finish();
}

int find_in_cases(const FindSettings& settings, SelectionOptions& options) {
  const SearchRange given = settings.range();
  std::optional<SecondAxis> second = settings.second_axis();
  std::vector open_axes{searchable_axis(given.axis(), options)};
  if (second) {
    const std::size_t index = open_axes.emplace_back(searchable_axis(second->name, options));
    if (index == open_axes.front()) throw InputError("--axis: the two axes must differ");
    second->name = axes()[index].key;
    options.set(index, std::to_string(second->values.front()));
  }
  const std::size_t axis = open_axes.front();
  const bool will_run = settings.gpus.empty();
  Selection selection = select_cases(options, axis, given, will_run);
  std::vector<Case> cases = std::exchange(selection.cases, {});
  for (const std::size_t index : open_axes) {
    const Reach& reach = axes()[index].reach;
    std::erase_if(cases, [&](const Case& c) { return !reach.includes(c); });
    if (cases.empty())
      throw InputError(fmt::format("--axis: {} applies to {}", axes()[index].key, reach.description));
  }
  if (!settings.output.empty()) require_not_an_input(settings.output, selection.files);

  Context context = base_context(will_run ? Mode::measured : Mode::planned, selection.defects);
  context.files = file_digests(cases);
  if (settings.gpus.size() < 2) context.gpu = will_run ? local_gpu(selection) : settings.gpus.front();
  Finder finder(settings, {std::string(axes()[axis].key), given.low(), given.high(), given.step()}, second,
                context);
  for (const Case& c : cases) {
    if (will_run) finder.of_runs({c, axis}, selection, *context.gpu);
    for (const GpuLimits& gpu : settings.gpus) finder.of_plans({c, axis}, gpu, selection.defects);
  }
  return finder.finish();
}

}  // namespace

int find_command(Arguments arguments) {
  CommandLine line("headroom find",
                   "Finds the exact size at which a case or any command breaks, or its memory or time jumps.",
                   "  headroom find --gpu h100 --op combine --reduce shared --axis context=1..8M\n"
                   "  headroom find --gpu all --model qwen3-8b --axis batch=1..4K\n"
                   "  headroom find --gpu h100 --axis context=1..8M --axis batch=1..64 -o edges.json\n"
                   "  headroom find --speed --axis n=1..1M -- python3 attention.py {n}\n"
                   "  headroom find --predict --axis n=1..64K -- python3 attention.py {n}");
  FindSettings settings;
  settings.declare(line);
  SelectionOptions options(line);
  options.add_device_options(line);
  if (!line.parse(arguments)) return kExitOk;
  settings.check();
  if (settings.command.empty()) return find_in_cases(settings, options);
  if (options.gives_any()) throw InputError("give cases or a command, not both");
  return find_in_command(settings);
}

}  // namespace headroom
