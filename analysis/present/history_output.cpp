#include "analysis/present/history_output.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/core.h>

#include "analysis/report/page.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/table.hpp"

namespace headroom {

std::span<const EmbeddedFile> history_scripts();

namespace {

std::string commit_of(const FileInfo& file) { return file.context.git ? file.context.git->commit : ""; }

std::string standing_in_words(const HistoryStep& step) {
  return fmt::format("{}{}{}", step.is_worse ? "worse" : "better", step.change.is_creep ? ", by creep" : "",
                     step.stands ? "" : ", since undone");
}

std::string change_in_words(const Metric& figure, const LevelChange& change) {
  const bool has_ratio = change.before > 0 && change.after > 0;
  return fmt::format("{} -> {}{}", figure.readable(change.before), figure.readable(change.after),
                     has_ratio ? " (" + readable_ratio(change.after / change.before) + ")" : "");
}

std::string history_summary(const History& history) {
  std::set<std::string_view> names;
  for (const Series& series : history.series) names.insert(series.name);
  const auto standing = std::ranges::count_if(
      history.steps, [](const HistoryStep& step) { return step.is_worse && step.stands; });
  return fmt::format("{} of {}: {}, {} for the worse and still standing.",
                     counted(history.files.size(), "file"), counted(names.size(), "case"),
                     counted(history.steps.size(), "step"), standing);
}

Json::Members history_members(const History& history) {
  const auto step_json = [&](const HistoryStep& step) {
    const Series& series = history.series[step.series];
    const FileInfo& file = history.files[step.file];
    return Json{{"name", series.name},
                {"metric", series.metric.key},
                {"commit", text_or_null(commit_of(file))},
                {"file", file.path},
                {"before", step.change.before},
                {"after", step.change.after},
                {"unit", series.metric.unit},
                {"kind", step.change.is_creep ? "creep" : "step"},
                {"worse", step.is_worse},
                {"stands", step.stands},
                {"gpu", text_or_null(series.gpu)}};
  };
  const auto file_json = [](const FileInfo& file) {
    return Json{{"file", file.path},
                {"commit", text_or_null(commit_of(file))},
                {"date", text_or_null(file.context.date)}};
  };
  return {{"steps", collect(history.steps, step_json)},
          {"files", collect(history.files, file_json)},
          {"objections", history.objections},
          {"notes", history.notes}};
}

}  // namespace

void print_text(const History& history, std::ostream& out) {
  const bool several_gpus = std::ranges::any_of(
      history.series, [&](const Series& series) { return series.gpu != history.series.front().gpu; });
  Table table({{"Step"}, {"Metric"}, {"Change"}, {"Commit"}, {"File"}, {"GPU"}, {"Case"}});
  for (const HistoryStep& step : history.steps) {
    const Series& series = history.series[step.series];
    const FileInfo& file = history.files[step.file];
    table.add({standing_in_words(step), std::string(series.metric.key),
               change_in_words(series.metric, step.change), commit_of(file).substr(0, 10), file.path,
               several_gpus ? series.gpu : "", series.name});
  }
  if (!history.steps.empty()) {
    table.print(out);
    out << '\n';
  }
  for (const auto* lines : {&history.notes, &history.objections}) {
    for (const std::string& line : *lines) out << printable(line) << '\n';
  }
  out << history_summary(history) << '\n';
}

void print_json(const History& history, std::ostream& out) {
  out << Json(history_members(history)).text() << '\n';
}

std::string history_page(const History& history) {
  std::vector<std::vector<Json>> marks(history.series.size());
  for (const HistoryStep& step : history.steps) {
    marks[step.series].push_back(
        {{"file", step.file},
         {"is_regression", step.is_worse && step.stands},
         {"text", standing_in_words(step) + ": " +
                      change_in_words(history.series[step.series].metric, step.change)}});
  }
  std::vector<Json> charts;
  for (std::size_t i = 0; i < history.series.size(); ++i) {
    const Series& series = history.series[i];
    if (std::ranges::max(series.values) == 0) continue;  // It never failed, or never had a workspace.
    charts.push_back({{"name", series.name},
                      {"gpu", series.gpu},
                      {"label", series.metric.label},
                      {"unit", series.metric.unit},
                      {"files", series.files},
                      {"values", series.values},
                      {"marks", marks[i]}});
  }
  Json::Members data = history_members(history);
  data.insert(data.end(), {{"summary", history_summary(history)}, {"series", charts}});
  return page_with(history_scripts(), data);
}

}  // namespace headroom
