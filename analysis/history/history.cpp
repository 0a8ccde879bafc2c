#include "analysis/history/history.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

constexpr double kFalseAlarms = 0.002;  ///< Shared among all the series of times in a history.
constexpr Metric kFailed{"failed", MetricUnit::count, Better::lower, "Failed"};
constexpr Metric kSafeUpTo{"safe_up_to", MetricUnit::count, Better::higher, "Largest safe size"};
constexpr Metric kCliffs{"cliffs", MetricUnit::count, Better::lower, "Cliffs"};

/// Sorts the figures of successive files into series.
class SeriesBuilder {
 public:
  SeriesBuilder(History& history, const CompareOptions& options) : history_(history), options_(options) {}

  void add_file(const Side& side) {
    history_.files.push_back(side.files().front());
    for (const CaseSummary& summary : side.cases()) {
      if (!summary.was_tried()) continue;
      add(summary, kFailed, is_failure(summary.status) ? 1 : 0);
      if (summary.status != Status::ok) continue;
      add_times(summary);
      add_memory(summary);
      if (!summary.edges.empty()) add_edges(summary, summary.edges.front());
    }
  }

 private:
  void add_times(const CaseSummary& summary) {
    if (!summary.runs.empty())
      add(summary, metric("time"), mean_seconds(summary.runs), summary.launch_jitter_seconds());
    if (summary.steps.empty()) return;
    for (const auto& [figure, seconds, least_change_seconds] : step_figures(summary.steps.front())) {
      const double unit = figure.seconds_per_unit().value_or(1);
      add(summary, figure, seconds / unit, least_change_seconds / unit);
    }
  }

  void add_memory(const CaseSummary& summary) {
    const auto floor = static_cast<double>(options_.memory_floor_bytes);
    if (summary.workspace_bytes)
      add(summary, metric("workspace_peak_bytes"), static_cast<double>(*summary.workspace_bytes), floor);
    if (summary.tensor_bytes) add(summary, metric("tensor_peak_bytes"), *summary.tensor_bytes, floor);
    if (summary.held) {
      add(summary, metric("held_peak_bytes"), static_cast<double>(summary.held->total_bytes),
          std::max<double>(floor, HeldMemory::kJitterBytes));
    }
    if (summary.growth)
      add(summary, metric("growth_bytes_per_visit"), summary.growth->bytes, VisitGrowth::kFloorBytes);
  }

  void add_edges(const CaseSummary& summary, const Edges& edges) {
    const std::string searched = fmt::format("{}..{} {}", edges.low, edges.high, edges.judged_speed);
    add(summary, kSafeUpTo, static_cast<double>(edges.safe_up_to), static_cast<double>(edges.slack),
        searched);
    add(summary, kCliffs, static_cast<double>(edges.cliffs.size()), 0, searched);
  }

  /// Figures of different GPUs, modes or `conditions` form different series.
  void add(const CaseSummary& summary, const Metric& figure, double value, double floor = 0,
           const std::string& conditions = "") {
    const Context& context = history_.files.back().context;
    const std::string gpu = context.gpu ? context.gpu->name : "";
    const auto [place, is_new] = places_.try_emplace(
        fmt::format("{}\n{}\n{}\n{}\n{}", figure.key, gpu, to_string(context.mode), conditions, summary.name),
        history_.series.size());
    if (is_new) history_.series.push_back({summary.name, gpu, figure});
    Series& series = history_.series[place->second];
    series.files.push_back(history_.files.size() - 1);
    series.values.push_back(value);
    series.floor = std::max(series.floor, floor);
  }

  History& history_;
  const CompareOptions& options_;
  std::unordered_map<std::string, std::size_t> places_;
};

bool is_timed(const Series& series) { return series.metric.seconds_per_unit().has_value(); }

