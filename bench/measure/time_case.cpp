#include "bench/measure/time_case.hpp"

#include <algorithm>
#include <chrono>
#include <thread>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/statistics/median.hpp"
#include "bench/planning/sampling.hpp"
#include "profiles/nvtx_range.hpp"

namespace headroom {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr int kPowerPolls = 25;
constexpr Seconds kPowerPollInterval{0.02};
constexpr int64_t kMostRetakes = 10;
constexpr double kRestPerSample = 2;
constexpr double kLongestRestedSeconds = 0.02;
constexpr double kSustainedWarmUpSeconds = 1;
constexpr double kSustainedLeadSeconds =
    0.01;  ///< Of untimed calls before each sample, which hide the host's gaps.

double wall_seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return Seconds(std::chrono::steady_clock::now() - start).count();
}

/// A card at its power limit lowers its clock for some hundreds of milliseconds, which later samples would
/// pay for.
void wait_for_power(const Nvml& nvml) {
  for (int polls = 0; polls < kPowerPolls && nvml.is_power_capped(); ++polls)
    std::this_thread::sleep_for(kPowerPollInterval);
}

/// Takes samples at the pace that a case asks for.
class Sampler {
 public:
  Sampler(Card& card, Fixture& fixture, const Case& c)
      : card_(card),
        fixture_(fixture),
        is_sustained_(c.timing == Pacing::sustained),
        rests_(c.phase() == Phase::prefill && !is_sustained_) {
    if (!is_sustained_) wait_for_power(card.nvml);
    replay_seconds_ = take().seconds;
    if (is_sustained_) keep_busy(kSustainedWarmUpSeconds);
  }

  ClockGuard::Sample take() {
    if (is_sustained_) keep_busy(kSustainedLeadSeconds);
    ClockGuard::Sample sample;
    host_seconds_ = wall_seconds([&] { sample.seconds = fixture_.sample(); });
    if (!is_sustained_) sample.clock_mhz = card_.nvml.sm_clock_mhz();
    // Tensor cores that never pause reach the power limit part of the way through the samples, so FMHA rests
    // between them. A sample that reaches it alone is left to settle there.
    if (rests_ && sample.seconds < kLongestRestedSeconds)
      std::this_thread::sleep_for(Seconds(kRestPerSample * sample.seconds));
    return sample;
  }

  /// How long the host spent on the last sample.
  [[nodiscard]] double host_seconds() const { return host_seconds_; }

 private:
  void keep_busy(double seconds) {
    for (int replays = 0; replay_seconds_ > 0 && replays * replay_seconds_ < seconds; ++replays)
      fixture_.replay_untimed();
  }

  Card& card_;
  Fixture& fixture_;
  bool is_sustained_;
  bool rests_;
  double replay_seconds_ = 0;
  double host_seconds_ = 0;
};

}  // namespace

Timing time_case(Card& card, Fixture& fixture, const Case& c, const SampleLoop& loop,
                 std::vector<std::string>& notes) {
  std::optional<NvtxRange> range(std::in_place, "pilot");
  Timing timing{.calls_per_sample = fixture.capture()};
  Sampler sampler(card, fixture, c);
  card.stream.synchronize();
  std::vector<ClockGuard::Sample> pilot(kPilotSamples);
  const double cost = wall_seconds([&] { std::ranges::generate(pilot, [&] { return sampler.take(); }); });
  const std::vector<double> pilot_seconds = collect(pilot, &ClockGuard::Sample::seconds);
  const int64_t count =
      std::max(samples_wanted(pilot_seconds, cost / kPilotSamples), fixture.fewest_samples());

  range.emplace("time");
  const auto calls = static_cast<double>(timing.calls_per_sample);
  ClockGuard guard(pilot, kMostRetakes);
  const auto recover = [&] { std::this_thread::sleep_for(kPowerPollInterval); };
  loop(count, [&] {
    const double seconds = guard.take([&] { return sampler.take(); }, recover);
    timing.cpu_seconds += sampler.host_seconds() / static_cast<double>(count) / calls;
    return timing.samples.emplace_back(seconds / calls);
  });
  timing.seconds = median(timing.samples);
  timing.sm_clock_mhz = card.nvml.sm_clock_mhz();
  timing.throttle_reasons = card.nvml.throttle_reasons();
  timing.retaken_samples = guard.retaken();
  if (guard.kept_slow() > 0) {
    notes.push_back(
        fmt::format("the clock kept falling: {} of the {} samples were taken at a lower clock than the pilot",
                    guard.kept_slow(), count));
  }
  return timing;
}

}  // namespace headroom
