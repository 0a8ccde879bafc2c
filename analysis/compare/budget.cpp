#include "analysis/compare/budget.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

double read_bound(const JsonValue& json) {
  const Metric bounded = metric_or_counter(json.key());
  const bool is_time = bounded == metric("time");
  if (is_time && json.is_number()) json.fail("give the time with its unit, such as \"250us\"");
  if (json.is_number()) return json.as<double>();
  const auto text = json.as<std::string>();
  if (const auto number = to_number(text); number && std::isfinite(*number)) return *number;
  const auto unit = bounded.seconds_per_unit();
  return json.blaming(
      [&] { return unit ? parse_seconds(text) / *unit : static_cast<double>(parse_bytes(text)); });
}

void read_entry(const JsonValue& entry, std::vector<Budget>& budgets) {
  enum Field { cases, max, min };
  constexpr std::array<std::string_view, 3> kKeys{"cases", "max", "min"};
  const std::size_t first = budgets.size();
  std::string pattern = "*";
  for (const auto& [key, member] : entry.members_among("key", kKeys)) {
    if (key == cases) {
      pattern = member.as<std::string>();
      continue;
    }
    for (const JsonValue& bound : member.members())
      budgets.push_back(
          {.key = std::string(bound.key()), .is_upper = key == max, .bound = read_bound(bound)});
  }
  if (budgets.size() == first) entry.fail(R"(a budget needs a "max" or a "min")");
  for (std::size_t i = first; i < budgets.size(); ++i) budgets[i].pattern = pattern;
}

}  // namespace

std::optional<double> Budget::figure_of(const CaseSummary& summary) const {
  if (summary.status == Status::skipped || !matches(pattern, summary.name)) return std::nullopt;
  if (bounded() == metric("time") && !summary.runs.empty()) {
    const auto [fastest, slowest] = std::ranges::minmax(summary.runs, {}, &RunTime::log_seconds);
    return std::exp((is_upper ? slowest : fastest).log_seconds);
  }
  if (bounded() == metric("shared_margin_bytes") && summary.shared)
    return static_cast<double>(summary.shared->free_bytes());
  const auto counter = summary.counters.find(key);
  if (counter == summary.counters.end()) return std::nullopt;
  return is_upper ? counter->second.most : counter->second.least;
}

std::optional<std::string> Budget::breach_by(const CaseSummary& summary) const {
  const std::optional<double> figure = figure_of(summary);
  // Times have been through logarithms, or through a change of unit.
  const double rounding = bounded().seconds_per_unit() ? 1e-9 * bound : 0;
  if (!figure || (is_upper ? *figure - bound : bound - *figure) <= rounding) return std::nullopt;
  return fmt::format("{} is {}; the budget is {} {}", key, bounded().readable(*figure),
                     is_upper ? "at most" : "at least", bounded().readable(bound));
}

std::vector<Budget> read_budgets(const JsonValue& file) {
  std::vector<Budget> budgets;
  const JsonValue entries = file.at("budgets");
  for (const JsonValue& entry : entries.items()) read_entry(entry, budgets);
  if (budgets.empty()) entries.fail("the list is empty");
  return budgets;
}

}  // namespace headroom
