#include "analysis/compare/budget.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

/// The unit, in seconds, of a counter whose name ends in one, as `tpot_ms` and `gpu_time_us` do.
std::optional<double> seconds_per_unit(std::string_view metric) {
  for (const auto& [ending, seconds] : {std::pair{"_ms", 1e-3}, {"_us", 1e-6}, {"_ns", 1e-9}}) {
    if (metric.ends_with(ending)) return seconds;
  }
  return std::nullopt;
}

double read_bound(const JsonValue& json) {
  if (json.key() == "time" && json.is_number()) json.fail("give the time with its unit, such as \"250us\"");
  if (json.is_number()) return json.as<double>();
  const auto text = json.as<std::string>();
  if (json.key() == "time") return json.blaming([&] { return parse_seconds(text); });
  if (const auto number = to_number(text); number && std::isfinite(*number)) return *number;
  if (const auto unit = seconds_per_unit(json.key()))
    return json.blaming([&] { return parse_seconds(text); }) / *unit;
  return static_cast<double>(json.blaming([&] { return parse_bytes(text); }));
}

void read_entry(const JsonValue& entry, std::vector<Budget>& budgets) {
  constexpr std::array<std::string_view, 3> kKeys{"cases", "max", "min"};
  const std::size_t first = budgets.size();
  std::string pattern = "*";
  for (const JsonValue& member : entry.members()) {
    const std::string_view key =
        kKeys.at(member.blaming([&] { return require_name("key", member.key(), kKeys); }));
    if (key == "cases") {
      pattern = member.as<std::string>();
      continue;
    }
    for (const JsonValue& bound : member.members()) {
      const double value = read_bound(bound);
      budgets.push_back({.metric = std::string(bound.key()), .is_upper = key == "max", .bound = value});
    }
  }
  if (budgets.size() == first) entry.fail(R"(a budget needs a "max" or a "min")");
  for (std::size_t i = first; i < budgets.size(); ++i) budgets[i].pattern = pattern;
}

}  // namespace

std::optional<double> Budget::figure_of(const CaseSummary& summary) const {
  if (summary.status == Status::skipped || !matches(pattern, summary.name)) return std::nullopt;
  if (metric == "time" && !summary.runs.empty()) {
    const auto [fastest, slowest] =
        std::minmax_element(summary.runs.begin(), summary.runs.end(),
                            [](const RunTime& a, const RunTime& b) { return a.log_seconds < b.log_seconds; });
    return std::exp((is_upper ? slowest : fastest)->log_seconds);
  }
  if (metric == "shared_margin_bytes" && summary.shared)
    return static_cast<double>(summary.shared->free_bytes());
  const auto counter = summary.counters.find(metric);
  if (counter == summary.counters.end()) return std::nullopt;
  return is_upper ? counter->second.most : counter->second.least;
}

std::optional<std::string> Budget::breach_by(const CaseSummary& summary) const {
  const std::optional<double> figure = figure_of(summary);
  // Times have been through logarithms, or through a change of unit.
  const double rounding = metric == "time" || seconds_per_unit(metric) ? 1e-9 * bound : 0;
  if (!figure || (is_upper ? *figure - bound : bound - *figure) <= rounding) return std::nullopt;
  return fmt::format("{} is {}; the budget is {} {}", metric, readable_metric(metric, *figure),
                     is_upper ? "at most" : "at least", readable_metric(metric, bound));
}

std::vector<Budget> read_budgets(const JsonValue& file) {
  std::vector<Budget> budgets;
  const JsonValue entries = file.at("budgets");
  for (const JsonValue& entry : entries.items()) read_entry(entry, budgets);
  if (budgets.empty()) entries.fail("the list is empty");
  return budgets;
}

std::string readable_metric(std::string_view metric, double value) {
  if (metric == "time") return readable_seconds(value);
  if (const auto unit = seconds_per_unit(metric); unit && value > 0) return readable_seconds(value * *unit);
  if (metric.ends_with("bytes") && std::abs(value) < 0x1p62) {
    const int64_t bytes = std::llround(value);
    return std::abs(bytes) < kMiB ? with_commas(bytes) + " B" : readable_bytes(bytes);
  }
  return fmt::format("{:g}", value);
}

}  // namespace headroom
