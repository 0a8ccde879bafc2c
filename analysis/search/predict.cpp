#include "analysis/search/predict.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/core.h>

#include "analysis/result/metrics.hpp"
#include "analysis/search/tensor_replay.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/short_names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr std::size_t kPredictedKernelWidth = 80;
/// A real run does not get the card's last bytes, and what the driver keeps varies.
constexpr double kUnsureMemoryShare = 0.01;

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

int64_t sixteenths_of(const SearchRange& range, int64_t sixteenths) {
  const int64_t span = range.high() - range.low() + 1;
  return range.floor(range.low() +
                     std::max<int64_t>(span / 16 * sixteenths + span % 16 * sixteenths / 16 - 1, 0));
}

Trials usable_trials(Trials trials) {
  std::erase_if(trials,
                [](const Tried& tried) { return !tried.second.passed() || !tried.second.row.launches; });
  return trials;
}

Forecast forecast_of(const std::string& description, const Quantity& quantity, const Trend& trend,
                     const std::string& axis, const GpuLimits& gpu) {
  const Growth& growth = trend.growth;
  const auto limit = static_cast<double>(quantity.limit);
  const int64_t last_safe = whole(*growth.reaches(limit));
  const auto [least, most] = trend.reaches_between(limit);
  Forecast forecast{
      quantity.limit_kind,
      quantity.kernel,
      last_safe,
      whole(least),
      whole(most),
      fmt::format("{} grows {} {}, up to {}", description,
                  growth.degree == 1 ? "linearly with" : "with the square of", axis, quantity.limit_name)};
  if (quantity.limit_kind == Limit::shared_memory && quantity.limit < gpu.shared_opt_in_bytes) {
    forecast.reason +=
        fmt::format("; with an opt-in it would last until {}",
                    with_commas(whole(*growth.reaches(static_cast<double>(gpu.shared_opt_in_bytes)))));
  }
  return forecast;
}

/// PyTorch cannot give back a segment while any tensor is in it. This is the most that such segments took
/// beyond their tensors, as a share of what grows, in the upper half of the runs.
double stranded_share(const Trials& passed, const Growth& tensors) {
  double share = 0;
  for (const auto& [value, trial] : passed) {
    const auto occupied = metric("occupied_peak_bytes").in(trial.row);
    const auto used = metric("tensor_peak_bytes").in(trial.row);
    if (occupied && used && *used > tensors.terms[0] && value > passed.rbegin()->first / 2)
      share = std::max(share, (*occupied - *used) / (*used - std::max(tensors.terms[0], 0.0)));
  }
  return share;
}

/// Corrects the forecast for a real run's memory by what its curve does not show. The interval reaches from a
/// run with more fragments than were seen to one with none.
void allow_for_allocators(const Trials& passed, const Quantity& memory, const Trend& trend,
                          Forecast& forecast) {
  constexpr double kMoreStranded = 1.5;
  const auto limit = static_cast<double>(memory.limit);
  const double fixed = std::max(trend.growth.terms[0], 0.0);
  const double stranded = stranded_share(passed, trend.growth);
  const auto with_waste = [&](double room, double share) { return fixed + (room - fixed) / (1 + share); };
  forecast.last_safe = whole(*trend.growth.reaches(with_waste(limit, stranded)));
  forecast.low = whole(
      trend.reaches_between(with_waste(limit * (1 - kUnsureMemoryShare), kMoreStranded * stranded)).first);
  forecast.high = whole(trend.reaches_between(limit * (1 + kUnsureMemoryShare)).second);
  if (const auto edge = replayed_edge(passed, memory.limit, forecast.high)) {
    constexpr double kUnsureReplayShare = 0.03;
    forecast.last_safe = *edge;
    forecast.low = std::min(forecast.low, whole(static_cast<double>(*edge) * (1 - kUnsureReplayShare)));
    forecast.reason +=
        "; fragments are allowed for by replaying the tensors through a model of PyTorch's cache";
  } else if (stranded >= kUnsureMemoryShare) {
    forecast.reason += fmt::format("; fragments in PyTorch's cache add {:.0f}%", 100 * stranded);
  }
}

void add_unfitted(const std::string& description, const Quantity& quantity, Prediction& prediction) {
  const std::vector<Point> points = quantity.points();
  const double earliest = earliest_limit(points, quantity.limit);
  if (earliest == HUGE_VAL) return;
  prediction.unpredicted.push_back(
      {quantity.limit_kind, quantity.kernel, whole(earliest),
       description + (points.size() < kFewestPoints ? " was seen in only " + counted(points.size(), "run")
                                                    : " fits neither a line nor a parabola")});
}

/// A model's logits may be the peak of every small run while its scores, which grow with the square, are what
/// fills the card. So a call site whose own curve is clearly a parabola, and reaches the limit sooner, takes
/// the place of the peak.
void prefer_steeper_site(const Trials& passed, Quantity& memory, std::optional<Trend>& trend) {
  constexpr double kLeastSquareShare = 0.1;  // Of the growth so far. Rounded sizes can bend a line by less.
  const auto limit = static_cast<double>(memory.limit);
  const auto last_value = static_cast<double>(passed.rbegin()->first);
  double soonest = trend ? trend->growth.reaches(limit).value_or(HUGE_VAL) * (1 - kUnsureMemoryShare)
                         : earliest_limit(memory.points(), memory.limit);
  for (Quantity& site : site_quantities(passed, memory)) {
    std::optional<Trend> own = fit_trend(site.points());
    if (!own || own->growth.degree < 2) continue;
    const Growth& growth = own->growth;
    const double square_bytes = growth.terms[2] * last_value * last_value;
    const double edge = *growth.reaches(limit);
    if (square_bytes < kLeastSquareShare * (growth.at(last_value) - growth.at(0)) || edge >= soonest)
      continue;
    soonest = edge;
    memory = std::move(site);
    trend = std::move(own);
  }
}

