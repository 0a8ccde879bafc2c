#include <algorithm>
#include <bit>
#include <random>

#include "analysis/search/cache_model.hpp"
#include "analysis/search/predict.hpp"
#include "analysis/tests/fixtures.hpp"

namespace headroom {
namespace {

using Values = std::vector<int64_t>;

const GpuLimits kCard{.name = "Card", .shared_opt_in_bytes = 232'448, .memory_bytes = 80 * kGiB};

Search search_with(const SearchRange& range, const std::function<Trial(int64_t)>& trial,
                   const SearchOptions& options = {}) {
  const auto probe = [&](std::span<const int64_t> values) {
    std::vector<Trial> trials(values.size());
    std::transform(values.begin(), values.end(), trials.begin(), trial);
    return trials;
  };
  return search(range, probe, options);
}

Trial failing_if(bool fails) { return {fails ? failed_row("") : Row{}}; }
Trial taking(int64_t bytes) { return {Row{.workspace_peak_bytes = bytes}}; }

Values lower_edges(const Search& found) {
  Values values;
  for (const Cliff& cliff : found.cliffs) values.push_back(cliff.below);
  return values;
}

TEST(Search, FindsASeededEdgeExactlyInLogarithmicallyManyTrials) {
  std::mt19937_64 random(4);
  for (int round = 0; round < 200; ++round) {
    const int64_t step = round % 2 == 0 ? 1 : static_cast<int64_t>(random() % 100) + 1;
    const int64_t steps = static_cast<int64_t>(random() >> (24 + random() % 38)) + 2;
    const int64_t last_good = (static_cast<int64_t>(random() % (steps - 1)) + 1) * step;
    const Search found =
        search_with({"n", 1, steps * step, step}, [&](int64_t n) { return failing_if(n > last_good); });
    ASSERT_EQ(lower_edges(found), Values{last_good});
    EXPECT_EQ(found.cliffs[0].above, last_good + step);
    EXPECT_EQ(found.safe_up_to(), last_good);
    EXPECT_LE(found.trials.size(), 2 * std::bit_width(static_cast<uint64_t>(steps)) + 2);
  }
}

TEST(Search, FindsBothEndsOfEverySeededBandThatSpansADoubling) {
  std::mt19937 random(6);
  for (int round = 0; round < 100; ++round) {
    const int64_t first = static_cast<int64_t>(random() % 100'000) + 1;
    const int64_t last = 2 * first + static_cast<int64_t>(random() % 1000);
    const Search found =
        search_with({"n", 0, kMiB}, [&](int64_t n) { return failing_if(n >= first && n <= last); });
    ASSERT_EQ(lower_edges(found), (Values{first - 1, last}));
  }
}

TEST(Search, AJumpInMemoryIsACliffAndSteepGrowthIsNot) {
  const SearchRange range("n", 1, 100'000);
  EXPECT_EQ(lower_edges(search_with(range, [](int64_t n) { return taking(n * n); }, {.max_trials = 1000})),
            Values{});
  EXPECT_EQ(lower_edges(search_with(range, [](int64_t n) { return taking(n > 300 ? 60 * kMiB : 1); })),
            Values{});
  const Search found = search_with(range, [](int64_t n) { return taking(n > 300 ? 5 * kGiB : 32 * kMiB); });
  ASSERT_EQ(lower_edges(found), Values{300});
  EXPECT_EQ(found.cliffs[0].reason, "memory jumps from 33.6 MB to 5.37 GB");
}

TEST(Search, AJumpThatALongStepExplainsSaysSo) {
  const SearchRange range = SearchRange::parse("n=8K..16K", "pow2");
  const auto reason = [&](int64_t above) {
    return search_with(range, [&](int64_t n) { return taking(n == 8 * kKiB ? kGiB : above); })
        .cliffs.at(0)
        .reason;
  };
  EXPECT_TRUE(holds(reason(4 * kGiB), "try a smaller --step-size"));
  EXPECT_EQ(reason(5 * kGiB), "memory jumps from 1.07 GB to 5.37 GB");
}

TEST(Search, InputsThatOutgrowTheCardAreOnlyANote) {
  const Search found =
      search_with({"n", 1, 1000}, [](int64_t n) { return Trial{.set_aside = n > 700 ? "too large" : ""}; });
  EXPECT_EQ(lower_edges(found), Values{});
  EXPECT_EQ(found.safe_up_to(), 700);
  EXPECT_EQ(found.notes.at(0), "n 701 to 1,000 is left out; at 701, too large");
}

TEST(Search, ValuesThatMakeNoSenseDoNotEndTheSafeStretch) {
  const auto trial = [](int64_t n) { return Trial{.set_aside = n % 16 != 0 ? "not a multiple" : ""}; };
  EXPECT_EQ(search_with({"n", 16, 256}, trial, {.rungs = 16}).safe_up_to(), 256);
}

TEST(Search, ARightGuessSavesTheBisectionAndAWrongOneDoesNoHarm) {
  const auto trial = [](int64_t n) { return failing_if(n > 700); };
  const SearchRange range("n", 512, 1024);
  EXPECT_EQ(search_with(range, trial, {.guesses = {700, 701}}).trials.size(), 4U);
  EXPECT_EQ(lower_edges(search_with(range, trial, {.guesses = {900, 901}})), Values{700});
}

TEST(Search, SaysWhatItsLimitOfTrialsLeftUnsettled) {
  const Search found =
      search_with({"n", 512, 1024}, [](int64_t n) { return failing_if(n > 700); }, {.max_trials = 3});
  EXPECT_EQ(lower_edges(found), Values{});
  EXPECT_TRUE(holds(found.notes.at(0), "between 512 and 768 unsettled"));
}

TEST(Search, OneFlakyTrialNeitherMakesNorMovesNorHidesACliff) {
  for (const int64_t last_good : {300, 1000, 1024}) {
    // Whichever trial of the search gives the wrong answer, once.
    for (int wrong_call = 0; wrong_call < 25; ++wrong_call) {
      int calls = 0;
      const Search found = search_with(
          {"n", 1, 1024}, [&](int64_t n) { return failing_if((n > last_good) != (calls++ == wrong_call)); });
      ASSERT_EQ(lower_edges(found), last_good < 1024 ? Values{last_good} : Values{}) << wrong_call;
      ASSERT_EQ(found.safe_up_to(), last_good);
      ASSERT_EQ(found.flaky.size(), wrong_call < calls ? 1U : 0U);
    }
  }
}

TEST(Search, AFlakyValueIsNamedAndItsFailureIsNotForgotten) {
  int attempts = 0;
  const Search found =
      search_with({"n", 1, 64}, [&](int64_t n) { return failing_if(n == 8 && ++attempts == 1); });
  EXPECT_EQ(found.notes.at(0),
            "n 8 is flaky: its trials disagree (launch_failed; ok; ok), and it counts as ok; the cause");
  EXPECT_TRUE(found.saw_failure());
}

TEST(Search, MemoryThatOnlyTheDriverHoldsMakesACliff) {
  const Search found = search_with({"n", 1, 256}, [](int64_t n) {
    const int64_t stacks = n > 128 ? 3960 * kMiB : n % 3 * 2 * kMiB;
    return Trial{{.workspace_peak_bytes = 128,
                  .held_peak_bytes = 128 + stacks,
                  .driver_peak_bytes = stacks,
                  .driver_cause = "thread stacks"}};
  });
  ASSERT_EQ(lower_edges(found), Values{128});
  EXPECT_TRUE(holds(found.cliffs[0].reason, "to 4.15 GB, of which the driver holds 4.15 GB: thread stacks"));
}

TEST(Search, NoValueIsSafeAboveOneThatDoesNotFit) {
  const auto need = [](int64_t n) { return n + 9 * (n % 64); };
  for (int64_t room = 5000; room < 5100; ++room) {
    int64_t safe = 0;
    while (need(safe + 1) <= room) ++safe;
    const auto trial = [&](int64_t n) {
      return need(n) > room ? Trial{.set_aside = "too large", .outgrows = true} : Trial{};
    };
    const Search found = search_with({"n", 1, 100'000}, trial, {.max_trials = 2000, .ripple = 64});
    ASSERT_EQ(found.safe_up_to(), safe);
    ASSERT_EQ(found.notes.size(), 1U);
  }
}

TEST(Search, AnInterruptionKeepsWhatWasFoundAndClaimsNoMore) {
  for (std::size_t allowed = 0; allowed < 21; ++allowed) {
    std::size_t left = allowed;
    const auto probe = [&](std::span<const int64_t> values) {
      std::vector<Trial> trials;
      for (; left > 0 && trials.size() < values.size(); --left)
        trials.push_back(failing_if(values[trials.size()] > 300));
      return trials;
    };
    const Search found = search({"n", 1, 1024}, probe, {});
    EXPECT_TRUE(found.interrupted);
    EXPECT_EQ(found.trials.size(), std::min<std::size_t>(allowed, 19));
    EXPECT_EQ(lower_edges(found), Values{});
    EXPECT_EQ(found.unsettled.has_value(), allowed >= 10);
  }
}

TEST(SearchRange, HoldsOnlyItsSteps) {
  EXPECT_EQ(SearchRange::parse("d=10..600", "pow2").ladder(4), (Values{16, 32, 64, 128, 256, 512}));
  EXPECT_EQ(SearchRange::parse("d=1..1K", "300").ladder(1), (Values{300, 900}));
  EXPECT_TRUE(holds(refusal_of([] { SearchRange::parse("d=9..5", "1"); }), "runs backwards"));
  EXPECT_TRUE(holds(refusal_of([] { SearchRange::parse("d=5..7", "pow2"); }), "no power of two"));
  EXPECT_TRUE(holds(refusal_of([] { SearchRange::parse("1..8", "1"); }), "context=1..8M"));
}

Prediction predict_from(const std::function<int64_t(int64_t)>& shared_bytes,
                        const std::function<int64_t(int64_t)>& peak_bytes) {
  Trials trials;
  for (const int64_t n : prediction_values({"n", 1, 64 * kKiB})) {
    trials[n].row = {.launches = std::vector{launch_of("combine", shared_bytes(n))},
                     .workspace_peak_bytes = peak_bytes(n)};
  }
  return predict("n", trials, kCard);
}

TEST(Prediction, SeededStaircasesOfSharedMemoryAreForeseenWithinOnePercent) {
  std::mt19937 random(8);
  for (int round = 0; round < 50; ++round) {
    const int64_t keys = static_cast<int64_t>(random() % 100) + 16;
    const int64_t fixed = static_cast<int64_t>(random() % 4096);
    const Prediction prediction =
        predict_from([&](int64_t n) { return fixed + 4 * ceil_div(n, keys); }, [](int64_t n) { return n; });
    const auto edge = static_cast<double>((kDefaultSharedBytes - fixed) / 4 * keys);  // NOLINT: whole splits
    ASSERT_EQ(prediction.forecasts.at(0).limit_name(), "shared_memory");
    EXPECT_NEAR(static_cast<double>(prediction.forecasts[0].last_safe), edge, edge / 100);
  }
}

TEST(Prediction, AScoreMatrixFillsTheCardWithTheSquare) {
  const Prediction prediction = predict_from([](int64_t) { return 0; }, [](int64_t n) { return 5 * n * n; });
  EXPECT_EQ(prediction.forecasts.at(0).limit_name(), "memory");
  EXPECT_NEAR(static_cast<double>(prediction.forecasts[0].last_safe), 131'072, 1);
}

TEST(Prediction, AQuantityThatFitsNoCurveIsListedAndWithholdsNothing) {
  const Prediction prediction =
      predict_from([](int64_t n) { return n > 20'000 ? 45'000 : 10; }, [](int64_t n) { return 5 * n * n; });
  EXPECT_EQ(prediction.forecasts.at(0).limit_name(), "memory");
  EXPECT_EQ(prediction.unpredicted.at(0).kernel, "combine");
}

TEST(Prediction, TheTensorPeakIsFollowedPastAChangeOfCurve) {
  const SearchRange range("n", 1, 8192);
  Trials trials;
  const auto run = [&](const std::vector<int64_t>& values) {
    for (const int64_t n : values) {
      const auto bytes = static_cast<double>(std::max(200'000 * n, 80 * n * n));
      trials[n].row = {.launches = std::vector<LaunchRecord>{},
                       .workspace_peak_bytes = 8 * kGiB,
                       .counters = {{"tensor_peak_bytes", bytes}, {"reserved_peak_bytes", 8 * kGiB}}};
    }
  };
  run(prediction_values(range));
  run(further_values(range, trials));
  const Forecast forecast = predict("n", trials, kCard).forecasts.at(0);
  EXPECT_NEAR(static_cast<double>(forecast.last_safe), 32'768, 1);
  EXPECT_LT(forecast.low, forecast.last_safe);
  EXPECT_GT(forecast.high, forecast.last_safe);
}

TEST(Prediction, ScoresThatAreNotYetThePeakStillSetTheEdge) {
  Trials trials;
  for (const int64_t n : prediction_values(SearchRange("n", 1, 8192))) {
    const int64_t logits = 1'000'000 * n;
    Row& row = trials[n].row = {.launches = std::vector<LaunchRecord>{},
                                .counters = {{"tensor_peak_bytes", logits}}};
    row.explanation.site_peaks = {{"model.py:9 in head", logits}, {"model.py:5 in attend", 80 * n * n}};
  }
  const Forecast forecast = predict("n", trials, kCard).forecasts.at(0);
  EXPECT_NEAR(static_cast<double>(forecast.last_safe), 32'768, 1);
  EXPECT_TRUE(holds(forecast.reason, "at model.py:5 in attend grows with the square"));
}

// PyTorch 2.11 reserves 5,200 MiB for a cache of 16 MiB that is grown 24 times by concatenation.
TEST(CacheModel, KeepsFreedSegmentsUntilItNeedsTheRoom) {
  const auto grow = [](CacheModel cache) {
    cache.allocate(16 * kMiB);
    std::optional<int64_t> latest;
    for (int64_t chunks = 2; chunks <= 25; ++chunks) {
      const std::optional<int64_t> before = std::exchange(latest, cache.allocate(chunks * 16 * kMiB));
      if (!latest) return int64_t{-1};
      if (before) cache.free(*before);
    }
    return cache.reserved_bytes();
  };
  EXPECT_EQ(grow(CacheModel(80 * kGiB)), 5200 * kMiB);
  EXPECT_EQ(grow(CacheModel(800 * kMiB)), 800 * kMiB);
  EXPECT_EQ(grow(CacheModel(799 * kMiB)), -1);
}

TEST(Prediction, ASmallTensorThatPinsALargeSegmentBringsTheEdgeCloser) {
  const auto forecast_with = [](int64_t segments) {
    Trials trials;
    for (const int64_t n : prediction_values(SearchRange("n", 1, 8192))) {
      const int64_t scores = 80 * n * n;
      Row& row = trials[n].row = {
          .launches = std::vector<LaunchRecord>{},
          .counters = {{"tensor_peak_bytes", scores + 4096 * n}, {"reserved_peak_bytes", segments * scores}}};
      row.explanation.tensor_trace = {{scores, 1, 1}, {4096 * n, 2}, {scores, 1}};
    }
    return predict("n", trials, kCard).forecasts.at(0);
  };
  const Forecast pinned = forecast_with(2);
  EXPECT_NEAR(static_cast<double>(pinned.last_safe), 23'170, 100);
  EXPECT_LT(pinned.low, pinned.last_safe);
  EXPECT_TRUE(holds(pinned.reason, "replaying"));
  // The model does not explain what these runs reserved, so it is not used.
  EXPECT_NEAR(static_cast<double>(forecast_with(1).last_safe), 32'742, 2);
}

// Taken at its block's size, the tensor of keys would seem to grow with the square, outgrow the room beside
// the weights, and pin a segment of scores.
TEST(Prediction, PaddingInTheLargestRunIsNotScaledUp) {
  Trials trials;
  for (const int64_t n : prediction_values(SearchRange("n", 1, 8192))) {
    const int64_t scores = 80 * n * n;
    const int64_t keys = 160 * n + (n == 8192 ? kMiB : 0);
    Row& row = trials[n].row = {.launches = std::vector<LaunchRecord>{},
                                .counters = {{"tensor_peak_bytes", 2 * kMiB + keys + scores},
                                             {"reserved_peak_bytes", 20 * kMiB + scores}}};
    row.explanation.tensor_trace = {{2 * kMiB, 3}, {scores, 1, 2}, {keys, 2}, {scores, 1}};
  }
  const Forecast forecast = predict("n", trials, kCard).forecasts.at(0);
  EXPECT_TRUE(holds(forecast.reason, "replaying"));
  EXPECT_NEAR(static_cast<double>(forecast.last_safe), 32'763, 1);
}

TEST(Prediction, KnowsTheLimitsOfCooperativeGridsAndClusters) {
  Trials trials;
  for (const int64_t n : {2, 4, 6, 8}) {
    trials[n].row.launches = {
        {.kernel = "merge", .shape = {.grid = {8 * n}, .block = {512}}, .registers = 16, .cooperative = true},
        {.kernel = "split", .cluster_blocks = n / 2}};
  }
  const std::vector<Forecast> forecasts =
      predict("n", trials, {"H100", 90, 132, 232'448, 233'472, 80 * kGiB}).forecasts;
  EXPECT_EQ(std::pair(forecasts.at(0).limit_name(), forecasts.at(0).last_safe),
            std::pair(std::string("cluster"), int64_t{16}));
  EXPECT_EQ(std::pair(forecasts.at(1).limit_name(), forecasts.at(1).last_safe),
            std::pair(std::string("cooperative"), int64_t{66}));
}

TEST(Prediction, IsDeclinedForAPoorFitOrNoGrowth) {
  const auto flat = [](int64_t) { return 100; };
  EXPECT_TRUE(holds(predict_from([](int64_t n) { return n > 20'000 ? 30'000 : 10; }, flat).declined,
                    "the shared memory of combine fits neither"));
  EXPECT_TRUE(holds(predict_from(flat, flat).declined, "nothing that has a limit grew"));
  EXPECT_TRUE(holds(predict("n", {}, kCard).declined, "needs 4 passing runs"));
}

}  // namespace
}  // namespace headroom
