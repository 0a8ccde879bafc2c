#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include <gtest/gtest.h>

#include "analysis/compare/ratios.hpp"
#include "analysis/statistics/distributions.hpp"
#include "analysis/tests/simulated_runs.hpp"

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

  /// One comparison, in which the first case takes `factor` times as long on the new side.
  Ratios compare(std::size_t cases, double factor, std::mt19937& random, const TimeRules& rules = {}) const {
    std::vector<std::vector<RunTime>> sides(2 * cases);
    for (std::size_t i = 0; i < 2 * cases; ++i) sides[i] = runs(i == 1 ? factor * 1e-5 : 1e-5, random);
    std::vector<PairedRuns> pairs(cases);
    for (std::size_t i = 0; i < cases; ++i) pairs[i] = {sides[2 * i], sides[2 * i + 1]};
    return estimate_ratios(pairs, rules);
  }
};

TimeRatio ratio_of(std::span<const RunTime> base, std::span<const RunTime> next, const TimeRules& rules = {},
                   std::size_t cases = 1) {
  return estimate_ratios(std::vector(cases, PairedRuns{base, next}), rules).cases.front();
}

/// The share of same-code comparisons in which any interval misses a ratio of 1.
double miss_rate(const Simulated& benchmark, const TimeRules& rules = {}) {
  std::mt19937 random(3);
  int misses = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const std::vector<TimeRatio> cases = benchmark.compare(kCases, 1, random, rules).cases;
    misses += std::all_of(cases.begin(), cases.end(), std::mem_fn(&TimeRatio::may_be_noise)) ? 0 : 1;
  }
  return static_cast<double>(misses) / kTrials;
}

TEST(Distributions, MatchTheTables) {
  EXPECT_NEAR(student_quantile(0.05, 1), 12.706, 1e-3);
  EXPECT_NEAR(student_quantile(0.001, 30), 3.646, 1e-3);
  EXPECT_NEAR(truncated_normal_variance(2), 0.7737, 1e-4);
  EXPECT_NEAR(freedom_for_noise(log_variance_noise(7), 1, 16), 7, 1e-3);
}

// 5% is promised. Over 200 trials, chance alone gives up to about 9%.
TEST(Intervals, HoldTogetherAsOftenAsPromised) {
  EXPECT_LE(miss_rate({}), 0.09);
  EXPECT_LE(miss_rate({.noise = 0.1, .samples = 5}), 0.09);
  EXPECT_LE(miss_rate({.processes = 3}), 0.09);
}

TEST(Intervals, WouldNotHoldWithoutTheDrift) {
  EXPECT_GT(miss_rate({}, {.drift = 0, .infers_drift = false}), 0.5);
}

TEST(Intervals, SeveralRunsRevealADriftLargerThanAssumed) {
  EXPECT_LE(miss_rate({.drift = 10 * kDefaultDrift, .processes = 3}), 0.09);
}

TEST(Intervals, AFivePercentSlowdownStandsClear) {
  std::mt19937 random(4);
  int caught = 0;
  for (int trial = 0; trial < kTrials; ++trial)
    caught += Simulated{}.compare(kCases, 1.05, random).cases.front().is_slower(0.03) ? 1 : 0;
  EXPECT_GE(caught, kTrials * 9 / 10);
}

