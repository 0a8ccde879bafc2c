#pragma once

// Where a limit will be hit, from how small passing runs grow.
// It cannot foresee a change of kernel or of path.

#include "analysis/search/quantities.hpp"

namespace headroom {

/// Where one growing quantity will reach its limit.
struct Forecast {
  std::optional<Limit> limit;  ///< Empty for the GPU's memory.
  std::string kernel;          ///< Empty for memory.
  int64_t last_safe = 0;       ///< The largest value of the axis that stays within the limit.
  int64_t low = 0;             ///< The interval in which that value is expected.
  int64_t high = 0;
  std::string reason;

  [[nodiscard]] std::string limit_name() const { return limit ? to_string(*limit) : "memory"; }
};

/// A quantity that may reach its limit, but for which no curve says when.
struct Unpredicted {
  std::optional<Limit> limit;
  std::string kernel;
  std::optional<int64_t> earliest;  ///< If it kept to the steepest rise that it has shown.
  std::string reason;
};

/// The runs on the two sides of the first forecast's interval.
struct Confirmation {
  std::pair<int64_t, Trial> below;
  std::pair<int64_t, Trial> above;
  bool holds = false;  ///< The first passed, and the second broke the forecast's limit.
};

struct Prediction {
  std::string axis;
  std::string subject;
  std::string gpu;
  std::vector<int64_t> values;           ///< Of the passing runs.
  std::vector<Forecast> forecasts;       ///< The soonest first. None if the prediction is declined.
  std::vector<Unpredicted> unpredicted;  ///< Memory first, and then the soonest.
  std::string declined;                  ///< Why, if it is.
  std::optional<Confirmation> confirmation;
  std::vector<std::string> notes;
};

/// The few values to run: spread over the range, and closer together at its small end.
std::vector<int64_t> prediction_values(const SearchRange& range);

/// More values to run, in the upper half of the range, if the memory of the first ones does not lie on one
/// curve.
std::vector<int64_t> further_values(const SearchRange& range, const Trials& trials);

/// Fits each quantity by itself over the passing trials. It declines only if no limit can be predicted.
Prediction predict(const std::string& axis, const Trials& trials, const GpuLimits& gpu,
                   OptsIn opts_in = OptsIn::as_seen);

/// Runs the values next to a forecast's interval, in the steps of `range`. Empty if the probe is interrupted.
std::optional<Confirmation> confirm(const Forecast& forecast, const SearchRange& range, const Probe& probe);

}  // namespace headroom
