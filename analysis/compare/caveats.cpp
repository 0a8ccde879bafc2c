#include "analysis/compare/caveats.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

using Settings = std::vector<std::pair<std::string, std::string>>;

Settings settings_of(const Context& context) {
  Settings settings{{"GPU", context.gpu ? context.gpu->name : ""},
                    {"mode", to_string(context.mode)},
                    {"defects", context.defects.empty() ? "none" : joined(context.defects)},
                    {"build type", context.build_type},
                    {"architectures", context.architectures},
                    {"timing method", context.timing_method}};
  if (const auto& git = context.git) {
    settings.emplace_back("commit",
                          fmt::format("{:.10}{}{}", git->commit, git->dirty ? " with local edits" : "",
                                      with_prefix(" ", git->edits)));
  }
  append(settings, context.versions);
  append(settings, context.files);
  return settings;
}

/// Each setting's distinct values over a side's files. New settings join the end of `order`.
std::map<std::string, std::vector<std::string>> collect_settings(std::span<const FileInfo> files,
                                                                 std::vector<std::string>& order) {
  std::map<std::string, std::vector<std::string>> values;
  for (const FileInfo& file : files) {
    for (const auto& [what, value] : settings_of(file.context)) {
      add_once(order, what);
      if (!value.empty()) add_once(values[what], value);
    }
  }
  return values;
}

bool uses_file(std::span<const FileInfo> files, const std::string& name) {
  return std::ranges::any_of(files, [&](const FileInfo& file) { return file.context.files.contains(name); });
}

/// The quoted names of the files of one kind whose contents differ.
std::vector<std::string> changed_files(std::span<const Difference> differences, const FileParam& kind) {
  const std::string key = fmt::format("{}:", kind.axis);
  std::vector<std::string> names;
  for (const Difference& difference : differences) {
    if (difference.what.starts_with(key)) names.push_back(in_quotes(difference.what.substr(key.size())));
  }
  return names;
}

bool ran_kernel(const Side& side, const std::string& pattern) {
  const auto fits = [anywhere = "*" + pattern + "*"](const std::string& kernel) {
    return matches(anywhere, kernel);
  };
  return std::ranges::any_of(side.cases(), [&](const CaseSummary& summary) {
    return summary.kernels && std::ranges::any_of(*summary.kernels, fits);
  });
}

/// A search that fails at its lowest value has no edge. Over two axes, that is to be expected of some rows.
void object_to_searches_without_edges(Comparison& comparison) {
  std::size_t alone = 0;
  std::size_t on_frontier = 0;
  bool any_edge = false;
  for (const auto& [base, next, time, findings] : comparison.cases) {
    if (base == nullptr || next == nullptr || base->search == SearchKind::none) continue;
    any_edge |= !base->edges.empty();
    if (is_failure(base->status) && is_failure(next->status))
      ++(base->search == SearchKind::frontier ? on_frontier : alone);
  }
  if (alone == 0 && (on_frontier == 0 || any_edge)) return;
  comparison.objections.emplace_back(
      "A search fails at its lowest value on both sides, so it has no edge to compare. Start its range at a "
      "value that passes.");
}

void require_counter(const Comparison& comparison, const std::string& name) {
  const auto has_it = [&](const CaseSummary& summary) { return summary.counters.contains(name); };
  if (std::ranges::none_of(comparison.base->cases(), has_it) &&
      std::ranges::none_of(comparison.next->cases(), has_it))
    throw InputError(fmt::format("no row has a counter called {}", in_quotes(name)));
}

}  // namespace

void add_for_cases(std::vector<std::string>& lines, std::size_t cases, fmt::format_string<std::string> text) {
  if (cases > 0) lines.push_back(fmt::format(text, counted(cases, "case")));
}

std::vector<Difference> differences_between(std::span<const FileInfo> base, std::span<const FileInfo> next) {
  std::vector<std::string> order;
  auto in_base = collect_settings(base, order);
  auto in_next = collect_settings(next, order);
  const auto shown = [](const std::vector<std::string>& values) {
    return values.empty() ? "unknown" : joined(values, " and ");
  };
  std::vector<Difference> differences;
  for (const std::string& what : order) {
    // A side may simply have no case that uses a config or a plug-in.
    if (uses_file(base, what) != uses_file(next, what)) continue;
    if (in_base[what] != in_next[what] || in_base[what].size() > 1) {
      differences.push_back({what, shown(in_base[what]), shown(in_next[what])});
    }
  }
  return differences;
}

std::optional<std::string> different_traces(std::span<const Difference> differences) {
  const std::vector<std::string> names = changed_files(differences, kWorkloadFile);
  if (names.empty()) return std::nullopt;
  return "The files replayed different traces called " + joined(names);
}

void add_model_caveats(Comparison& comparison) {
  for (const std::string& name : changed_files(comparison.differences, kModelConfig)) {
    comparison.notes.push_back(fmt::format(
        "The config of {} differs between the sides, so its cases may differ in their work and their caches.",
        name));
  }
}

void add_file_caveats(const std::vector<FileInfo>& files, std::vector<std::string>& notes,
                      std::vector<std::string>& objections) {
  for (const FileInfo& file : files) {
    if (!file.mended.empty())
      add_once(notes, fmt::format("Repaired {} while reading it: {}.", file.path, joined(file.mended)));
    for (const std::string& note : file.context.notes)
      add_once(notes, fmt::format("{}: {}.", file.path, note));
    if (!file.superseded_by.empty()) {
      add_once(objections,
               fmt::format("{} is out of date: a later run, in {}, did not finish. Finish it with "
                           "--resume, or delete that file.",
                           file.path, file.superseded_by));
    }
    if (!file.loss.empty()) {
      add_once(objections, fmt::format("{} is incomplete: {}. Only its {} could be used.", file.path,
                                       file.loss, counted(file.rows, "whole row")));
    }
  }
}

