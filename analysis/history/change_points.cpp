#include "analysis/history/change_points.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>
#include <tuple>

#include "analysis/collect.hpp"
#include "analysis/statistics/distributions.hpp"
#include "analysis/statistics/median.hpp"

namespace headroom {
namespace {

constexpr std::size_t kShortestLevel = 2;
constexpr double kSpikeDeviations = 4;

/// The deviation of one value, from successive differences, which steps and slopes barely touch.
double deviation_of(std::span<const double> logs) {
  constexpr double kMedianDeviation = 0.6745;
  constexpr double kLeastDeviation = 1e-4;
  std::vector<double> differences;
  for (std::size_t i = 1; i < logs.size(); ++i) differences.push_back(logs[i] - logs[i - 1]);
  const double centre = median(differences);
  for (double& difference : differences) difference = std::abs(difference - centre);
  return std::max(median(differences) / kMedianDeviation / std::numbers::sqrt2, kLeastDeviation);
}

/// A value that is far from both its neighbours, on one side of them, is replaced by the nearer.
std::vector<double> without_spikes(const std::vector<double>& logs, double reach) {
  std::vector<double> calm = logs;
  for (std::size_t i = 0; i < logs.size(); ++i) {
    const auto [low, high] = std::minmax(logs[i > 0 ? i - 1 : 1], logs[i + 1 < logs.size() ? i + 1 : i - 1]);
    if (logs[i] > high + reach || logs[i] < low - reach) calm[i] = std::clamp(logs[i], low, high);
  }
  return calm;
}

/// Least-squares fits to any stretch [from, to) of a series, each in constant time.
class StretchFits {
 public:
  explicit StretchFits(std::span<const double> values) : sums_(values.size() + 1) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double y = values[i] - values.front();
      sums_[i + 1] = {sums_[i].y + y, sums_[i].yy + y * y, sums_[i].xy + static_cast<double>(i) * y};
    }
  }

  [[nodiscard]] std::size_t size() const { return sums_.size() - 1; }

  /// Relative to the series' first value.
  [[nodiscard]] double mean(std::size_t from, std::size_t to) const {
    return (sums_[to].y - sums_[from].y) / static_cast<double>(to - from);
  }
  /// The squared error of a constant.
  [[nodiscard]] double level_error(std::size_t from, std::size_t to) const {
    const double sum = sums_[to].y - sums_[from].y;
    return sums_[to].yy - sums_[from].yy - sum * sum / static_cast<double>(to - from);
  }
  /// How much of that error a sloping line removes.
  [[nodiscard]] double slope_gain(std::size_t from, std::size_t to) const {
    const auto count = static_cast<double>(to - from);
    const double covariance =
        sums_[to].xy - sums_[from].xy - static_cast<double>(from + to - 1) / 2 * count * mean(from, to);
    return covariance * covariance / (count * (count * count - 1) / 12);
  }

 private:
  struct Sums {
    double y = 0;
    double yy = 0;
    double xy = 0;
  };
  std::vector<Sums> sums_;
};

/// The bounds of the levels, both ends included, that minimise the squared error plus a penalty for each.
std::vector<std::size_t> best_partition(const StretchFits& fits, double penalty) {
  std::vector<double> cost(fits.size() + 1, HUGE_VAL);
  std::vector<std::size_t> last_start(fits.size() + 1);
  cost[0] = 0;
  for (std::size_t to = kShortestLevel; to <= fits.size(); ++to) {
    for (std::size_t from = 0; from + kShortestLevel <= to; ++from) {
      const double total = cost[from] + fits.level_error(from, to) + penalty;
      if (total < cost[to]) std::tie(cost[to], last_start[to]) = std::pair(total, from);
    }
  }
  std::vector<std::size_t> bounds{fits.size()};
  while (bounds.front() > 0) bounds.insert(bounds.begin(), last_start[bounds.front()]);
  return bounds;
}

/// A series of log times, and the tests that its changes must pass.
class NoisySeries {
 public:
  NoisySeries(std::vector<double> logs, double deviation, double least_change, double false_alarms)
      : logs_(std::move(logs)),
        fits_(logs_),
        variance_(deviation * deviation),
        least_change_(least_change),
        false_alarms_(false_alarms),
        bounds_(best_partition(fits_, 3 * variance_ * std::log(static_cast<double>(logs_.size())))) {
    while (drop_weakest_cut()) {
    }
  }

