#include "analysis/compare/compare.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "analysis/compare/caveats.hpp"
#include "analysis/compare/judge.hpp"

namespace headroom {
namespace {

/// The base's cases in their order, then those that only the new side has.
std::vector<CaseComparison> pair_up(const Side& base, const Side& next) {
  std::vector<CaseComparison> pairs;
  for (const CaseSummary& summary : base.cases()) pairs.push_back({&summary, next.find(summary.name)});
  for (const CaseSummary& summary : next.cases()) {
    if (base.find(summary.name) == nullptr) pairs.push_back({nullptr, &summary});
  }
  return pairs;
}

void estimate_times(Comparison& comparison, const TimeRules& rules) {
  std::vector<CaseComparison*> timed;
  std::vector<PairedRuns> runs;
  for (CaseComparison& pair : comparison.cases) {
    if (!pair.both_ok() || pair.base->runs.empty() || pair.next->runs.empty()) continue;
    timed.push_back(&pair);
    runs.push_back({pair.base->runs, pair.next->runs});
  }
  const Ratios ratios = estimate_ratios(runs, rules);
  for (std::size_t i = 0; i < timed.size(); ++i) timed[i]->time = ratios.cases[i];
  comparison.times = ratios.overview;
}

bool has_regression(const CaseComparison& pair) {
  return std::ranges::any_of(pair.findings, &Finding::is_regression);
}

bool on_different_gpus(const Side& base, const Side& next) {
  std::set<std::string> names;
  for (const Side* side : {&base, &next}) {
    for (const FileInfo& file : side->files()) {
      if (file.context.gpu) names.insert(file.context.gpu->name);
    }
  }
  return names.size() > 1;
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array kNames{"pass", "regression", "incomparable"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

std::set<std::string> CompareOptions::needed_counters() const {
  std::set<std::string> names(counters.begin(), counters.end());
  names.emplace(metric("ttft_ms").key);
  names.emplace(metric("token_p99_us").key);
  for (const Budget& budget : budgets) names.insert(budget.key);
  return names;
}

Comparison compare(const Side& base, const Side& next, const CompareOptions& options) {
  Comparison result{
      .base = &base, .next = &next, .differences = differences_between(base.files(), next.files())};
  add_file_caveats(base.files(), result.notes, result.objections);
  add_file_caveats(next.files(), result.notes, result.objections);
  const std::optional<std::string> obstacle = on_different_gpus(base, next)
                                                  ? "The files are from different GPUs"
                                                  : different_traces(result.differences);
  if (obstacle && !options.force) {
    result.verdict = Verdict::incomparable;
    result.objections.push_back(*obstacle + "; --force compares them anyway.");
    return result;
  }

  std::vector<CaseComparison>& cases = result.cases = pair_up(base, next);
  estimate_times(result, options.time);
  for (CaseComparison& pair : cases) pair.findings = judge(pair, options);
  add_model_caveats(result);
  add_pooling_caveats(result, options);
  add_kernel_caveats(result);
  add_expected_kernel_caveats(result, options);
  add_time_caveats(result, options);
  add_gate_caveats(result, options);

  if (std::ranges::none_of(cases, &CaseComparison::is_matched)) {
    result.verdict = Verdict::incomparable;
    result.objections.emplace_back("The two sides have no case in common.");
  } else if (!result.objections.empty() || std::ranges::any_of(cases, has_regression)) {
    result.verdict = Verdict::regression;
  } else if (std::ranges::none_of(cases, &CaseComparison::both_tried)) {
    result.verdict = Verdict::incomparable;
    result.objections.emplace_back("Every case was skipped on one side or both, so nothing was compared.");
  }
  return result;
}

GeometricMean geometric_mean(const std::vector<CaseComparison>& cases) {
  double log_sum = 0;
  std::size_t count = 0;
  for (const CaseComparison& pair : cases) {
    if (!pair.time) continue;
    log_sum += std::log(pair.time->ratio);
    ++count;
  }
  return {count > 0 ? std::exp(log_sum / static_cast<double>(count)) : 1, count};
}

}  // namespace headroom
