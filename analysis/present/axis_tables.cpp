// `compare --by` as a table for each value of the axis, for a terminal and for Markdown.

#include <cmath>
#include <cstdint>
#include <map>
#include <sstream>

#include <fmt/core.h>

#include "analysis/present/comparison.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/table.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

using Variant = AxisComparison::Variant;

std::string time_or_status(const CaseSummary& summary) {
  const bool timed = summary.status == Status::ok && !summary.runs.empty();
  return timed ? readable_seconds(mean_seconds(summary.runs)) : to_string(summary.status);
}

std::string workspaces_of(const CaseComparison& pair) {
  if (!pair.base->workspace_bytes || !pair.next->workspace_bytes) return "";
  return fmt::format("{} -> {}", readable_bytes(*pair.base->workspace_bytes),
                     readable_bytes(*pair.next->workspace_bytes));
}

Table table_of(const AxisComparison& comparison, const Variant& variant, std::size_t most_rows) {
  constexpr auto kRight = Table::Align::right;
  Table table({{comparison.baseline, kRight},
               {variant.value, kRight},
               {"Ratio", kRight},
               {"Interval", kRight},
               {"Workspace", kRight},
               {"Case"}});
  for (const CaseComparison& pair : first_few(variant.cases, most_rows)) {
    const Interval* interval = pair.interval();
    table.add({time_or_status(*pair.base), time_or_status(*pair.next),
               pair.time ? fmt::format("{:.3f}", pair.time->ratio) : "",
               interval != nullptr ? fmt::format("{:.3f} to {:.3f}", interval->low, interval->high) : "",
               workspaces_of(pair), pair.name()});
  }
  return table;
}

/// " (decode 1.050, fmha 1.113)", where the names start with a few different operations.
std::string means_by_operation(const Variant& variant) {
  constexpr std::size_t kMostOperations = 4;
  std::map<std::string, std::vector<CaseComparison>> operations;
  for (const CaseComparison& pair : variant.cases) {
    if (pair.time) operations[pair.name().substr(0, pair.name().find('/'))].push_back(pair);
    if (operations.size() > kMostOperations) return "";
  }
  if (operations.size() < 2 || operations.size() == geometric_mean(variant.cases).cases) return "";
  const auto mean_of = [](const auto& entry) {
    return fmt::format("{} {:.3f}", entry.first, geometric_mean(entry.second).ratio);
  };
  return fmt::format(" ({})", joined(collect(operations, mean_of)));
}

std::string summary_of(const AxisComparison& comparison, const Variant& variant) {
  const GeometricMean mean = geometric_mean(variant.cases);
  std::string text = fmt::format("{} {} against {}: ", comparison.axis, variant.value, comparison.baseline);
  text += mean.cases == 0
              ? "no case has a time for both"
              : fmt::format("the ratio of times is {:.3f}, as the geometric mean of {} timed for both",
                            mean.ratio, counted(mean.cases, "case"));
  text += means_by_operation(variant);
  if (variant.unmatched > 0)
    text += fmt::format("; {} left out", counted(variant.unmatched, "unmatched case"));
  return text + ".";
}

/// Backends are rivals, so each shape has a winner.
bool has_winners(const AxisComparison& comparison) {
  return comparison.axis == "backend" && !comparison.standings.empty();
}

Table winners_table(const AxisComparison& comparison, std::size_t most_rows) {
  const bool several = comparison.variants.size() > 1;
  Table table({{"Winner"},
               {"Time", Table::Align::right},
               {"Best other"},
               {comparison.baseline + " / best other", Table::Align::right},
               {"Case"}});
  for (const Standing& shape : first_few(comparison.standings, most_rows)) {
    table.add({shape.winner + with_prefix(", tied with ", joined(shape.tied)),
               readable_seconds(shape.seconds), several ? shape.best_other : "",
               several && shape.baseline_ratio ? fmt::format("{:.3f}", *shape.baseline_ratio) : "",
               shape.name});
  }
  return table;
}

std::string winners_summary(const AxisComparison& comparison) {
  std::map<std::string, std::size_t> wins;
  std::map<std::string, std::pair<double, double>> operations;  // The sum of log ratios, and their count.
  for (const Standing& shape : comparison.standings) {
    ++wins[shape.winner];
    if (!shape.baseline_ratio) continue;
    auto& [log_sum, count] = operations[shape.name.substr(0, shape.name.find('/'))];
    log_sum += std::log(*shape.baseline_ratio);
    ++count;
  }
  const auto wins_of = [](const auto& entry) { return fmt::format("{} {}", entry.first, entry.second); };
  const auto mean_of = [](const auto& entry) {
    return fmt::format("{} {:.3f}", entry.first, std::exp(entry.second.first / entry.second.second));
  };
  std::string text = fmt::format("Shapes won: {}.", joined(collect(wins, wins_of)));
  if (comparison.variants.size() > 1 && !operations.empty()) {
    text += fmt::format(" Time of {} over the best of the others, as a geometric mean: {}.",
                        comparison.baseline, joined(collect(operations, mean_of)));
  }
  return text;
}

std::string markdown_of(const AxisComparison& comparison, std::size_t most_rows) {
  std::ostringstream out;
  for (const auto* lines : {&comparison.objections, &comparison.notes}) {
    for (const std::string& line : *lines) out << "- " << markdown_text(line) << '\n';
  }
  if (has_winners(comparison)) {
    out << "\n**" << markdown_text(winners_summary(comparison)) << "**\n\n";
    if (most_rows > 0) winners_table(comparison, most_rows).print_markdown(out);
  }
  for (const Variant& variant : comparison.variants) {
    out << "\n**" << markdown_text(summary_of(comparison, variant)) << "**\n\n";
    if (variant.cases.empty() || most_rows == 0) continue;
    table_of(comparison, variant, most_rows).print_markdown(out);
    if (variant.cases.size() > most_rows)
      out << "\nand " << counted(variant.cases.size() - most_rows, "more case") << '\n';
  }
  return out.str();
}

}  // namespace

void print_text(const AxisComparison& comparison, std::ostream& out) {
  for (const std::string& note : comparison.notes) out << printable(note) << '\n';
  for (const Variant& variant : comparison.variants) {
    if (variant.cases.empty()) continue;
    table_of(comparison, variant, SIZE_MAX).print(out);
    out << '\n';
  }
  if (has_winners(comparison)) {
    winners_table(comparison, SIZE_MAX).print(out);
    out << '\n' << printable(winners_summary(comparison)) << '\n';
  }
  for (const Variant& variant : comparison.variants)
    out << printable(summary_of(comparison, variant)) << '\n';
  for (const std::string& objection : comparison.objections) out << printable(objection) << '\n';
}

void print_markdown(const AxisComparison& comparison, bool all, std::ostream& out) {
  std::size_t most_rows = all ? SIZE_MAX : 256;
  std::string text = markdown_of(comparison, most_rows);
  while (!all && text.size() > kMaxCommentBytes && most_rows > 0)
    text = markdown_of(comparison, most_rows /= 2);
  out << text;
}

}  // namespace headroom