TEST(Intervals, SwappingTheSidesInvertsThem) {
  std::mt19937 random(5);
  for (int trial = 0; trial < kTrials; ++trial) {
    const auto a = Simulated{.drift = 0.02, .processes = 1 + trial % 3}.runs(1e-5, random);
    const auto b = Simulated{.samples = 1 + trial % 20, .processes = 1 + trial % 4}.runs(2e-5, random);
    const TimeRatio forth = ratio_of(a, b);
    const TimeRatio back = ratio_of(b, a);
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
  const TimeRules rules{.drift = 0.01};
  const double few = ratio_of(steady, steady, rules).interval->high;
  EXPECT_NEAR(few, std::exp(1.962 * 0.01 * std::sqrt(2)), 1e-4);
  EXPECT_GT(ratio_of(steady, steady, rules, 100).interval->high, few + 0.01);
  EXPECT_DOUBLE_EQ(ratio_of(steady, interrupted, rules).interval->high, few);
}

TEST(Intervals, AllowForAMedianThatJumpsBetweenTwoClusters) {
  const auto with_slow_samples = [](std::size_t count) {
    Timing timing{.seconds = count > 50 ? 1.1 : 1, .samples = std::vector(count, 1.1)};
    timing.samples.resize(100, 1);
    return std::vector{run_time(timing)};
  };
  EXPECT_TRUE(ratio_of(with_slow_samples(45), with_slow_samples(55)).may_be_noise());
}

TEST(Intervals, OneSampleASideGivesNone) {
  const std::vector lone{run_time({.seconds = 1})};
  EXPECT_FALSE(ratio_of(lone, lone).interval);
}

TEST(Drift, IsRecoveredFromTheRatiosOfSingleRuns) {
  std::mt19937 random(6);
  for (const double drift : {0.01, 0.03}) {
    const Simulated benchmark{.drift = drift, .samples = 5};
    EXPECT_NEAR(benchmark.compare(1000, 2, random).overview.drift_in_ratios.value(), drift, 0.15 * drift);
    EXPECT_FALSE(benchmark.compare(100, 1, random, {.infers_drift = false}).overview.drift_in_ratios);
  }
}

/// A few seeded trials on a real file of 248 rows. The program gate_simulation measures the rates.
class RealFile : public testing::Test {
 protected:
  static constexpr int kFewTrials = 4;

  int failures(const Scenario& scenario) {
    int count = 0;
    for (int trial = 0; trial < kFewTrials; ++trial) count += simulation.trial(scenario).failed ? 1 : 0;
    return count;
  }

  std::size_t caught_cases(const Scenario& scenario) {
    std::size_t count = 0;
    for (int trial = 0; trial < kFewTrials; ++trial) count += simulation.trial(scenario).caught_cases;
    return count;
  }

  SimulatedRuns simulation{PUBLISHED_RESULTS "/h200/full.json", 7};
};

TEST_F(RealFile, TheSameCodePassesWhateverTheDrift) {
  for (const Scenario& scenario : {Scenario{.runs = 1, .drift = 0.01},
                                   {.runs = 1, .drift = 0.03},
                                   {.runs = 3, .drift = 0.03},
                                   {.runs = 3, .stray_factor = 1.1},
                                   {.runs = 3, .stray_factor = 1.1, .whole_run_strays = true}}) {
    EXPECT_LE(failures(scenario), 1) << scenario.runs << " runs, with a drift of " << scenario.drift;
  }
}

TEST_F(RealFile, AStrayRunDoesNotHideADoubledCase) {
  for (const bool whole_run : {false, true})
    EXPECT_EQ(caught_cases({3, 0.03, 1, 2, 2, 1.1, whole_run}), kFewTrials);
  EXPECT_EQ(caught_cases({3, 0.01, 1, 1.1, 1.1}), kFewTrials);
}

TEST_F(RealFile, AChangeToManyCasesIsNotTakenForDrift) {
  for (const Scenario& scenario : {Scenario{1, 0.03, 125, 1.1, 1.1},
                                   {1, 0.03, 125, 1.1, 2},
                                   {1, 0.01, 248, 1.05, 1.05},
                                   {1, 0.005, 248, 0.8, 1.25},
                                   {3, 0.03, 248, 1.05, 1.05}}) {
    EXPECT_EQ(failures(scenario), kFewTrials)
        << scenario.changed_cases << " cases, by up to " << scenario.most_factor;
  }
  EXPECT_EQ(caught_cases({1, 0.01, 150, 1.5, 2}), 150 * kFewTrials);
}

}  // namespace
}  // namespace headroom
