#include "bench/planning/sampling.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/collect.hpp"
#include "analysis/statistics/median.hpp"

namespace headroom {
namespace {

constexpr double kPrecision = 0.002;
constexpr double kTimeLimitSeconds = 0.25;
constexpr double kFewestWhenSlow = 5;
constexpr double kFewest = 15;
constexpr double kMost = 100;
constexpr double kClockTolerance = 0.02;  // Two of the steps in which the clock moves.

// For normal noise: the deviation over the median absolute deviation, and the half-width of a median's 95%
// interval in deviations of the mean.
constexpr double kDeviationPerMad = 1.4826;
constexpr double kMedianHalfWidth = 1.96 * 1.2533;

}  // namespace

std::int64_t samples_wanted(const std::vector<double>& pilot, double seconds_per_sample) {
  const double centre = median(pilot);
  const auto distances = collect(pilot, [=](double sample) { return std::abs(sample - centre); });
  const double noise = centre > 0 ? kDeviationPerMad * median(distances) / centre : 0;
  const double for_precision = std::clamp(std::pow(kMedianHalfWidth * noise / kPrecision, 2), kFewest, kMost);
  return std::llround(
      std::min(for_precision, std::max(kTimeLimitSeconds / seconds_per_sample, kFewestWhenSlow)));
}

ClockGuard::ClockGuard(const std::vector<Sample>& pilot, std::int64_t most_retakes)
    : most_retakes_(most_retakes) {
  std::vector<double> clocks;
  for (const Sample& sample : pilot) {
    if (sample.clock_mhz) clocks.push_back(*sample.clock_mhz);
  }
  if (!clocks.empty()) lowest_mhz_ = (1 - kClockTolerance) * median(clocks);
}

double ClockGuard::take(const std::function<Sample()>& sample, const std::function<void()>& recover) {
  while (true) {
    const auto [seconds, clock_mhz] = sample();
    if (!clock_mhz || *clock_mhz >= lowest_mhz_) return seconds;
    if (retaken_ == most_retakes_) {
      ++kept_slow_;
      return seconds;
    }
    ++retaken_;
    recover();
  }
}

}  // namespace headroom
