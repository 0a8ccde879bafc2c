#include <ostream>

#include "analysis/json/build.hpp"
#include "analysis/present/searches.hpp"

namespace headroom {
namespace {

Json or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json to_json(const Cliff& cliff, const Search& found) {
  return {{"below", cliff.below},
          {"above", cliff.above},
          {"from", to_string(cliff.from)},
          {"to", to_string(cliff.to)},
          {"broken_limit", cliff.broken_limit ? Json(to_string(*cliff.broken_limit)) : Json()},
          {"kernel", or_null(cliff.kernel)},
          {"reason", cliff.reason},
          {"subject", found.subject},
          {"gpu", or_null(found.gpu)}};
}

Json to_json(const Search& found) {
  Json tried = Json::array();
  for (const auto& [value, trial] : found.trials) {
    Json& entry = tried.emplace_back(Json{
        {"value", value}, {"status", trial.set_aside.empty() ? to_string(trial.row.status) : "skipped"}});
    put(entry, "workspace_peak_bytes", trial.row.workspace_peak_bytes);
    put(entry, "held_peak_bytes", trial.row.held_peak_bytes);
  }
  Json flaky = Json::array();
  for (const auto& [value, attempts] : found.flaky) {
    Json statuses = Json::array();
    for (const Row& attempt : attempts) statuses.push_back(to_string(attempt.status));
    flaky.push_back({{"value", value}, {"statuses", std::move(statuses)}});
  }
  const auto safe = found.safe_up_to();
  return {{"subject", found.subject},
          {"gpu", or_null(found.gpu)},
          {"safe_up_to", safe ? Json(*safe) : Json()},
          {"unsettled", found.unsettled.has_value()},
          {"interrupted", found.interrupted},
          {"flaky", std::move(flaky)},
          {"untried", found.range.size() - std::ssize(found.trials)},
          {"notes", found.notes},
          {"tried", std::move(tried)}};
}

Json to_json(const Prediction& prediction) {
  Json limits = Json::array();
  for (const Forecast& forecast : prediction.forecasts) {
    limits.push_back({{"limit", forecast.limit},
                      {"kernel", or_null(forecast.kernel)},
                      {"last_safe", forecast.last_safe},
                      {"reason", forecast.reason}});
  }
  return {{"subject", prediction.subject},  {"gpu", or_null(prediction.gpu)},
          {"fitted_to", prediction.values}, {"declined", or_null(prediction.declined)},
          {"limits", std::move(limits)},    {"notes", prediction.notes}};
}

}  // namespace

void write_searches(std::span<const Search> searches, std::ostream& out) {
  std::size_t trials = 0;
  Json cliffs = Json::array();
  Json details = Json::array();
  for (const Search& found : searches) {
    trials += found.trials.size();
    for (const Cliff& cliff : found.cliffs) cliffs.push_back(to_json(cliff, found));
    details.push_back(to_json(found));
  }
  out << dump({{"axis", searches.front().range.axis()},
               {"trials", trials},
               {"cliffs", std::move(cliffs)},
               {"searches", std::move(details)}})
      << '\n';
}

void write_predictions(std::span<const Prediction> predictions, std::ostream& out) {
  Json details = Json::array();
  for (const Prediction& prediction : predictions) details.push_back(to_json(prediction));
  out << dump({{"axis", predictions.front().axis}, {"predictions", std::move(details)}}) << '\n';
}

}  // namespace headroom