void predict_memory(const Trials& passed, const GpuLimits& gpu, Prediction& prediction) {
  const Row& last = passed.rbegin()->second.row;
  if (!last.explanation.pool.empty()) {
    prediction.unpredicted.push_back(
        {.reason = fmt::format("the memory peak is a pool that {} took, which --no-cache turns off",
                               last.explanation.pool)});
    return;
  }
  Quantity memory = memory_quantity(passed, gpu);
  std::optional<Trend> trend = fit_trend(memory.points());
  prefer_steeper_site(passed, memory, trend);
  if (!trend) return add_unfitted(memory.what, memory, prediction);
  if (trend->growth.degree == 0) return;
  Forecast& forecast =
      prediction.forecasts.emplace_back(forecast_of(memory.what, memory, *trend, prediction.axis, gpu));
  if (last.held_peak_bytes || metric("tensor_peak_bytes").in(last))
    allow_for_allocators(passed, memory, *trend, forecast);
}

void predict_launches(const Trials& passed, const GpuLimits& gpu, OptsIn opts_in, Prediction& prediction) {
  const std::vector<Quantity> quantities = launch_quantities(passed, gpu, opts_in);
  const std::vector<std::string> kernels =
      short_names(collect(quantities, &Quantity::kernel), kPredictedKernelWidth);
  for (std::size_t i = 0; i < quantities.size(); ++i) {
    const Quantity& quantity = quantities[i];
    const std::string description = fmt::format("{} of {}", quantity.what, kernels[i]);
    const std::optional<Growth> growth = fit_growth(quantity.points());
    if (!growth) add_unfitted(description, quantity, prediction);
    if (growth && growth->degree > 0)
      prediction.forecasts.push_back(
          forecast_of(description, quantity, {*growth, quantity.points()}, prediction.axis, gpu));
  }
}

bool breaks(const Trial& trial, std::optional<Limit> limit) {
  const Row& row = trial.row;
  if (!limit) return trial.outgrows || row.status == Status::out_of_memory;
  return row.launches && std::ranges::any_of(*row.launches, [&](const LaunchRecord& launch) {
           return launch.diagnosis.broken_limit == limit;
         });
}

}  // namespace

std::vector<int64_t> prediction_values(const SearchRange& range) {
  std::set<int64_t> values;
  for (const int64_t sixteenths : {1, 2, 4, 8, 12, 16}) values.insert(sixteenths_of(range, sixteenths));
  // A coarse step folds some of those together.
  const std::vector<int64_t> ladder = range.ladder(1);
  for (auto rung = ladder.rbegin(); rung != ladder.rend() && values.size() < 6; ++rung) values.insert(*rung);
  return {values.begin(), values.end()};
}

std::vector<int64_t> further_values(const SearchRange& range, const Trials& trials) {
  const Trials passed = usable_trials(trials);
  if (passed.size() < kFewestPoints || passed.size() < trials.size()) return {};
  if (fit_growth(memory_quantity(passed, {}).points(), kFitTolerance / 10)) return {};
  std::set<int64_t> values;
  for (const int64_t sixteenths : {10, 14}) {
    if (const int64_t value = sixteenths_of(range, sixteenths); !trials.contains(value)) values.insert(value);
  }
  return {values.begin(), values.end()};
}

Prediction predict(const std::string& axis, const Trials& trials, const GpuLimits& gpu, OptsIn opts_in) {
  Prediction prediction{.axis = axis, .gpu = gpu.name};
  const Trials passed = usable_trials(trials);
  for (const auto& [value, trial] : trials) {
    if (passed.contains(value)) {
      prediction.values.push_back(value);
    } else {
      const std::string why = trial.passed() ? "its launches were not recorded" : trial.reason();
      prediction.notes.push_back(fmt::format("{} = {} is left out: {}", axis, with_commas(value), why));
    }
  }
  if (passed.size() < kFewestPoints) {
    prediction.declined =
        fmt::format("a fit needs {} passing runs, and there were {}", kFewestPoints, passed.size());
    return prediction;
  }

  predict_launches(passed, gpu, opts_in, prediction);
  predict_memory(passed, gpu, prediction);
  std::ranges::stable_sort(prediction.forecasts, {}, &Forecast::last_safe);
  // Memory goes first: a library's choice of tiles often fits no curve, and is seldom what breaks.
  std::ranges::stable_sort(prediction.unpredicted, {}, [](const Unpredicted& unknown) {
    return std::pair(unknown.limit.has_value(), unknown.earliest);
  });
  if (prediction.forecasts.empty())
    prediction.declined = prediction.unpredicted.empty() ? "nothing that has a limit grew over these runs"
                                                         : prediction.unpredicted.front().reason;
  return prediction;
}

std::optional<Confirmation> confirm(const Forecast& forecast, const SearchRange& range, const Probe& probe) {
  const SearchRange onward(range.axis(), range.low(), SearchRange::kLargestEnd, range.step());
  const SearchRange beyond(range.axis(), std::min(forecast.high, onward.high() - 1) + 1,
                           SearchRange::kLargestEnd, range.step());
  const std::array values{onward.floor(forecast.low), beyond.low()};
  const std::vector<Trial> trials = probe(values);
  if (trials.size() < values.size()) return std::nullopt;
  return Confirmation{{values[0], trials[0]},
                      {values[1], trials[1]},
                      trials[0].passed() && breaks(trials[1], forecast.limit)};
}

}  // namespace headroom
