// What `compare` makes of the figures that only a recording has: its steps, and what the driver holds.

#include <algorithm>
#include <numeric>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/compare/compare.hpp"
#include "analysis/statistics/median.hpp"
#include "analysis/tests/fixtures.hpp"

namespace headroom {
namespace {

Side recordings_of(const std::vector<Row>& rows) {
  std::vector<std::string> texts;
  for (const Row& row : rows) {
    Result result = result_of({row});
    result.context.mode = Mode::recorded;
    texts.push_back(text_of(result));
  }
  return side_of(texts);
}

/// The verdict and each finding, as in "regression; slower: median step ...".
std::string judged(const std::vector<Row>& before, const std::vector<Row>& after) {
  const Side base = recordings_of(before);
  const Side next = recordings_of(after);
  const Comparison comparison = compare(base, next);
  std::string text(to_string(comparison.verdict));
  for (const Finding& finding : comparison.cases.at(0).findings)
    text += fmt::format("; {}: {}", to_string(finding.change), finding.detail);
  return text;
}

/// `count` steps of `usual_ms`, except that the first few take `stalls_ms`.
Row steps_of(std::size_t count, double usual_ms, const std::vector<double>& stalls_ms = {},
             double gpu_us = 2) {
  std::vector<double> steps = stalls_ms;
  steps.resize(count, usual_ms);
  std::sort(steps.begin(), steps.end());
  Row row = timed_row("range/name:token", gpu_us);
  row.counters = {{"visits", static_cast<double>(count + 1)},
                  {"tpot_ms", median(steps)},
                  {"tpot_mean_ms", std::reduce(steps.begin(), steps.end()) / static_cast<double>(count)},
                  {"tpot_p99_ms", steps[(count * 99 + 99) / 100 - 1]},
                  {"tpot_max_ms", steps.back()}};
  return row;
}

Row holding(int64_t allocated_bytes, int64_t driver_bytes) {
  return {.name = "run",
          .workspace_peak_bytes = allocated_bytes,
          .held_peak_bytes = allocated_bytes + driver_bytes,
          .driver_peak_bytes = driver_bytes,
          .driver_cause = "thread stacks"};
}

TEST(Steps, ASlowerMedianIsARegression) {
  EXPECT_TRUE(holds(judged({steps_of(23, 0.25)}, {steps_of(23, 66.7)}),
                    "regression; slower: median step 250 us -> 66.7 ms"));
  EXPECT_TRUE(holds(judged({steps_of(23, 66.7)}, {steps_of(23, 0.25)}), "pass; faster"));
}

TEST(Steps, AFileWithOnlyTheMedianIsJudgedByThat) {
  Row old = timed_row("range/name:token", 2);
  old.counters["tpot_ms"] = 0.25;
  EXPECT_TRUE(holds(judged({old}, {steps_of(23, 66.7)}), "regression; slower: median step"));
  EXPECT_EQ(judged({old}, {steps_of(23, 0.25, {60})}), "pass");
  EXPECT_EQ(judged({old}, {timed_row("range/name:token", 2)}), "regression");
  EXPECT_EQ(judged({old}, {steps_of(64, 0.25, {60, 60, 60, 60})}), "regression");  // It cannot tell.
}

TEST(Steps, OneFastRecordingDoesNotHideTwoSlowOnes) {
  const Row fast = steps_of(23, 0.25);
  const Row slow = steps_of(23, 66.7);
  EXPECT_TRUE(holds(judged({fast, fast, fast}, {slow, fast, slow}), "regression; slower: median step"));
  EXPECT_TRUE(judged({fast, fast, fast}, {fast, slow, fast}).starts_with("pass"));
}

TEST(RecordedGate, OneStillSlowerRunDoesNotHideASlowdown) {
  const auto runs = [](const std::vector<double>& times) {
    return collect(times, [](double time) { return timed_row("run", 1000 * time); });
  };
  EXPECT_TRUE(holds(judged(runs({1, 1, 1}), runs({2, 8, 2})), "regression; slower"));
  EXPECT_TRUE(holds(judged(runs({1, 1, 1}), runs({1.3, 1.3, 1.7})), "regression; slower"));
  EXPECT_TRUE(judged(runs({1, 1, 1}), runs({1, 8, 1})).starts_with("pass"));
}

TEST(RecordedGate, ALowerTimeByAnotherMethodOrALostPeakDoesNotPass) {
  const auto verdict = [](const Row& before, const Row& after, const std::string& method) {
    Result old = result_of({before});
    old.context.mode = Mode::recorded;
    old.context.timing_method += method;
    return compare(side_of({text_of(old)}), recordings_of({after})).verdict;
  };
  EXPECT_EQ(verdict(timed_row("run", 13000), timed_row("run", 4000), ""), Verdict::pass);
  EXPECT_EQ(verdict(timed_row("run", 13000), timed_row("run", 4000), "a sum"), Verdict::regression);
  EXPECT_EQ(verdict(timed_row("run", 4000), timed_row("run", 4000), "a sum"), Verdict::pass);
  EXPECT_EQ(verdict(holding(kMiB, 0), Row{.name = "run"}, ""), Verdict::regression);
}

TEST(Steps, TheHostsPartIsAllowedMoreNoiseThanTheKernels) {
  EXPECT_TRUE(holds(judged({steps_of(99, 10)}, {steps_of(99, 11)}), "pass; unsure"));
  EXPECT_TRUE(
      holds(judged({steps_of(99, 10, {}, 9900)}, {steps_of(99, 11, {}, 9900)}), "regression; slower"));
}

TEST(Steps, StallsThatTheMedianHidesAreARegression) {
  const std::string text = judged({steps_of(127, 0.059)}, {steps_of(127, 0.059, std::vector(7, 54.0))});
  EXPECT_TRUE(holds(text, "regression; slower: mean step 59 us -> 3.03 ms"));
  EXPECT_TRUE(holds(text, "worst step 59 us -> 54 ms"));
  EXPECT_TRUE(holds(judged({steps_of(1000, 10)}, {steps_of(1000, 10, std::vector(15, 100.0))}),
                    "99th percentile 10 ms -> 100 ms"));
  EXPECT_TRUE(
      holds(judged({steps_of(1000, 10)}, {steps_of(1000, 10, std::vector(15, 100.0))}), "regression"));
}

TEST(Steps, OneStallCountsOnlyIfItIsLongOrRecurs) {
  const Row steady = steps_of(127, 0.059);
  const Row stalled = steps_of(127, 0.059, {60});
  EXPECT_TRUE(holds(judged({steady}, {stalled}), "pass; unsure: worst step"));
  EXPECT_TRUE(holds(judged({steady}, {stalled, stalled}), "regression; slower: worst step"));
  EXPECT_TRUE(holds(judged({steady}, {steps_of(127, 0.059, {900})}), "regression; slower: worst step"));
}

TEST(Steps, TheSameProgramPassesThroughHiccupsAndCompiles) {
  const auto passes = [](const Row& a, const Row& b) {
    return judged({a}, {b}).starts_with("pass") && judged({b}, {a}).starts_with("pass");
  };
  EXPECT_TRUE(passes(steps_of(127, 0.059), steps_of(127, 0.07, {9, 3, 0.4})));
  EXPECT_TRUE(passes(steps_of(23, 0.25, {400}), steps_of(23, 0.25, {1500})));
  EXPECT_TRUE(passes(steps_of(127, 0.059, std::vector(7, 54.0)), steps_of(127, 0.059, std::vector(7, 90.0))));
}

TEST(DriverMemory, GrowthWithNoAllocationIsARegression) {
  EXPECT_TRUE(holds(judged({holding(4, 2 * kMiB)}, {holding(4, 516 * kMiB)}), "regression; more_memory"));
  EXPECT_TRUE(holds(judged({holding(4 * kGiB, 0)}, {holding(4 * kGiB, 4 * kGiB)}), "4.29 GB -> 8.59 GB"));
  EXPECT_TRUE(holds(judged({holding(128, 0)}, {holding(128, 3960 * kMiB)}), "4.15 GB: thread stacks"));
  EXPECT_TRUE(holds(judged({holding(4, 516 * kMiB)}, {holding(4, 2 * kMiB)}), "pass; less_memory"));
}

TEST(DriverMemory, JitterAndAnUnmeasuredSideAreNoChange) {
  EXPECT_EQ(judged({holding(4, 2 * kMiB)}, {holding(4, 14 * kMiB)}), "pass");
  EXPECT_EQ(judged({{.name = "run", .workspace_peak_bytes = 4}}, {holding(4, kGiB)}), "pass");
  EXPECT_TRUE(judged({holding(2 * kGiB, 0)}, {holding(kGiB, kGiB)}).starts_with("pass; less_memory"));
}

TEST(RecordedGate, TheAllowanceForTinyKernelsGrowsWithTheRootOfTheirNumber) {
  const auto run = [](double microseconds, double launches) {
    const double seconds = microseconds * 1e-6;
    return std::vector{Row{.name = "run",
                           .timing = Timing{.seconds = seconds, .samples = {seconds}},
                           .counters = {{"launches", launches}}}};
  };
  EXPECT_TRUE(judged(run(1.54, 2), run(1.89, 2)).starts_with("pass; unsure"));
  EXPECT_TRUE(judged(run(1.54, 2), run(3.5, 2)).starts_with("regression; slower"));
  EXPECT_TRUE(judged(run(100, 100), run(108, 100)).starts_with("pass; unsure"));
  EXPECT_TRUE(judged(run(100, 100), run(115, 100)).starts_with("regression; slower"));
}

}  // namespace
}  // namespace headroom
