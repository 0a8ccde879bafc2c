#include "analysis/present/history_output.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/tests/simulated_history.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

History history_with(int commits, int cases, const std::function<double(int, int)>& factor) {
  std::mt19937 random(7);
  return history_of_results(simulated_commits(commits, cases, random, factor));
}

TEST(Histories, PutEachStepOfFivePercentWithinOneCommitAndFindNoOther) {
  const History history =
      history_with(200, 40, [](int commit, int i) { return i < 20 && commit >= 9 * i + 10 ? 1.05 : 1; });
  ASSERT_EQ(history.steps.size(), 20U);
  for (int i = 0; i < 20; ++i) {
    EXPECT_EQ(history.series[history.steps[i].series].name, "case/" + std::to_string(i));
    EXPECT_NEAR(static_cast<double>(history.steps[i].file), 9 * i + 10, 1);
    EXPECT_FALSE(history.steps[i].change.is_creep);
  }
}

TEST(Histories, TwelveFilesShowAStepAndALoneSpikeIsNone) {
  const History stepped = history_with(12, 30, [](int commit, int) { return commit >= 6 ? 1.2 : 1; });
  EXPECT_EQ(std::ranges::count(stepped.steps, 6, &HistoryStep::file), 30);
  EXPECT_TRUE(stepped.has_regression());
  const History spiked = history_with(12, 11, [](int commit, int i) { return commit == i ? 1.5 : 1; });
  EXPECT_TRUE(spiked.steps.empty() && spiked.objections.empty());
}

TEST(Histories, CreepIsCaughtAndAStepThatWasUndoneDoesNotFail) {
  const History creeping = history_with(100, 1, [](int commit, int) { return 1 + 0.001 * commit; });
  ASSERT_TRUE(creeping.has_regression());
  EXPECT_TRUE(creeping.steps.front().change.is_creep);
  const History mended =
      history_with(60, 1, [](int commit, int) { return commit >= 20 && commit < 25 ? 1.1 : 1; });
  EXPECT_EQ(mended.steps.size(), 2U);
  EXPECT_FALSE(mended.has_regression());
}

TEST(Histories, TooFewFilesOrALoneLastValueIsNoPass) {
  EXPECT_TRUE(holds(joined(history_with(3, 1, [](int, int) { return 1; }).objections), "not judged"));
  EXPECT_TRUE(
      holds(joined(history_with(20, 1, [](int commit, int) { return commit == 19 ? 1.3 : 1; }).objections),
            "Run it again"));
}

TEST(Histories, FollowWorkspacesEdgesAndFailuresAndKeepNamesAsText) {
  std::vector<Result> results;
  for (int i = 0; i < 5; ++i) {
    Row search{.name = "find/n:*", .params = {{"axis", "n"}}};
    add_edges({.high = 1000, .safe_up_to = i < 2 ? 800 : 799}, search);
    results.push_back(result_of({search, Row{.name = "grows", .workspace_peak_bytes = (100 + 4 * i) * kMiB},
                                 i < 4 ? Row{.name = kHostileName} : hostile_failure()}));
  }
  const History history = history_of_results(results);
  std::ostringstream json;
  print_json(history, json);
  EXPECT_TRUE(matches(R"(*"safe_up_to"*"before":800*"workspace_peak_bytes"*"creep"*"failed"*)", json.str()))
      << json.str();
  EXPECT_EQ(collect(history.steps, &HistoryStep::file), (std::vector<std::size_t>{2, 3, 4}));
  EXPECT_FALSE(holds(history_page(history), "<img"));
}

TEST(Histories, FollowWhatCompareJudgesInARecording) {
  const auto worse_after = [](const std::function<void(Row&)>& change) {
    std::vector<Result> results;
    for (int i = 0; i < 12; ++i) {
      Row row{.name = "range/name:token", .workspace_peak_bytes = kMiB};
      row.held_peak_bytes = (2 + i % 2 * 8) * kMiB;
      row.driver_peak_bytes = kMiB;
      row.counters = {{"visits", 200},
                      {"tpot_ms", 1},
                      {"tpot_mean_ms", 1},
                      {"tpot_p99_ms", 2},
                      {"tpot_max_ms", 2},
                      {"tensor_peak_bytes", kMiB},
                      {"growth_bytes_per_visit", 0}};
      if (i >= 6) change(row);
      results.emplace_back(result_of({row})).context.mode = Mode::recorded;
    }
    const History history = history_of_results(results);
    return history.has_regression() ? history.series[history.steps.front().series].metric.key : "";
  };
  EXPECT_EQ(worse_after([](Row&) {}), "");
  EXPECT_EQ(worse_after([](Row& row) { row.held_peak_bytes = 4 * kGiB; }), "held_peak_bytes");
  for (const auto& [key, value] : std::map<std::string, double>{{"tpot_mean_ms", 4},
                                                                {"tpot_p99_ms", 60},
                                                                {"tensor_peak_bytes", 1e9},
                                                                {"growth_bytes_per_visit", 4096}})
    EXPECT_EQ(worse_after([key = key, value = value](Row& row) { row.counters[key] = value; }), key);
}

TEST(Histories, ALatestFileThatSkippedEverythingIsNoPass) {
  const Result ran = result_of({Row{.name = "a"}});
  const Result skipped = result_of({Row{.name = "a", .status = Status::skipped, .message = "no GPU"}});
  EXPECT_TRUE(history_of_results(std::vector{ran, skipped, ran}).objections.empty());
  EXPECT_TRUE(
      holds(joined(history_of_results(std::vector{ran, ran, skipped}).objections), "no case that was run"));
}

TEST(Histories, NameCasesThatVanishedOrNeverPassed) {
  const History history = history_of_results(
      std::vector{result_of({Row{.name = "stays"}, Row{.name = "goes"}}),
                  result_of({Row{.name = "stays"},
                             Row{.name = "fails", .status = Status::crashed, .message = "planted"}})});
  EXPECT_TRUE(holds(joined(history.notes), "Not in the latest file: 1 case, such as goes."));
  EXPECT_TRUE(holds(joined(history.notes), "Never passed: 1 case, such as fails."));
}

TEST(Histories, WithoutDatesAreOrderedByTheNumbersInTheirNames) {
  std::vector<Side> files;
  for (const char* path : {"10-a", "9-nightly", "2-a"}) files.emplace_back().end_file({.path = path});
  order_history(files, {});
  EXPECT_EQ(joined(collect(files, [](const Side& side) { return side.files().front().path; })),
            "2-a, 9-nightly, 10-a");
}

TEST(Histories, AreOrderedByKnownCommitsAndOtherwiseByDate) {
  std::vector<Side> files;
  for (const auto& [date, commit] : {std::pair{"2025-01-02T01:00:00+09:00", "x"},
                                     {"2025-01-01 20:00:00", "y"},
                                     {"2025-01-03", "b"},
                                     {"2025-01-04", "a"}})
    files.emplace_back().end_file({.path = commit, .context = {.date = date, .git = GitState{commit}}});
  order_history(files, std::vector<std::string>{"a", "b"});
  EXPECT_EQ(joined(collect(files, [](const Side& side) { return side.files().front().path; })), "x, y, a, b");
}

}  // namespace
}  // namespace headroom
