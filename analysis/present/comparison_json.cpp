#include <ostream>

#include "analysis/json/build.hpp"
#include "analysis/present/comparison.hpp"
#include "analysis/present/rerun.hpp"

namespace headroom {
namespace {

Json to_json(const CaseSummary* summary) {
  if (summary == nullptr) return nullptr;
  Json json = object_for(6);
  json["status"] = to_string(summary->status);
  if (!summary->runs.empty()) json["time_us"] = mean_seconds(summary->runs) * 1e6;
  put(json, "workspace_peak_bytes", summary->workspace_bytes);
  if (summary->held) {
    json["held_peak_bytes"] = summary->held->total_bytes;
    json["driver_peak_bytes"] = summary->held->driver_bytes;
  }
  put(json, "kernels", summary->kernels);
  return json;
}

Json to_json(const CaseComparison& pair, const Commands& commands) {
  Json changes = Json::array();
  Json details = Json::object();
  for (const Finding& finding : pair.findings) {
    changes.push_back(to_string(finding.change));
    put(details, to_string(finding.change).data(), finding.detail);
  }
  const Interval* interval = pair.interval();
  Json json = object_for(9);
  json["name"] = pair.name();
  json["changes"] = std::move(changes);
  json["time_ratio"] = pair.time ? Json(pair.time->ratio) : Json();
  json["time_interval"] = interval != nullptr ? Json::array({interval->low, interval->high}) : Json();
  json["base"] = to_json(pair.base);
  json["new"] = to_json(pair.next);
  put(json, "details", std::move(details));
  put(json, "rerun", commands.rerun);
  put(json, "nsight", commands.nsight);
  return json;
}

/// Prints `head` with its closing brace left off, and opens a list under one more key.
void open_list(const Json& head, const char* key, std::ostream& out) {
  std::string text = dump(head);
  text.back() = ',';
  out << text << "\n\"" << key << "\":[";
}

/// Case by case, since one tree for 100,000 cases would take more memory than the comparison.
void print_cases(Json head, const std::vector<CaseComparison>& cases, const Comparison* for_commands,
                 std::ostream& out) {
  const GeometricMean mean = geometric_mean(cases);
  head["timed_cases"] = mean.cases;
  head["geomean_time_ratio"] = mean.cases > 0 ? Json(mean.ratio) : Json();
  open_list(head, "cases", out);
  const char* separator = "\n";
  for (const CaseComparison& pair : cases) {
    const bool wants_commands = for_commands != nullptr && !pair.findings.empty();
    out << std::exchange(separator, ",\n")
        << dump(to_json(pair, wants_commands ? commands_for(pair, *for_commands) : Commands{}));
  }
  out << "\n]}";
}

}  // namespace

void print_json(const Comparison& comparison, std::ostream& out) {
  Json differences = Json::array();
  for (const auto& [what, base, next] : comparison.differences) {
    differences.push_back({{"what", what}, {"base", base}, {"new", next}});
  }
  print_cases({{"verdict", to_string(comparison.verdict)},
               {"objections", comparison.objections},
               {"differences", differences},
               {"notes", comparison.notes}},
              comparison.cases, &comparison, out);
  out << '\n';
}

void print_json(const AxisComparison& comparison, std::ostream& out) {
  open_list({{"verdict", to_string(comparison.verdict)},
             {"axis", comparison.axis},
             {"baseline", comparison.baseline},
             {"objections", comparison.objections},
             {"notes", comparison.notes}},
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
