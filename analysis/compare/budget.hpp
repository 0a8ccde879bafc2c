#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/compare/side.hpp"
#include "analysis/json/document.hpp"

namespace headroom {

/// A fixed bound on one figure of the cases that fit a pattern.
struct Budget {
  std::string pattern;
  std::string metric;  ///< "time", "shared_margin_bytes", or any counter.
  bool is_upper = true;
  double bound = 0;

  /// The figure in the run that is nearest to breaking the bound, if the case fits the pattern and has it.
  [[nodiscard]] std::optional<double> figure_of(const CaseSummary& summary) const;
  /// "workspace_peak_bytes is 13.4 GB; the budget is at most 101 MB", or nothing if the budget is kept.
  [[nodiscard]] std::optional<std::string> breach_by(const CaseSummary& summary) const;
};

/// {"budgets": [{"cases": "fmha/*", "max": {"workspace_peak_bytes": "101MB"}, "min": {...}}]}
std::vector<Budget> read_budgets(const JsonValue& file);

/// A counter's value with the unit that its name implies.
std::string readable_metric(std::string_view metric, double value);

}  // namespace headroom
