#pragma once

#include <algorithm>
#include <vector>

namespace headroom {

/// `values` must not be empty.
inline double median(std::vector<double> values) {
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), upper, values.end());
  return values.size() % 2 == 1 ? *upper : (*upper + *std::max_element(values.begin(), upper)) / 2;
}

}  // namespace headroom
