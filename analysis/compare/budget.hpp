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
  std::string key;  ///< Of a metric, or of any other counter.
  bool is_upper = true;
  double bound = 0;

  [[nodiscard]] Metric bounded() const { return metric_or_counter(key); }

  /// The figure in the run that is nearest to breaking the bound, if the case fits the pattern and has it.
  [[nodiscard]] std::optional<double> figure_of(const CaseSummary& summary) const;
  /// "workspace_peak_bytes is 13.4 GB; the budget is at most 101 MB", or nothing if the budget is kept.
  [[nodiscard]] std::optional<std::string> breach_by(const CaseSummary& summary) const;
};

/// {"budgets": [{"cases": "fmha/*", "max": {"workspace_peak_bytes": "101MB"}, "min": {...}}]}
std::vector<Budget> read_budgets(const JsonValue& file);

}  // namespace headroom
