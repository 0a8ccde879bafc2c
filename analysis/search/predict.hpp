#pragma once

// Where a limit will be hit, from how small passing runs grow.
// It cannot foresee a change of kernel or of path.

#include "analysis/search/search.hpp"

namespace headroom {

/// Where one growing quantity will reach its limit.
struct Forecast {
  std::optional<Limit> limit;  ///< Empty for the GPU's memory.
  std::string kernel;          ///< Empty for memory.
  int64_t last_safe = 0;       ///< The largest value of the axis that stays within the limit.
  std::string reason;

  [[nodiscard]] std::string limit_name() const { return limit ? to_string(*limit) : "memory"; }
};

struct Prediction {
  std::string axis;
  std::string subject;
  std::string gpu;
  std::vector<int64_t> values;      ///< Of the passing runs.
  std::vector<Forecast> forecasts;  ///< The soonest first. None if the prediction is declined.
  std::string declined;             ///< Why, if it is.
  std::vector<std::string> notes;
};

/// When kernels raise their limit of shared memory. Small runs cannot show that one does so only when needed.
enum class OptsIn { as_seen, when_needed };

/// The few values to run: spread over the range, and closer together at its small end.
std::vector<int64_t> prediction_values(const SearchRange& range);

/// Fits each kernel's shared memory and grid, and the memory peak, over the passing trials. It declines if a
/// quantity that fits no curve could be the first to reach its limit.
Prediction predict(const std::string& axis, const Trials& trials, const GpuLimits& gpu,
                   OptsIn opts_in = OptsIn::as_seen);

}  // namespace headroom
