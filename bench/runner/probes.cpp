#include "bench/runner/probes.hpp"

#include <algorithm>
#include <iostream>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/planning/planned_row.hpp"
#include "bench/planning/workload.hpp"
#include "bench/process/stop_signals.hpp"
#include "bench/runner/worker.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

void report_progress(std::string_view axis, int64_t value, const Row& row) {
  std::cerr << printable(fmt::format("{} = {}: {}", axis, with_commas(value), outcome_in_brief(row))) << '\n';
}

/// When the inputs nearly fill the GPU, any workspace runs out of memory. That is not the kernel's fault.
Trial trial_of(Row row, int64_t input_bytes, int64_t workspace_bytes) {
  constexpr int64_t kInputsDominate = 8;
  const bool crowded = row.status == Status::out_of_memory && workspace_bytes < input_bytes / kInputsDominate;
  const bool unfit = row.inputs_too_large;
  std::string why = crowded || unfit ? row.message : "";
  return {std::move(row), std::move(why), crowded || unfit};
}

Trial trial_of_plan(const Case& c, const GpuLimits& gpu, const Defects& defects, double input_share) {
  const Workload workload = workload_of(c);
  if (workload.steps == 0 && workload.unsupported) return {.set_aside = *workload.unsupported};
  const int64_t input_bytes = workload.total_tensor_bytes();
  if (static_cast<double>(input_bytes) > input_share * static_cast<double>(gpu.memory_bytes)) {
    return {.set_aside = fmt::format("the inputs and outputs alone take {} of the card's {}",
                                     readable_bytes(input_bytes), readable_bytes(gpu.memory_bytes)),
            .outgrows = true};
  }
  Row row = planned_row(c, gpu, defects);
  const int64_t workspace_bytes = row.workspace_peak_bytes.value_or(0);
  return trial_of(std::move(row), input_bytes, workspace_bytes);
}

/// Ragged lengths are drawn afresh for each context, so one context can fit although a shorter one does not.
/// A context therefore counts as fitting only if it would with every request at its longest.
Trial planned_trial(const OpenCase& open, int64_t value, const GpuLimits& gpu, const Defects& defects,
                    double input_share) {
  try {
    Case c = open.at(value);
    Trial drawn = trial_of_plan(c, gpu, defects, input_share);
    if (c.lengths == Lengths::equal || open.axis != axis_index("context")) return drawn;
    if (drawn.is_real() && is_failure(drawn.row.status) && drawn.row.status != Status::out_of_memory)
      return drawn;
    c.lengths = Lengths::equal;
    Trial bound = trial_of_plan(c, gpu, defects, input_share);
    if (!bound.outgrows && !(drawn.passed() && bound.is_real() && !bound.passed())) return drawn;
    (bound.outgrows ? bound.set_aside : bound.row.message)
        .insert(0, "if every ragged request had the whole context, ");
    bound.is_upper_bound = drawn.passed();
    if (bound.outgrows) bound.row = std::move(drawn.row);
    return bound;
  } catch (const InputError& error) {
    return {.set_aside = error.what()};
  }
}

/// Runs the cases at the places in `waiting`, which each leave it as their trial is filled in.
void run_waiting(const OpenCase& open, std::span<const int64_t> values, const Selection& settings,
                 Seconds timeout, std::vector<std::size_t>& waiting, std::vector<Trial>& trials) {
  while (!waiting.empty()) {
    Worker worker(settings, collect(waiting, [&](std::size_t i) { return open.at(values[i]); }), timeout);
    while (std::optional<Row> row = worker.next_row()) {
      const auto answered = std::ranges::find_if(
          waiting, [&](std::size_t i) { return name_of(open.at(values[i])) == row->name; });
      const int64_t value = values[*answered];
      report_progress(axes()[open.axis].key, value, *row);
      Trial& trial = trials[*answered];
      trial = trial_of(std::move(*row), workload_of(open.at(value)).total_tensor_bytes(),
                       trial.row.workspace_peak_bytes.value_or(INT64_MAX));
      waiting.erase(answered);
    }
  }
}

}  // namespace

Case OpenCase::at(int64_t value) const {
  Case c = with(axis, value).base;
  validate(c);
  return c;
}

OpenCase OpenCase::with(std::size_t other_axis, int64_t value) const {
  OpenCase open = *this;
  axes()[other_axis].parse(std::to_string(value)).apply(open.base);
  return open;
}

std::string OpenCase::name(std::optional<std::size_t> second_axis) const {
  std::vector<std::string> parts = split(name_of(base), '/');
  for (const std::size_t open : {axis, second_axis.value_or(axis)}) {
    const std::string key = fmt::format("{}:", axes()[open].key);
    const auto part =
        std::ranges::find_if(parts, [&](const std::string& text) { return text.starts_with(key); });
    (part != parts.end() ? *part : parts.emplace_back()) = key + "*";
  }
  return joined(parts, "/");
}

Probe planned_probe(const OpenCase& open, const GpuLimits& gpu, const Defects& defects, double input_share) {
  return [=](std::span<const int64_t> values) {
    std::vector<Trial> trials;
    for (const int64_t value : values) {
      if (StopSignals::is_pending()) break;
      trials.push_back(planned_trial(open, value, gpu, defects, input_share));
    }
    return trials;
  };
}

Probe measured_probe(const OpenCase& open, const GpuLimits& gpu, const Selection& settings, Seconds timeout) {
  return [=](std::span<const int64_t> values) {
    std::vector<Trial> trials = planned_probe(open, gpu, settings.defects, kMeasuredInputShare)(values);
    std::vector<std::size_t> waiting;
    for (std::size_t i = 0; i < trials.size(); ++i) {
      // A run would have the drawn lengths, and so could not test the bound.
      if (trials[i].is_upper_bound && trials[i].is_real())
        trials[i] = {.set_aside = trials[i].row.message, .outgrows = true};
      if (trials[i].is_real()) waiting.push_back(i);
    }
    try {
      run_waiting(open, values, settings, timeout, waiting, trials);
    } catch (const Interrupted&) {
      if (!waiting.empty()) trials.resize(waiting.front());
    }
    return trials;
  };
}

CommandProbe::CommandProbe(std::vector<std::string> command, std::string axis, RecordSettings settings)
    : command_(std::move(command)), axis_(std::move(axis)), settings_(settings) {
  settings_.is_trial = true;
  fix(axis_, 0);
}

void CommandProbe::fix(const std::string& name, int64_t value) {
  const std::string place = "{" + name + "}";
  if (joined(command_).find(place) == std::string::npos)
    throw InputError(fmt::format("the command has no {} for the value to go in", place));
  values_[place] = value;
}

std::vector<Trial> CommandProbe::operator()(std::span<const int64_t> values) {
  std::vector<Trial> trials;
  for (const int64_t value : values) {
    std::vector<std::string> command = command_;
    fix(axis_, value);
    for (const auto& [place, number] : values_) {
      for (std::string& word : command) replace_all(word, place, std::to_string(number));
    }
    Recording recording;
    Ending ending;
    try {
      StopSignals::throw_if_pending();
      ending = record(command, settings_, recording);
    } catch (const Interrupted&) {
      break;
    }
    if (!gpu_) gpu_ = recording.gpu();
    if (!gpu_ && why_no_gpu_.empty())
      why_no_gpu_ = recording.was_hooked() ? "the command never used the GPU" : why_unrecorded(recording);
    report_progress(axis_, value, trials.emplace_back(Trial{recording.run_row(ending)}).row);
  }
  return trials;
}

}  // namespace headroom