  [[nodiscard]] NoisyChanges changes() const {
    NoisyChanges found;
    for (std::size_t i = 0; i + 1 < bounds_.size(); ++i) {
      const std::optional<LevelChange> creep = creep_in(bounds_[i], bounds_[i + 1]);
      const double level = level_of(bounds_[i], bounds_[i + 1]);
      if (i > 0) found.changes.push_back({bounds_[i], found.last_level, creep ? creep->before : level});
      if (creep) found.changes.push_back(*creep);
      found.last_level = creep ? creep->after : level;
    }
    return found;
  }

 private:
  [[nodiscard]] double level_of(std::size_t from, std::size_t to) const {
    return std::exp(median({logs_.begin() + from, logs_.begin() + to}));
  }

  /// The squared error that a fit must remove to be significant, when it is the best of `tries`.
  [[nodiscard]] double least_gain(double residual, std::size_t freedom, std::size_t tries) const {
    const double t =
        student_quantile(false_alarms_ / 2 / static_cast<double>(tries), static_cast<double>(freedom));
    return t * t * std::max(residual / static_cast<double>(freedom), variance_);
  }

  /// Removes the least of the cuts that are too small, not significant, or fit worse than a slope across
  /// them.
  bool drop_weakest_cut() {
    if (bounds_.size() == 2) return false;
    double residual = 0;
    for (std::size_t i = 1; i < bounds_.size(); ++i)
      residual += fits_.level_error(bounds_[i - 1], bounds_[i]);
    const double needed = least_gain(residual, logs_.size() + 1 - bounds_.size(), logs_.size());
    std::optional<std::pair<double, std::size_t>> weakest;
    for (std::size_t i = 1; i + 1 < bounds_.size(); ++i) {
      const auto [from, cut, to] = std::tuple(bounds_[i - 1], bounds_[i], bounds_[i + 1]);
      const double gain =
          fits_.level_error(from, to) - fits_.level_error(from, cut) - fits_.level_error(cut, to);
      const bool holds = gain > needed && gain > fits_.slope_gain(from, to) &&
                         std::abs(fits_.mean(cut, to) - fits_.mean(from, cut)) > least_change_;
      if (!holds && (!weakest || gain < weakest->first)) weakest = {gain, i};
    }
    if (weakest) bounds_.erase(bounds_.begin() + weakest->second);
    return weakest.has_value();
  }

  [[nodiscard]] std::optional<LevelChange> creep_in(std::size_t from, std::size_t to) const {
    const std::size_t count = to - from;
    if (count < kFewestNoisyValues) return std::nullopt;
    const std::size_t end = std::max(kShortestLevel, count / 10);
    const double before = level_of(from, from + end);
    const double after = level_of(to - end, to);
    const double change = std::abs(std::log(after / before));
    const double gain = fits_.slope_gain(from, to);
    if (change <= least_change_ || gain <= least_gain(fits_.level_error(from, to) - gain, count - 2, 1))
      return std::nullopt;
    // It shows where a line between the middles of the two ends has moved by the threshold.
    const auto reached = static_cast<std::size_t>(least_change_ / change * static_cast<double>(count - end));
    return LevelChange{from + end / 2 + reached, before, after, true};
  }

  std::vector<double> logs_;
  StretchFits fits_;
  double variance_;
  double least_change_;
  double false_alarms_;
  std::vector<std::size_t> bounds_;
};

}  // namespace

NoisyChanges noisy_changes(std::span<const double> values, double threshold, double false_alarms) {
  const std::vector<double> logs = collect(values, [](double value) { return std::log(value); });
  const double deviation = deviation_of(logs);
  const double reach = kSpikeDeviations * deviation;
  NoisyChanges found =
      NoisySeries(without_spikes(logs, reach), deviation, std::log1p(threshold), false_alarms).changes();
  found.ends_high = logs.back() - std::log(found.last_level) > reach + std::log1p(threshold);
  return found;
}

bool levels_differ(double a, double b, double threshold, double floor) {
  return std::abs(a - b) > std::max(floor, threshold * std::min(a, b));
}

std::vector<LevelChange> exact_changes(std::span<const double> values, double threshold, double floor) {
  std::vector<LevelChange> changes;
  for (std::size_t i = 1; i < values.size(); ++i) {
    const double level = changes.empty() ? values.front() : changes.back().after;
    const bool is_step = levels_differ(values[i - 1], values[i], threshold, floor);
    if (is_step || levels_differ(level, values[i], threshold, floor))
      changes.push_back({i, is_step ? values[i - 1] : level, values[i], !is_step});
  }
  return changes;
}

}  // namespace headroom
