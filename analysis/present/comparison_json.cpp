#include <ostream>

#include "analysis/collect.hpp"
#include "analysis/json/json.hpp"
#include "analysis/present/comparison.hpp"
#include "analysis/present/rerun.hpp"

namespace headroom {
namespace {

Json summary_json(const CaseSummary* summary) {
  if (summary == nullptr) return {};
  return {{"status", summary->status},
          {"time_us", summary->runs.empty() ? Json() : mean_seconds(summary->runs) * 1e6},
          {"workspace_peak_bytes", summary->workspace_bytes},
          {"held_peak_bytes", summary->held ? summary->held->total_bytes : Json()},
          {"driver_peak_bytes", summary->held ? summary->held->driver_bytes : Json()},
          {"kernels", summary->kernels}};
}

Json case_json(const CaseComparison& pair, const Commands& commands) {
  Json::Members details;
  for (const Finding& finding : pair.findings) {
    if (!finding.detail.empty()) details.push_back({to_string(finding.change), finding.detail});
  }
  const Interval* interval = pair.interval();
  return {
      {"name", pair.name()},
      {"changes", collect(pair.findings, &Finding::change)},
      {"time_ratio", or_null(pair.time ? pair.time->ratio : Json())},
      {"time_interval", or_null(interval != nullptr ? std::array{interval->low, interval->high} : Json())},
      {"base", or_null(summary_json(pair.base))},
      {"new", or_null(summary_json(pair.next))},
      {"details", unless_empty(details)},
      {"rerun", unless_empty(commands.rerun)},
      {"nsight", unless_empty(commands.nsight)}};
}

/// Prints `head` with its closing brace left off, and opens a list under one more key.
void open_list(const Json& head, const char* key, std::ostream& out) {
  out << head.text().substr(0, head.text().size() - 1) << ",\n\"" << key << "\":[";
}

/// Prints case by case, since the whole text for 100,000 cases would take more memory than the comparison.
void print_cases(Json::Members head, const std::vector<CaseComparison>& cases, const Comparison* for_commands,
                 std::ostream& out) {
  const GeometricMean mean = geometric_mean(cases);
  head.push_back({"timed_cases", mean.cases});
  head.push_back({"geomean_time_ratio", or_null(mean.cases > 0 ? mean.ratio : Json())});
  open_list(head, "cases", out);
  const char* separator = "\n";
  for (const CaseComparison& pair : cases) {
    const bool wants_commands = for_commands != nullptr && !pair.findings.empty();
    out << std::exchange(separator, ",\n")
        << case_json(pair, wants_commands ? commands_for(pair, *for_commands) : Commands{}).text();
  }
  out << "\n]}";
}

}  // namespace

void print_json(const Comparison& comparison, std::ostream& out) {
  const auto difference_json = [](const Difference& d) {
    return Json{{"what", d.what}, {"base", d.base}, {"new", d.next}};
  };
  print_cases({{"verdict", comparison.verdict},
               {"objections", comparison.objections},
               {"differences", collect(comparison.differences, difference_json)},
               {"notes", comparison.notes}},
              comparison.cases, &comparison, out);
  out << '\n';
}

void print_json(const AxisComparison& comparison, std::ostream& out) {
  const auto standing_json = [](const Standing& standing) {
    return Json{{"name", standing.name},
                {"winner", standing.winner},
                {"tied", standing.tied},
                {"best_other", unless_empty(standing.best_other)},
                {"baseline_ratio", standing.baseline_ratio}};
  };
  open_list({{"verdict", comparison.verdict},
             {"axis", comparison.axis},
             {"baseline", comparison.baseline},
             {"objections", comparison.objections},
             {"notes", comparison.notes},
             {"winners", collect(comparison.standings, standing_json)}},
            "variants", out);
  const char* separator = "\n";
  for (const AxisComparison::Variant& variant : comparison.variants) {
    out << std::exchange(separator, ",\n");
    print_cases({{"value", variant.value}, {"unmatched_cases", variant.unmatched}}, variant.cases, nullptr,
                out);
  }
  out << "\n]}\n";
}

}  // namespace headroom
