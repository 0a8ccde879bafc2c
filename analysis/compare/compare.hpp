#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "analysis/compare/budget.hpp"
#include "analysis/compare/change.hpp"
#include "analysis/compare/ratios.hpp"
#include "analysis/compare/side.hpp"

namespace headroom {

enum class Verdict { pass, regression, incomparable };

std::string_view to_string(Verdict verdict);

struct CompareOptions {
  TimeRules time;
  double memory_threshold = 0.10;
  int64_t memory_floor_bytes = kMiB;
  std::vector<std::string> counters;  ///< Checked for growth like the workspace, but with no floor.
  std::vector<Budget> budgets;
  std::vector<std::string> budget_files;
  std::vector<std::string> expected_kernels;  ///< Patterns for any part of a kernel's name.
  bool allow_missing = false;
  bool force = false;  ///< Compare even different GPUs.

  /// What each Side has to keep for these options.
  [[nodiscard]] std::set<std::string> needed_counters() const;
};

struct CaseComparison {
  const CaseSummary* base = nullptr;  ///< Null for a case that is only on the other side.
  const CaseSummary* next = nullptr;
  std::optional<TimeRatio> time;
  std::vector<Finding> findings;  ///< At most one of each kind, worst first.

  [[nodiscard]] const std::string& name() const { return (base != nullptr ? base : next)->name; }
  [[nodiscard]] bool is_matched() const { return base != nullptr && next != nullptr; }
  [[nodiscard]] bool both_tried() const { return is_matched() && base->was_tried() && next->was_tried(); }
  [[nodiscard]] bool both_ok() const {
    return is_matched() && base->status == Status::ok && next->status == Status::ok;
  }
  [[nodiscard]] const Interval* interval() const {
    return time && time->interval ? &*time->interval : nullptr;
  }
};

/// A setting that is not the same on both sides: the GPU, the driver, the build, the defects.
struct Difference {
  std::string what;
  std::string base;
  std::string next;
};

/// It points into both sides, which must outlive it.
struct Comparison {
  const Side* base = nullptr;
  const Side* next = nullptr;
  Verdict verdict = Verdict::pass;
  std::vector<std::string> objections;  ///< Reasons not to pass, other than the cases' own findings.
  std::vector<Difference> differences;
  std::vector<std::string> notes;  ///< How far to trust it: what was repaired, what ran, how time was judged.
  std::vector<CaseComparison> cases;
  TimeOverview times;
};

/// Throws InputError if the options name a counter that no row has.
Comparison compare(const Side& base, const Side& next, const CompareOptions& options = {});

/// Over the cases that were timed on both sides.
struct GeometricMean {
  double ratio = 1;
  std::size_t cases = 0;
};
GeometricMean geometric_mean(const std::vector<CaseComparison>& cases);

}  // namespace headroom
