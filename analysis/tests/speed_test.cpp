// Speed cliffs, what a search says about its findings, and which backend wins.

#include "analysis/present/comparison.hpp"
#include "analysis/search/explain.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/tests/simulated_speed.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

const GpuLimits kH100{.name = "NVIDIA H100", .sm = 90, .sm_count = 132, .shared_per_sm_bytes = 228 * kKiB};

Search explained_search(const SearchRange& range, const std::function<Row(int64_t)>& row_at,
                        bool speed = true) {
  const auto probe = [&](std::span<const int64_t> values) {
    return collect(values, [&](int64_t value) { return Trial{row_at(value)}; });
  };
  Search found = search(range, probe, {.judges_speed = speed});
  explain_speed_cliffs(found, kH100);
  explain_approach(found);
  return found;
}

TEST(Speed, FindsEachStepExactlyAndNoneOnSmoothCurvesFiveTimesOfFive) {
  std::mt19937 random(1);
  for (const SpeedShape& shape : kSpeedShapes) {
    for (const double noise : {0.01, 0.015, 0.02, 0.025, 0.03}) {
      const SpeedOutcome outcome = search_shape(shape, noise, random);
      EXPECT_TRUE(outcome.is_right) << shape.name << " under noise of " << noise;
      EXPECT_LT(outcome.attempts, 80) << shape.name;
    }
  }
}

// The slowdowns are those of a search on an H200 that ten searches shared. Each lasts for one attempt.
TEST(Speed, SlowTrialsOnBothSidesDoNotHideAStep) {
  std::multimap<int64_t, double> slowdowns{{256, 1.16}, {512, 1.115}, {512, 1.115},
                                           {768, 1.15}, {1024, 1.05}, {1024, 1.05}};
  const auto probe = [&](std::span<const int64_t> values) {
    return collect(values, [&](int64_t n) {
      const auto slow = slowdowns.extract(n);
      const double microseconds = (20 + static_cast<double>(n)) * (n > 300 ? 1.4 : 1);
      return Trial{timed_row("", microseconds * (slow ? slow.mapped() : 1))};
    });
  };
  const Search found = search({"n", 1, 1024}, probe, {.judges_speed = true});
  EXPECT_EQ(collect(found.cliffs, &Cliff::below), std::vector<int64_t>{300});
}

TEST(Speed, IsRightNinetyNineTimesOfAHundredOnASharedGpu) {
  constexpr int kSearches = 300;
  std::mt19937 random(1);
  for (const SpeedShape& shape : kSpeedShapes) {
    int wrong = 0;
    for (int i = 0; i < kSearches; ++i) wrong += search_shape(shape, 0.003, random, true).is_right ? 0 : 1;
    EXPECT_LE(wrong, kSearches / 100) << shape.name;
  }
}

TEST(Speed, NamesTheWaveTheKernelOrTheCacheBehindAStep) {
  const auto reason_for = [](const std::function<void(int64_t, Row&)>& change) {
    const Search found = explained_search({"n", 1, 200}, [&](int64_t n) {
      Row row = timed_row("", n > 132 ? 200 : 100);
      row.workspace_peak_bytes = kMiB;
      change(n, row);
      return row;
    });
    EXPECT_EQ(collect(found.cliffs, &Cliff::below), std::vector<int64_t>{132});
    return found.cliffs.at(0).reason;
  };
  EXPECT_EQ(reason_for([](int64_t n, Row& row) {
              row.launches = {launch_of("attend", 200 * kKiB, true)};
              row.launches->front().shape.grid = {n};
            }),
            "the time jumps from 100 us to 200 us; the grid of attend goes from 132 x 1 x 1 to 133 x 1 x 1, "
            "and from 1 wave to 2");
  EXPECT_TRUE(
      holds(reason_for([](int64_t n, Row& row) { row.launches = {launch_of(n > 132 ? "slow" : "fast", 0)}; }),
            "it no longer runs fast; it now runs slow"));
  EXPECT_TRUE(
      holds(reason_for([](int64_t n, Row& row) { row.workspace_peak_bytes = n * 400'000; }), "L2 cache"));
  EXPECT_TRUE(holds(reason_for([](int64_t, Row&) {}), "the kernels and their grids are the same"));
}

TEST(Speed, ASizeThatIsFasterThanASmallerOneGetsANote) {
  const Search found =
      explained_search({"n", 1, 64}, [](int64_t n) { return timed_row("", n > 20 ? 85 : 100); });
  EXPECT_TRUE(found.cliffs.empty());
  EXPECT_TRUE(matches("n * is faster than n *: 85 us against 100 us", joined(found.notes)))
      << joined(found.notes);
}

TEST(Speed, AStepThatTheTrialsRanOutOnIsUnsettled) {
  const auto probe = [](std::span<const int64_t> values) {
    return collect(values, [](int64_t n) { return Trial{timed_row("", n > 700 ? 200 : 100)}; });
  };
  const Search found = search({"n", 1, 1024}, probe, {.max_trials = 12, .judges_speed = true});
  EXPECT_TRUE(found.cliffs.empty());
  EXPECT_EQ(found.unsettled, (std::pair<int64_t, int64_t>{512, 768}));
}

TEST(Approach, AQuadraticFallbackIsNamedWithOrWithoutACliff) {
  const auto unfused = [](int64_t n) {
    if (32 * n * n > 80 * kGiB) return failed_row("", Status::out_of_memory);
    return Row{.notes = {"the math path ran"},
               .launches = std::vector{launch_of("gemm", 0), launch_of("softmax", 0)},
               .workspace_peak_bytes = 32 * n * n + 40'000 * n,
               .fallbacks = 1};
  };
  for (const int64_t high : {16 * kKiB, 128 * kKiB}) {
    const Search found = explained_search({"context", kKiB, high}, unfused, false);
    EXPECT_EQ(found.cliffs.size(), high > 16 * kKiB ? 1 : 0);
    EXPECT_TRUE(matches(
        "the workspace grows with the square of context*fallback: the math path ran*runs gemm, softmax",
        joined(found.notes)))
        << joined(found.notes);
  }
  const auto linear = [](int64_t n) { return Row{.workspace_peak_bytes = n * 40'000}; };
  EXPECT_EQ(joined(explained_search({"context", kKiB, 128 * kKiB}, linear, false).notes), "");
}

TEST(Winners, EachShapeHasOneAndTheBaselineMeetsTheBestOfTheOthers) {
  std::vector<Row> rows;
  for (const auto& [shape, times] : {std::pair{"decode/batch:1", std::array{10.0, 20.0, 40.0}},
                                     {"decode/batch:2", {80, 90, 10}},
                                     {"fmha/batch:1", {10, 10.1, 30}}}) {
    for (std::size_t i = 0; i < times.size(); ++i) {
      const std::string backend = std::array{"ours", "b", "c"}.at(i);
      rows.push_back(timed_row(shape + ("/backend:" + backend), times.at(i)));
      rows.back().params = {{"backend", backend}};
    }
  }
  const Scratch scratch;
  const AxisComparison comparison =
      compare_by_axis({scratch.write("r.json", text_of(result_of(rows)))}, "backend");
  EXPECT_EQ(joined(collect(comparison.standings, &Standing::winner)), "ours, c, ours");
  std::ostringstream text;
  print_text(comparison, text);
  EXPECT_TRUE(holds(text.str(), "ours, tied with b"));
  EXPECT_TRUE(holds(text.str(), "geometric mean: decode 2.000, fmha 0.990."));
}

}  // namespace
}  // namespace headroom
