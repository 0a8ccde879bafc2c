// A search over two axes, as text and as JSON.

#include <algorithm>
#include <ostream>

#include <fmt/core.h>

#include "analysis/json/json.hpp"
#include "analysis/present/searches.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/table.hpp"

namespace headroom {
namespace {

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

}  // namespace

void print_frontiers(std::span<const Frontier> frontiers, std::ostream& out) {
  const char* gap = "";
  for (const Frontier& frontier : frontiers) {
    out << std::exchange(gap, "\n")
        << printable(frontier.subject + (frontier.gpu.empty() ? "" : " on " + frontier.gpu)) << "\n\n";
    if (!frontier.points.empty()) edge_table(frontier).print(out);
    if (frontier.was_interrupted())
      out << "The search was interrupted, so this is only what it had found by then.\n";
    out << '\n';
    for (const std::string& note : frontier.notes) out << "Note: " << printable(note) << '\n';
    out << fmt::format(
        "Tried {} points of a grid of {} by {}. A fault that ends again at a larger {} may not be seen.\n",
        with_commas(frontier.trials), with_commas(frontier.range.size()),
        with_commas(std::ssize(frontier.second_values)), printable(frontier.range.axis()));
  }
}

void write_frontiers(std::span<const Frontier> frontiers, std::ostream& out) {
  int64_t trials = 0;
  std::vector<Json> points;
  std::vector<Json> searches;
  for (const Frontier& frontier : frontiers) {
    const Json gpu = or_null(unless_empty(frontier.gpu));
    trials += frontier.trials;
    searches.push_back({{"subject", frontier.subject},
                        {"gpu", gpu},
                        {"interrupted", frontier.was_interrupted()},
                        {"notes", frontier.notes}});
    for (const FrontierPoint& point : frontier.points) {
      points.push_back({{"value", point.value},
                        {"safe_up_to", or_null(point.safe_up_to)},
                        {"broken_limit", or_null(unless_empty(point.broken_limit))},
                        {"status", point.status},
                        {"reason", point.reason},
                        {"subject", frontier.subject},
                        {"gpu", gpu}});
    }
  }
  const Json json{{"axis", frontiers.front().range.axis()},
                  {"second_axis", frontiers.front().second_axis},
                  {"trials", trials},
                  {"frontier", points},
                  {"searches", searches}};
  out << json.text() << '\n';
}

}  // namespace headroom
