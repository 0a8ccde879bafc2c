#pragma once

#include <cstdint>
#include <vector>

namespace headroom {

inline constexpr int kPilotSamples = 7;

/// How many samples to take, given a pilot's and the wall-clock cost of one: enough to know the median within
/// 0.2% at the pilot's noise, and no more than fit a quarter of a second.
std::int64_t samples_wanted(const std::vector<double>& pilot, double seconds_per_sample);

}  // namespace headroom
