#pragma once

// The ratio of the new time to the base's for every case of a comparison, each with its interval.

#include <optional>
#include <span>
#include <vector>

#include "analysis/compare/drift.hpp"

namespace headroom {

/// The chance that all of a comparison's intervals hold their true ratios at once.
inline constexpr double kConfidence = 0.95;

struct Interval {
  double low = 0;
  double high = 0;
};

struct TimeRatio {
  double ratio = 1;                  ///< New over base.
  std::optional<Interval> interval;  ///< Unknown with one sample a side.

  /// Whether the change is large enough to matter.
  [[nodiscard]] bool exceeds(double threshold) const;
  [[nodiscard]] bool may_be_noise() const { return interval && interval->low <= 1 && interval->high >= 1; }
  [[nodiscard]] bool is_slower(double threshold) const {
    return ratio > 1 && exceeds(threshold) && !may_be_noise();
  }
};

struct TimeRules {
  double threshold = 0.03;       ///< The smallest change that counts.
  double drift = kDefaultDrift;  ///< The least that is allowed for.
  bool infers_drift = true;      ///< Whether the ratios of single runs may show it to be larger.
};

/// What the cases show together.
struct TimeOverview {
  /// The ratio of the median case. It shows a change to most cases that is too small to show in any one.
  std::optional<TimeRatio> median;
  std::optional<double> drift_between_runs;  ///< Where a side has several runs.
  std::optional<double> drift_in_ratios;     ///< Where each has one, if it is more than was assumed.
  bool too_spread_for_drift = false;         ///< The ratios were taken to be real changes instead.
};

struct Ratios {
  std::vector<TimeRatio> cases;
  TimeOverview overview;
};

Ratios estimate_ratios(std::span<const PairedRuns> cases, const TimeRules& rules);

}  // namespace headroom
