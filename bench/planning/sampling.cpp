#include "bench/planning/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/statistics/median.hpp"

namespace headroom {
namespace {

constexpr double kPrecision = 0.002;
constexpr double kTimeLimitSeconds = 0.25;
constexpr double kFewestWhenSlow = 5;
constexpr double kFewest = 15;
constexpr double kMost = 100;

// For normal noise: the deviation over the median absolute deviation, and the half-width of a median's 95%
// interval in deviations of the mean.
constexpr double kDeviationPerMad = 1.4826;
constexpr double kMedianHalfWidth = 1.96 * 1.2533;

}  // namespace

std::int64_t samples_wanted(const std::vector<double>& pilot, double seconds_per_sample) {
  const double centre = median(pilot);
  std::vector<double> distances;
  distances.reserve(pilot.size());
  for (const double sample : pilot) distances.push_back(std::abs(sample - centre));
  const double noise = centre > 0 ? kDeviationPerMad * median(distances) / centre : 0;
  const double for_precision = std::clamp(std::pow(kMedianHalfWidth * noise / kPrecision, 2), kFewest, kMost);
  return std::llround(
      std::min(for_precision, std::max(kTimeLimitSeconds / seconds_per_sample, kFewestWhenSlow)));
}

}  // namespace headroom
