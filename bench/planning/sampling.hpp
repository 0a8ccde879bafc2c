#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

namespace headroom {

inline constexpr int kPilotSamples = 7;

/// How many samples to take, given a pilot's and the wall-clock cost of one: enough to know the median within
/// 0.2% at the pilot's noise, and no more than fit a quarter of a second.
std::int64_t samples_wanted(const std::vector<double>& pilot, double seconds_per_sample);

/// Drops the samples during which the SM clock fell, and takes them again.
class ClockGuard {
 public:
  struct Sample {
    double seconds = 0;
    std::optional<int> clock_mhz;  ///< Just after it. Empty where the clock cannot be read.
  };

  /// The pilot's median clock is the one to hold, so a case that always runs at a lower clock is left to do
  /// so. After `most_retakes`, samples are kept whatever their clock.
  ClockGuard(const std::vector<Sample>& pilot, std::int64_t most_retakes);

  /// Calls `sample` until one holds the clock. `recover` is called after each that does not.
  double take(const std::function<Sample()>& sample, const std::function<void()>& recover);

  [[nodiscard]] std::int64_t retaken() const { return retaken_; }
  [[nodiscard]] std::int64_t kept_slow() const { return kept_slow_; }

 private:
  double lowest_mhz_ = 0;
  std::int64_t most_retakes_;
  std::int64_t retaken_ = 0;
  std::int64_t kept_slow_ = 0;
};

}  // namespace headroom
