#pragma once

#include <algorithm>
#include <vector>

namespace headroom {

struct Weighted {
  double value = 0;
  double weight = 0;
};

/// The least value that, with those below it, has this fraction of the weight. `values` must not be empty.
inline double weighted_quantile(std::vector<Weighted> values, double fraction) {
  std::ranges::sort(values, {}, &Weighted::value);
  double total = 0;
  for (const Weighted& each : values) total += each.weight;
  double below = 0;
  for (const auto& [value, weight] : values) {
    below += weight;
    if (below >= fraction * total) return value;
  }
  return values.back().value;
}

}  // namespace headroom
