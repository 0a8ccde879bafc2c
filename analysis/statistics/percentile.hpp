#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace headroom {

/// By nearest rank, so of fewer than 100 values it is the largest. `values` must not be empty.
inline double percentile_99(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[static_cast<std::size_t>(std::ceil(0.99 * static_cast<double>(values.size()))) - 1];
}

}  // namespace headroom
