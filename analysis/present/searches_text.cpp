#include <algorithm>
#include <ostream>

#include <fmt/core.h>

#include "analysis/present/searches.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/table.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr std::size_t kForecastsShown = 3;
constexpr std::string_view kInterrupted =
    "The search was interrupted, so this is only what it had found by then.\n";

void print_heading(const std::string& subject, const std::string& gpu, std::ostream& out) {
  out << printable(subject + with_prefix(" on ", gpu)) << "\n\n";
}

void print_notes(const std::vector<std::string>& notes, std::ostream& out) {
  for (const std::string& note : notes) out << "Note: " << printable(note) << '\n';
}

std::string unsettled_change(const Search& found) {
  return fmt::format("{} a change between {} and {}",
                     found.interrupted ? "it was interrupted at" : "the trials ran out on",
                     with_commas(found.unsettled->first), with_commas(found.unsettled->second));
}

std::string verdict_without_cliff(const Search& found) {
  if (found.unsettled) return fmt::format("No answer: {}.", unsettled_change(found));
  if (const auto safe = found.safe_up_to()) {
    return fmt::format("No cliff {}up to {} {}.", found.interrupted ? "so far, " : "", found.range.axis(),
                       with_commas(*safe));
  }
  if (!found.trials.contains(found.range.low())) return "No answer yet.";
  for (const auto& [value, trial] : found.trials) {
    if (trial.outgrows) break;
    if (trial.is_real())
      return fmt::format("No cliff, but its status is {} from the start, at {}: {}",
                         to_string(trial.row.status), with_commas(value), trial.row.message);
  }
  return "No value could be tried.";
}

std::string coverage_of(const Search& found) {
  const SearchRange& range = found.range;
  const std::string values = range.step() == 1 ? "values"
                             : range.step() == SearchRange::kPowersOfTwo
                                 ? "powers of two"
                                 : "multiples of " + with_commas(range.step());
  const bool all = std::ssize(found.trials) == range.size();
  return fmt::format(
      "Tried {} of the {} {} from {} to {}.{}", with_commas(std::ssize(found.trials)),
      with_commas(range.size()), values, with_commas(range.low()), with_commas(range.high()),
      all ? "" : " A fault that begins and ends between two trials is not seen; --rungs tries more.");
}

void print_search(const Search& found, std::ostream& out) {
  print_heading(found.subject, found.gpu, out);
  for (const Cliff& cliff : found.cliffs) {
    const std::string change = cliff.time_ratio
                                   ? fmt::format("{:.2f} times the time", *cliff.time_ratio)
                                   : fmt::format("{} -> {}", to_string(cliff.from), to_string(cliff.to));
    out << fmt::format("{} between {} {} and {}: {}\n    {}\n", cliff.time_ratio ? "Speed cliff" : "Cliff",
                       printable(found.range.axis()), with_commas(cliff.below), with_commas(cliff.above),
                       change, printable(cliff.reason));
  }
  if (found.cliffs.empty()) out << printable(verdict_without_cliff(found)) << '\n';
  if (found.interrupted) out << kInterrupted;
  print_notes(found.notes, out << '\n');
  out << coverage_of(found) << '\n';
}

std::string what_ends_safety(const Search& found) {
  const auto safe = found.safe_up_to();
  if (found.interrupted) return "not known: it was interrupted";
  if (!safe) return found.trials.begin()->second.reason();
  if (!found.cliffs.empty() && found.cliffs.front().below == safe) return found.cliffs.front().reason;
  if (found.unsettled && found.unsettled->first == safe) return "not known: " + unsettled_change(found);
  const auto next = found.trials.upper_bound(*safe);
  return next == found.trials.end() ? "the end of the range" : next->second.set_aside;
}

void print_gpu_table(std::span<const Search> searches, std::ostream& out) {
  print_heading(searches.front().subject, "", out);
  Table table({{"GPU"},
               {"Largest safe " + searches.front().range.axis(), Table::Align::right},
               {"What happens above it"}});
  for (const Search& found : searches) {
    const auto safe = found.safe_up_to();
    table.add({found.gpu, safe ? with_commas(*safe) : "none", what_ends_safety(found)});
  }
  table.print(out);
  std::vector<std::string> common = searches.front().notes;
  for (const Search& found : searches)
    std::erase_if(common,
                  [&](const std::string& note) { return std::ranges::count(found.notes, note) == 0; });
  print_notes(common, out << '\n');
  out << "Not every value was tried. Search one GPU, with --gpu NAME, to see how many were.\n";
}

std::string limit_at(const FrontierPoint& point) {
  if (point.status == Status::ok) return "the end of the range";
  return point.broken_limit.empty() ? to_string(point.status) : point.broken_limit;
}