void add_kernel_caveats(Comparison& comparison) {
  std::size_t same = 0;
  std::size_t different = 0;
  std::size_t half_recorded = 0;
  std::size_t half_held = 0;
  for (const CaseComparison& pair : comparison.cases) {
    if (!pair.both_ok()) continue;
    if (pair.base->held.has_value() != pair.next->held.has_value()) ++half_held;
    if (!pair.base->kernels && !pair.next->kernels) continue;
    ++(!pair.base->kernels || !pair.next->kernels ? half_recorded
       : pair.base->kernels == pair.next->kernels ? same
                                                  : different);
  }
  if (same > 0) {
    comparison.notes.push_back(fmt::format("Both sides ran the same kernels in {}the {} that passed on both.",
                                           different + half_recorded > 0 ? fmt::format("{} of ", same)
                                           : same > 1                    ? "all "
                                                                         : "",
                                           counted(same + different + half_recorded, "case")));
  }
  add_for_cases(comparison.notes, half_recorded,
                "Only one side has a profile of {}, so their memory and kernels were not compared.");
  add_for_cases(comparison.notes, half_held,
                "Only one side measured the memory that the driver holds in {}, so that was not compared.");
}

void add_expected_kernel_caveats(Comparison& comparison, const CompareOptions& options) {
  for (const std::string& pattern : options.expected_kernels) {
    const bool in_base = ran_kernel(*comparison.base, pattern);
    const bool in_next = ran_kernel(*comparison.next, pattern);
    if (in_base || in_next) {
      const char* where = in_base == in_next ? "both sides"
                          : in_base          ? "the base side only"
                                             : "the new side only";
      comparison.notes.push_back(
          fmt::format("A kernel that matches {} ran on {}.", in_quotes(pattern), where));
    } else {
      comparison.objections.push_back(
          fmt::format("No kernel that matches {} was recorded on either side, so this did not test it.",
                      in_quotes(pattern)));
    }
  }
}

void add_pooling_caveats(Comparison& comparison, const CompareOptions& options) {
  const bool in_doubt = has_doubtful_slowdown(comparison, options.time.threshold);
  for (const auto& [label, side] : {std::pair{"base", comparison.base}, {"new", comparison.next}}) {
    // The parts of one run may differ in what they measure with, but the repeats of a case should not.
    if (!std::ranges::any_of(side->cases(),
                             [](const CaseSummary& summary) { return summary.attendance.tried > 1; }))
      continue;
    std::vector<std::string> order;
    auto values = collect_settings(side->files(), order);
    for (const std::string& what : order) {
      if (values[what].size() < 2) continue;
      const std::string mix = fmt::format(
          "The {} side mixes runs that differ in {} ({}), and they were pooled as if they were one.", label,
          what, joined(values[what], " and "));
      if (in_doubt) {
        comparison.objections.push_back(mix + " That may hide a slowdown, so compare runs of one build.");
      } else {
        comparison.notes.push_back(mix);
      }
    }
  }
}

void add_gate_caveats(Comparison& comparison, const CompareOptions& options) {
  // A figure that has gone, or is no longer a number, must not pass for one that has not changed. A plan has
  // fewer figures than a run by nature.
  const auto object_to_loss = [&](const std::string& figure, const auto& has) {
    const std::size_t lost = std::ranges::count_if(comparison.cases, [&](const CaseComparison& pair) {
      if (!pair.both_ok() || !has(*pair.base) || has(*pair.next)) return false;
      return comparison.base->file_of(*pair.base).context.mode ==
             comparison.next->file_of(*pair.next).context.mode;
    });
    if (lost > 0)
      comparison.objections.push_back(
          fmt::format("The new side has no usable {} for {} that had one.", figure, counted(lost, "case")));
  };
  const auto in_every_run = [](const CaseSummary& c, const std::string& name) {
    return c.counters.contains(name) && c.counters.at(name).rows >= c.passed_rows;
  };
  object_to_loss("time", [](const CaseSummary& c) { return c.timed_rows == c.passed_rows; });
  object_to_searches_without_edges(comparison);
  object_to_loss("workspace peak", [](const CaseSummary& c) { return c.workspace_bytes.has_value(); });
  object_to_loss("time per step", [](const CaseSummary& c) { return c.steps.size() == c.passed_rows; });
  for (const std::string& name : options.counters) {
    require_counter(comparison, name);
    object_to_loss(name, [&](const CaseSummary& c) { return in_every_run(c, name); });
  }
  for (const Budget& budget : options.budgets) {
    if (budget.bounded() == metric("time")) continue;
    object_to_loss(budget.key, [&](const CaseSummary& c) {
      return budget.figure_of(c) && (!c.counters.contains(budget.key) || in_every_run(c, budget.key));
    });
  }

  for (const Budget& budget : options.budgets) {
    if (std::ranges::any_of(comparison.next->cases(),
                            [&](const CaseSummary& c) { return budget.figure_of(c).has_value(); }))
      continue;
    // One file of budgets serves plans and runs of any subset, so a known metric may rightly be absent.
    if (std::ranges::count(kMetrics, budget.bounded()) == 0) require_counter(comparison, budget.key);
    comparison.notes.push_back(
        fmt::format("The budget on {} for {} applied to no case.", budget.key, in_quotes(budget.pattern)));
  }
}

}  // namespace headroom
