#include "analysis/compare/symptom.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/text/names.hpp"

namespace headroom {
namespace {

using Showing = Symptom::Showing;

const Finding* regression_in(const CaseComparison& pair, Change change) {
  const auto found = std::ranges::find(pair.findings, change, &Finding::change);
  return found != pair.findings.end() && found->is_regression ? &*found : nullptr;
}

const CaseComparison* case_named(const Comparison& comparison, const std::string& name) {
  const auto found = std::ranges::find(comparison.cases, name, &CaseComparison::name);
  return found != comparison.cases.end() ? &*found : nullptr;
}

bool is_unsure_slowdown(const CaseComparison& pair) {
  return std::ranges::count(pair.findings, Change::unsure, &Finding::change) > 0 &&
         (!pair.time || pair.time->ratio > 1);
}

/// Of a sign that `pair` does not show as a regression.
Showing absence_in(const CaseComparison* pair, Change change, double bad_ratio) {
  if (change == Change::added || change == Change::missing) return Showing::absent;
  if (pair == nullptr || !pair->both_ok()) return Showing::hidden;
  if (change != Change::slower || !pair->time || bad_ratio <= 1) return Showing::absent;
  // A time that is not clearly slower must still be clearly unlike the bad commit's.
  if (pair->time->ratio > std::sqrt(bad_ratio)) return Showing::doubtful;
  const bool excludes_bad = pair->interval() != nullptr && pair->interval()->high < bad_ratio;
  return excludes_bad && !is_unsure_slowdown(*pair) ? Showing::absent : Showing::likely_absent;
}

}  // namespace

Symptom::Symptom(const Comparison& bad, const Comparison& control) {
  for (const CaseComparison& pair : bad.cases) {
    for (const Finding& finding : pair.findings) {
      if (!finding.is_regression) continue;
      const CaseComparison* in_control = case_named(control, pair.name());
      if (in_control != nullptr && regression_in(*in_control, finding.change) != nullptr) continue;
      signs_.emplace(pair.name(), Sign{finding.change, pair.time ? pair.time->ratio : 1});
    }
  }
  if (signs_.empty() && bad.verdict == Verdict::regression && control.objections.empty())
    objections_ = bad.objections;
}

Showing Symptom::in(const Comparison& comparison) const {
  if (comparison.verdict == Verdict::incomparable) return Showing::hidden;
  if (!signs_in(comparison).empty()) return Showing::present;
  Showing showing =
      signs_.empty() && has_unsure_slowdown(comparison) ? Showing::likely_absent : Showing::absent;
  for (const auto& [name, sign] : signs_)
    showing = std::max(showing, absence_in(case_named(comparison, name), sign.change, sign.time_ratio));
  return showing;
}

std::vector<std::string> Symptom::signs_in(const Comparison& comparison) const {
  if (!objections_.empty()) return comparison.objections;
  std::vector<std::string> lines;
  for (const CaseComparison& pair : comparison.cases) {
    for (auto [sign, past] = signs_.equal_range(pair.name()); sign != past; ++sign) {
      if (const Finding* finding = regression_in(pair, sign->second.change))
        lines.push_back(fmt::format("{}: {}{}", to_string(finding->change), pair.name(),
                                    with_prefix(": ", finding->detail)));
    }
  }
  return lines;
}

bool has_unsure_slowdown(const Comparison& comparison) {
  return std::ranges::any_of(comparison.cases, is_unsure_slowdown);
}

}  // namespace headroom
