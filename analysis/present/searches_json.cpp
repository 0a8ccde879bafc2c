#include <ostream>

#include "analysis/collect.hpp"
#include "analysis/json/json.hpp"
#include "analysis/present/searches.hpp"

namespace headroom {
namespace {

Json cliff_json(const Cliff& cliff, const Search& found) {
  return {{"kind", cliff.kind},
          {"below", cliff.below},
          {"above", cliff.above},
          {"from", cliff.from},
          {"to", cliff.to},
          {"broken_limit", or_null(cliff.broken_limit)},
          {"kernel", text_or_null(cliff.kernel)},
          {"reason", cliff.reason},
          {"time_ratio", cliff.time_ratio},
          {"subject", found.subject},
          {"gpu", text_or_null(found.gpu)}};
}

Json trial_json(const Tried& tried, const Search& found) {
  const auto& [value, trial] = tried;
  return {{"value", value},
          {"status", trial.status()},
          {"workspace_peak_bytes", trial.row.workspace_peak_bytes},
          {"held_peak_bytes", trial.row.held_peak_bytes},
          {"time_us", found.seconds.contains(value) ? Json(found.seconds.at(value) * 1e6) : Json()}};
}

Json search_json(const Search& found) {
  const auto flaky_json = [](const auto& attempts) {
    return Json{{"value", attempts.first}, {"statuses", collect(attempts.second, &Row::status)}};
  };
  return {{"subject", found.subject},
          {"gpu", text_or_null(found.gpu)},
          {"safe_up_to", or_null(found.safe_up_to())},
          {"unsettled", found.unsettled.has_value()},
          {"interrupted", found.interrupted},
          {"judged_speed", found.judged_speed},
          {"flaky", collect(found.flaky, flaky_json)},
          {"untried", found.range.size() - std::ssize(found.trials)},
          {"notes", found.notes},
          {"tried", collect(found.trials, [&](const Tried& tried) { return trial_json(tried, found); })}};
}

Json forecast_json(const Forecast& forecast) {
  return {{"limit", forecast.limit_name()},  {"kernel", text_or_null(forecast.kernel)},
          {"last_safe", forecast.last_safe}, {"low", forecast.low},
          {"high", forecast.high},           {"reason", forecast.reason}};
}

Json unpredicted_json(const Unpredicted& unknown) {
  return {{"limit", unknown.limit ? to_string(*unknown.limit) : "memory"},
          {"kernel", text_or_null(unknown.kernel)},
          {"earliest", or_null(unknown.earliest)},
          {"reason", unknown.reason}};
}

Json confirmation_json(const Confirmation& confirmation) {
  const auto side_json = [](const std::pair<int64_t, Trial>& side) {
    const auto& [value, trial] = side;
    return Json{{"value", value}, {"status", trial.status()}, {"reason", text_or_null(trial.reason())}};
  };
  return {{"holds", confirmation.holds},
          {"below", side_json(confirmation.below)},
          {"above", side_json(confirmation.above)}};
}

Json prediction_json(const Prediction& prediction) {
  return {{"subject", prediction.subject},
          {"gpu", text_or_null(prediction.gpu)},
          {"fitted_to", prediction.values},
          {"declined", text_or_null(prediction.declined)},
          {"limits", collect(prediction.forecasts, forecast_json)},
          {"unpredicted", collect(prediction.unpredicted, unpredicted_json)},
          {"confirmation", prediction.confirmation ? confirmation_json(*prediction.confirmation) : Json()},
          {"notes", prediction.notes}};
}

}  // namespace

void write_searches(std::span<const Search> searches, std::ostream& out) {
  std::size_t trials = 0;
  std::vector<Json> cliffs;
  for (const Search& found : searches) {
    trials += found.trials.size();
    for (const Cliff& cliff : found.cliffs) cliffs.push_back(cliff_json(cliff, found));
  }
  const Json json{{"axis", searches.front().range.axis()},
                  {"trials", trials},
                  {"cliffs", cliffs},
                  {"searches", collect(searches, search_json)}};
  out << json.text() << '\n';
}

void write_frontiers(std::span<const Frontier> frontiers, std::ostream& out) {
  int64_t trials = 0;
  std::vector<Json> points;
  std::vector<Json> searches;
  for (const Frontier& frontier : frontiers) {
    const Json gpu = text_or_null(frontier.gpu);
    trials += frontier.trials;
    searches.push_back({{"subject", frontier.subject},
                        {"gpu", gpu},
                        {"interrupted", frontier.was_interrupted()},
                        {"notes", frontier.notes}});
    for (const FrontierPoint& point : frontier.points) {
      points.push_back({{"value", point.value},
                        {"safe_up_to", or_null(point.safe_up_to)},
                        {"broken_limit", text_or_null(point.broken_limit)},
                        {"status", point.status},
                        {"reason", point.reason},
                        {"subject", frontier.subject},
                        {"gpu", gpu}});
    }
  }
  const Json json{{"axis", frontiers.front().range.axis()},
                  {"second_axis", frontiers.front().second_axis},
                  {"trials", trials},
                  {"frontier", points},
                  {"searches", searches}};
  out << json.text() << '\n';
}

void write_predictions(std::span<const Prediction> predictions, std::ostream& out) {
  const Json json{{"axis", predictions.front().axis}, {"predictions", collect(predictions, prediction_json)}};
  out << json.text() << '\n';
}

}  // namespace headroom
