#include "analysis/search/predict.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "analysis/search/growth.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr std::size_t kQuantityWidth = 100;

/// Something that may grow with the axis, and the most that it may be.
struct Quantity {
  std::optional<Limit> limit_kind;
  std::string kernel;
  int64_t limit = 0;
  std::string limit_name;
  std::map<int64_t, int64_t> largest;  ///< At each value of the axis.
};

/// By description: "the shared memory of combine".
using Quantities = std::map<std::string, Quantity>;

void observe(Quantities& all, const std::string& description, Quantity kind, int64_t value, int64_t amount) {
  Quantity& quantity = all[description];
  kind.largest = std::move(quantity.largest);
  if (kind.limit < quantity.limit)
    std::tie(kind.limit, kind.limit_name) = std::tie(quantity.limit, quantity.limit_name);
  quantity = std::move(kind);
  quantity.largest[value] = std::max(quantity.largest[value], amount);
}

void observe_launch(Quantities& all, int64_t value, const LaunchRecord& launch, const GpuLimits& gpu,
                    OptsIn opts_in) {
  const LaunchShape& shape = launch.shape;
  const std::string& kernel = launch.kernel;
  const bool opted_in = shape.opted_in || opts_in == OptsIn::when_needed;
  const int64_t shared_limit = opted_in ? gpu.shared_opt_in_bytes : kDefaultSharedBytes;
  observe(
      all, "the shared memory of " + kernel,
      {Limit::shared_memory, kernel, shared_limit,
       fmt::format("the limit {} opt-in of {} B", opted_in ? "with" : "without", with_commas(shared_limit))},
      value, shape.shared_bytes());
  for (const auto& [dimension, blocks, limit] : {std::tuple('x', shape.grid.x, kMaxGridX),
                                                 {'y', shape.grid.y, kMaxGridYZ},
                                                 {'z', shape.grid.z, kMaxGridYZ}}) {
    observe(all, fmt::format("the grid's {} of {}", dimension, kernel),
            {Limit::grid, kernel, limit, fmt::format("the limit of {} blocks", with_commas(limit))}, value,
            blocks);
  }
}

void observe_row(Quantities& all, int64_t value, const Row& row, const GpuLimits& gpu, OptsIn opts_in) {
  for (const LaunchRecord& launch : *row.launches) observe_launch(all, value, launch, gpu, opts_in);
  int64_t bytes = row.workspace_peak_bytes.value_or(0);
  for (const auto& [name, more] : row.other_memory_bytes) bytes += more;
  observe(all, "the memory peak",
          {std::nullopt, "", gpu.memory_bytes, "the card's " + readable_bytes(gpu.memory_bytes)}, value,
          bytes);
}

std::vector<Point> points_of(const Quantity& quantity) {
  std::vector<Point> points;
  for (const auto& [x, y] : quantity.largest)
    points.push_back({static_cast<double>(x), static_cast<double>(y)});
  return points;
}

/// Rounds down. The small factor stops a rounding error from making an exact fit one too low.
int64_t whole(double value) { return static_cast<int64_t>(std::min(value * (1 + 1e-12), 0x1p62)); }

/// How soon a quantity that fits no curve might reach its limit: from its last point, at the steepest rate
/// that it has shown on the way there.
double earliest_limit(const std::vector<Point>& points, int64_t limit) {
  const Point& last = points.back();
  double rate = points.size() == 1 ? last.y / std::max(last.x, 1.0) : 0;
  for (std::size_t i = 0; i + 1 < points.size(); ++i)
    rate = std::max(rate, (last.y - points[i].y) / (last.x - points[i].x));
  return rate > 0 ? last.x + (static_cast<double>(limit) - last.y) / rate : HUGE_VAL;
}

Forecast forecast_of(const std::string& description, const Quantity& quantity, const Growth& growth,
                     const std::string& axis, const GpuLimits& gpu) {
  Forecast forecast{
      quantity.limit_kind, quantity.kernel, whole(*growth.reaches(static_cast<double>(quantity.limit))),
      fmt::format("{} grows {} {}, up to {}", shortened(description, kQuantityWidth),
                  growth.degree == 1 ? "linearly with" : "with the square of", axis, quantity.limit_name)};
  if (quantity.limit_kind == Limit::shared_memory && quantity.limit < gpu.shared_opt_in_bytes) {
    forecast.reason +=
        fmt::format("; with an opt-in it would last until {}",
                    with_commas(whole(*growth.reaches(static_cast<double>(gpu.shared_opt_in_bytes)))));
  }
  return forecast;
}

}  // namespace

std::vector<int64_t> prediction_values(const SearchRange& range) {
  std::set<int64_t> values;
  const int64_t span = range.high() - range.low() + 1;
  for (const int64_t sixteenths : {1, 2, 4, 8, 12, 16})
    values.insert(range.floor(
        range.low() + std::max<int64_t>(span / 16 * sixteenths + span % 16 * sixteenths / 16 - 1, 0)));
  // A coarse step folds some of those together.
  const std::vector<int64_t> ladder = range.ladder(1);
  for (auto rung = ladder.rbegin(); rung != ladder.rend() && values.size() < 6; ++rung) values.insert(*rung);
  return {values.begin(), values.end()};
}

Prediction predict(const std::string& axis, const Trials& trials, const GpuLimits& gpu, OptsIn opts_in) {
  Prediction prediction{.axis = axis, .gpu = gpu.name};
  Quantities quantities;
  for (const auto& [value, trial] : trials) {
    if (trial.passed() && trial.row.launches) {
      prediction.values.push_back(value);
      observe_row(quantities, value, trial.row, gpu, opts_in);
    } else {
      const std::string& why = trial.passed()            ? "its launches were not recorded"
                               : trial.set_aside.empty() ? trial.row.message
                                                         : trial.set_aside;
      prediction.notes.push_back(fmt::format("{} = {} is left out: {}", axis, with_commas(value), why));
    }
  }
  if (prediction.values.size() < kFewestPoints) {
    prediction.declined = fmt::format("a fit needs {} passing runs, and there were {}", kFewestPoints,
                                      prediction.values.size());
    return prediction;
  }

  std::multimap<double, std::string> unfitted;
  for (const auto& [description, quantity] : quantities) {
    if (!quantity.largest.contains(prediction.values.back())) continue;  // A kernel for small sizes only.
    const std::vector<Point> points = points_of(quantity);
    const std::optional<Growth> growth = fit_growth(points);
    if (!growth)
      unfitted.emplace(earliest_limit(points, quantity.limit), shortened(description, kQuantityWidth));
    if (growth && growth->degree > 0)
      prediction.forecasts.push_back(forecast_of(description, quantity, *growth, axis, gpu));
  }
  unfitted.erase(HUGE_VAL);
  std::vector<Forecast>& forecasts = prediction.forecasts;
  std::ranges::stable_sort(forecasts, {}, &Forecast::last_safe);

  if (!unfitted.empty() &&
      (forecasts.empty() || whole(unfitted.begin()->first) < forecasts.front().last_safe)) {
    forecasts.clear();
    prediction.declined =
        fmt::format("{} fits neither a line nor a parabola, and could be the first to reach its limit",
                    unfitted.begin()->second);
  } else if (forecasts.empty()) {
    prediction.declined = "nothing that has a limit grew over these runs";
  } else if (!unfitted.empty()) {
    prediction.notes.push_back(
        fmt::format("{} fits no curve; at its steepest so far it would last until about {}",
                    unfitted.begin()->second, with_commas(whole(unfitted.begin()->first))));
  }
  return prediction;
}

}  // namespace headroom
