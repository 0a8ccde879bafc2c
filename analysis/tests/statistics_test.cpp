#include "analysis/compare/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include <gtest/gtest.h>

namespace headroom {
namespace {

constexpr std::size_t kCases = 14;
constexpr int kTrials = 200;

/// A benchmark whose true time is known.
struct Simulated {
  double drift = kDefaultDrift;
  double noise = 0.01;
  int samples = 31;
  int processes = 1;

  std::vector<RunTime> runs(double seconds, std::mt19937& random) const {
    std::normal_distribution<double> normal;
    std::vector<RunTime> result;
    for (int process = 0; process < processes; ++process) {
      const double offset = drift * normal(random);
      Timing timing;
      for (int i = 0; i < samples; ++i)
        timing.samples.push_back(seconds * std::exp(offset + noise * normal(random)));
      std::sort(timing.samples.begin(), timing.samples.end());
      timing.seconds = timing.samples[samples / 2];
      result.push_back(run_time(timing));
    }
    return result;
  }
};

/// The share of same-code comparisons in which any interval misses a ratio of 1.
double false_alarm_rate(const Simulated& benchmark, double assumed_drift = kDefaultDrift) {
  std::mt19937 random(3);
  RatioEstimator estimate(assumed_drift, kCases);
  int alarms = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    bool alarm = false;
    for (std::size_t i = 0; i < kCases; ++i) {
      const std::vector<RunTime> base = benchmark.runs(1e-5, random);
      const Interval interval = *estimate(base, benchmark.runs(1e-5, random)).interval;
      alarm |= interval.low > 1 || interval.high < 1;
    }
    alarms += alarm ? 1 : 0;
  }
  return static_cast<double>(alarms) / kTrials;
}

TEST(Student, QuantilesMatchTheTables) {
  EXPECT_NEAR(student_quantile(0.05, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(0.05, 2), 4.303, 1e-3);
  EXPECT_NEAR(student_quantile(0.01, 9), 3.250, 1e-3);
  EXPECT_NEAR(student_quantile(0.001, 30), 3.646, 1e-3);
  EXPECT_NEAR(student_quantile(0.05, 1000), 1.962, 1e-3);
}

// 5% is promised. Over 200 trials, chance alone gives up to about 9%.
TEST(Intervals, HoldTogetherAsOftenAsPromised) {
  EXPECT_LE(false_alarm_rate({}), 0.09);
  EXPECT_LE(false_alarm_rate({.noise = 0.1, .samples = 5}), 0.09);
  EXPECT_LE(false_alarm_rate({.processes = 3}), 0.09);
}

TEST(Intervals, WouldNotHoldWithoutTheDrift) { EXPECT_GT(false_alarm_rate({}, 0), 0.5); }

TEST(Intervals, SeveralRunsRevealADriftLargerThanAssumed) {
  EXPECT_LE(false_alarm_rate({.drift = 10 * kDefaultDrift, .processes = 3}), 0.09);
}

TEST(Intervals, AFivePercentSlowdownStandsClear) {
  std::mt19937 random(4);
  RatioEstimator estimate(kDefaultDrift, kCases);
  int caught = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::vector<RunTime> base = Simulated{}.runs(1e-5, random);
    const TimeRatio time = estimate(base, Simulated{}.runs(1.05e-5, random));
    caught += time.ratio > 1.03 && time.interval->low > 1 ? 1 : 0;
  }
  EXPECT_GE(caught, kTrials * 9 / 10);
}

TEST(Intervals, SwappingTheSidesInvertsThem) {
  std::mt19937 random(5);
  RatioEstimator estimate(kDefaultDrift, kCases);
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto a = Simulated{.drift = 0.02, .processes = 1 + trial % 3}.runs(1e-5, random);
    const auto b = Simulated{.samples = 1 + trial % 20, .processes = 1 + trial % 4}.runs(2e-5, random);
    const TimeRatio forth = estimate(a, b);
    const TimeRatio back = estimate(b, a);
    ASSERT_NEAR(forth.ratio * back.ratio, 1, 1e-9);
    ASSERT_NEAR(forth.interval->low * back.interval->high, 1, 1e-9);
    ASSERT_LT(forth.interval->low, forth.ratio);
  }
}

TEST(Intervals, WidenWithTheNumberOfCasesAndShrugOffAnOutlier) {
  Timing timing{.seconds = 1, .samples = std::vector<double>(20, 1)};
  const std::vector steady{run_time(timing)};
  timing.samples[7] = 50;
  const std::vector interrupted{run_time(timing)};
  const double few = RatioEstimator(0.01, 1)(steady, steady).interval->high;
  EXPECT_NEAR(few, std::exp(1.962 * 0.01 * std::sqrt(2)), 1e-4);
  EXPECT_GT(RatioEstimator(0.01, 100)(steady, steady).interval->high, few + 0.01);
  EXPECT_DOUBLE_EQ(RatioEstimator(0.01, 1)(steady, interrupted).interval->high, few);
}

TEST(Intervals, OneSampleASideGivesNone) {
  const std::vector lone{run_time({.seconds = 1})};
  EXPECT_FALSE(RatioEstimator(kDefaultDrift, 1)(lone, lone).interval);
}

}  // namespace
}  // namespace headroom