void add_steps(History& history, std::size_t place, std::span<const LevelChange> changes, double last_level,
               double threshold) {
  const Series& series = history.series[place];
  for (const LevelChange& change : changes) {
    if (!levels_differ(change.before, change.after, 0, series.floor)) continue;
    const bool rose = change.after > change.before;
    const bool stands =
        rose == (last_level > change.before) &&
        (&change == &changes.back() || levels_differ(change.before, last_level, threshold, series.floor));
    history.steps.push_back(
        {place, series.files[change.index], change, rose == (series.metric.better == Better::lower), stands});
  }
}

void find_steps(History& history, const CompareOptions& options) {
  const auto timed = static_cast<std::size_t>(std::ranges::count_if(history.series, is_timed));
  std::size_t too_short = 0;
  std::vector<std::string> ending_high;
  for (std::size_t place = 0; place < history.series.size(); ++place) {
    const Series& series = history.series[place];
    if (!is_timed(series)) {
      const double threshold = series.metric.unit == MetricUnit::bytes ? options.memory_threshold : 0;
      add_steps(history, place, exact_changes(series.values, threshold, series.floor), series.values.back(),
                threshold);
    } else if (series.values.size() < kFewestNoisyValues) {
      ++too_short;
    } else {
      const NoisyChanges found =
          noisy_changes(series.values, options.time.threshold, kFalseAlarms / static_cast<double>(timed));
      add_steps(history, place, found.changes, found.last_level, options.time.threshold);
      if (found.ends_high && series.values.back() - found.last_level > series.floor)
        ending_high.push_back(series.name);
    }
  }
  if (too_short > 0) {
    (too_short == timed ? history.objections : history.notes)
        .push_back(fmt::format(
            "The times of {} were not judged: that takes {} files, and `headroom compare` takes two.",
            counted(too_short, "case"), kFewestNoisyValues));
  }
  if (!ending_high.empty()) {
    history.objections.push_back(fmt::format(
        "The latest time alone is slower in {}, such as {}. Run it again to tell a step from a disturbance.",
        counted(ending_high.size(), "case"), ending_high.front()));
  }
}

/// What has no step to show, because it never changes or has stopped being measured.
void note_blind_spots(History& history) {
  const auto note = [&](std::string_view figure, const auto& applies, std::string_view what) {
    std::vector<std::string> names;
    for (const Series& series : history.series) {
      if (series.metric.key == figure && applies(series)) names.push_back(series.name);
    }
    if (!names.empty())
      history.notes.push_back(
          fmt::format("{}: {}, such as {}.", what, counted(names.size(), "case"), names.front()));
  };
  const auto has_ended = [&](const Series& series) { return series.files.back() + 1 < history.files.size(); };
  note(kFailed.key, has_ended, "Not in the latest file");
  note(
      kFailed.key, [](const Series& series) { return std::ranges::count(series.values, 0) == 0; },
      "Never passed");
  note(kSafeUpTo.key, has_ended,
       "Edges are followed only within one range, and the latest file has not searched this one");
}

}  // namespace

Side read_history_file(const std::filesystem::path& path) {
  Side side;
  side.read(path);
  return side;
}

History history_of(std::span<const Side> files, const CompareOptions& options) {
  History history;
  SeriesBuilder builder(history, options);
  for (const Side& side : files) builder.add_file(side);
  // A damaged file long ago leaves only a gap. The latest one decides what still stands.
  add_file_caveats({history.files.begin(), history.files.end() - 1}, history.notes, history.notes);
  add_file_caveats({history.files.back()}, history.notes, history.objections);
  if (std::ranges::none_of(history.series, [](const Series& series) { return series.values.size() > 1; }))
    history.objections.emplace_back("No case is in two of the files, on the same GPU.");
  if (std::ranges::none_of(files.back().cases(), &CaseSummary::was_tried))
    history.objections.emplace_back("The latest file has no case that was run.");
  find_steps(history, options);
  note_blind_spots(history);
  std::ranges::stable_sort(history.steps, {}, [](const HistoryStep& step) {
    return std::pair(!(step.is_worse && step.stands), step.file);
  });
  return history;
}

}  // namespace headroom