/// Successive values with the same edge share a line. The cause is given where a new limit takes over.
Table edge_table(const Frontier& frontier) {
  Table table({{frontier.second_axis, Table::Align::right},
               {"Largest safe " + frontier.range.axis(), Table::Align::right},
               {"Limit"}});
  const std::vector<FrontierPoint>& points = frontier.points;
  for (auto first = points.begin(); first != points.end();) {
    const auto past = std::find_if(first, points.end(), [&](const FrontierPoint& point) {
      return point.safe_up_to != first->safe_up_to || limit_at(point) != limit_at(*first);
    });
    const bool new_limit = first == points.begin() || limit_at(first[-1]) != limit_at(*first);
    table.add({with_commas(first->value) + (past - first > 1 ? " to " + with_commas(past[-1].value) : ""),
               first->safe_up_to ? with_commas(*first->safe_up_to) : "none", limit_at(*first)},
              new_limit ? first->reason : "");
    first = past;
  }
  return table;
}

/// Only those that could come before the first forecast. The JSON has them all.
void print_unpredicted(const Prediction& prediction, std::ostream& out) {
  std::size_t count = 0;
  for (const Unpredicted& unknown : prediction.unpredicted) {
    const bool matters = !unknown.limit || prediction.forecasts.empty() ||
                         unknown.earliest < prediction.forecasts.front().last_safe;
    if (!matters || ++count > kForecastsShown) continue;
    out << (count == 1 ? "\nNot predicted, and so possibly sooner:\n    " : "    ")
        << printable(unknown.reason);
    if (unknown.earliest)
      out << "; at its steepest so far it would last until " << with_commas(*unknown.earliest);
    out << '\n';
  }
  if (count > kForecastsShown)
    out << "    and " << count - kForecastsShown << " more, which --format json lists\n";
}

void print_confirmation(const Confirmation& confirmation, const std::string& axis, std::ostream& out) {
  out << (confirmation.holds ? "\nConfirmed:\n" : "\nNot confirmed:\n");
  for (const auto& [value, trial] : {confirmation.below, confirmation.above}) {
    out << printable(fmt::format("    {} = {} is {}{}", axis, with_commas(value), to_string(trial.status()),
                                 with_prefix(": ", trial.reason())))
        << '\n';
  }
}

void print_prediction(const Prediction& prediction, std::ostream& out) {
  print_heading(prediction.subject, prediction.gpu, out);
  if (!prediction.declined.empty()) out << "No prediction: " << printable(prediction.declined) << ".\n";
  const char* opening = "Prediction: the first limit is";
  for (const Forecast& forecast : first_few(prediction.forecasts, kForecastsShown)) {
    const std::string interval =
        forecast.low == forecast.high
            ? ""
            : fmt::format(" ({} to {})", with_commas(forecast.low), with_commas(forecast.high));
    out << fmt::format("{} {}, past {} = {}{}\n    {}\n", std::exchange(opening, "Then"),
                       forecast.limit_name(), printable(prediction.axis), with_commas(forecast.last_safe),
                       interval, printable(forecast.reason));
  }
  print_unpredicted(prediction, out);
  if (prediction.confirmation) print_confirmation(*prediction.confirmation, prediction.axis, out);
  print_notes(prediction.notes, out << '\n');
  if (prediction.forecasts.empty() || (prediction.confirmation && prediction.confirmation->holds)) return;
  out << fmt::format(
      "This is a fit to {} from {} to {}, not a measurement: larger sizes may take other kernels.\n",
      counted(prediction.values.size(), "run"), with_commas(prediction.values.front()),
      with_commas(prediction.values.back()));
}

}  // namespace

void print_searches(std::span<const Search> searches, std::ostream& out) {
  for (const char* gap = ""; !searches.empty(); gap = "\n") {
    const auto other = std::ranges::find_if(
        searches, [&](const Search& found) { return found.subject != searches.front().subject; });
    const std::span<const Search> alike(searches.begin(), other);
    if (alike.size() > 1) {
      print_gpu_table(alike, out << gap);
    } else {
      print_search(alike.front(), out << gap);
    }
    searches = searches.subspan(alike.size());
  }
}

void print_frontiers(std::span<const Frontier> frontiers, std::ostream& out) {
  const char* gap = "";
  for (const Frontier& frontier : frontiers) {
    print_heading(frontier.subject, frontier.gpu, out << std::exchange(gap, "\n"));
    if (!frontier.points.empty()) edge_table(frontier).print(out);
    if (frontier.was_interrupted()) out << kInterrupted;
    print_notes(frontier.notes, out << '\n');
    out << fmt::format(
        "Tried {} points of a grid of {} by {}. A fault that ends again at a larger {} may not be seen.\n",
        with_commas(frontier.trials), with_commas(frontier.range.size()),
        with_commas(std::ssize(frontier.second_values)), printable(frontier.range.axis()));
  }
}

void print_predictions(std::span<const Prediction> predictions, std::ostream& out) {
  const char* gap = "";
  for (const Prediction& prediction : predictions)
    print_prediction(prediction, out << std::exchange(gap, "\n"));
}

}  // namespace headroom
