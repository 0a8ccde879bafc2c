#include "analysis/compare/compare.hpp"

#include <fmt/core.h>

#include "analysis/compare/by_axis.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

/// "regression: broke", for the case "a" beside one that never changes.
std::string outcome(const std::optional<Row>& before, const std::optional<Row>& after,
                    const CompareOptions& options = {}) {
  const auto side = [&](const std::optional<Row>& row) {
    return side_with(row ? std::vector{timed_row("same"), *row} : std::vector{timed_row("same")},
                     options.needed_counters());
  };
  const Side base = side(before);
  const Side next = side(after);
  const Comparison comparison = compare(base, next, options);
  std::string text = fmt::format("{}:", to_string(comparison.verdict));
  for (const Finding& finding : comparison.cases.at(1).findings)
    text += fmt::format(" {}", to_string(finding.change));
  return text;
}

Row with_workspace(int64_t bytes) {
  Row row = timed_row("a");
  row.workspace_peak_bytes = bytes;
  return row;
}

Row with_launch(const LaunchRecord& launch) {
  Row row = timed_row("a");
  row.launches = {launch};
  return row;
}

CompareOptions with_budget(const std::string& entry) {
  return {.budgets = read_budgets(JsonDocument(R"({"budgets": [)" + entry + "]}", "b.json").root())};
}

TEST(Compare, ALargeChangeOfTheFirstTokenCounts) {
  const auto first_token = [](double milliseconds) {
    Row row = timed_row("a");
    row.counters["ttft_ms"] = milliseconds;
    return row;
  };
  EXPECT_EQ(outcome(first_token(40), first_token(600)), "regression: slower");
  EXPECT_EQ(outcome(first_token(600), first_token(40)), "pass: faster");
  EXPECT_EQ(outcome(first_token(40), first_token(45)), "pass:");
}

TEST(Compare, AGatedFigureThatIsGoneIsNoPass) {
  Row untimed = timed_row("a");
  untimed.timing.reset();
  EXPECT_EQ(outcome(timed_row("a"), untimed), "regression:");
  EXPECT_EQ(outcome(untimed, timed_row("a")), "pass:");
  Row counted = timed_row("a");
  counted.counters["spills"] = 1;
  EXPECT_EQ(outcome(counted, timed_row("a")), "pass:");
  EXPECT_EQ(outcome(counted, timed_row("a"), {.counters = {"spills"}}), "regression:");
  EXPECT_EQ(outcome(counted, timed_row("a"), with_budget(R"({"max": {"spills": 2}})")), "regression:");
}

TEST(Compare, EveryPairOfOutcomes) {
  const Row ok = timed_row("a");
  const Row failed = failed_row("a");
  const Row skipped = failed_row("a", Status::skipped);
  EXPECT_EQ(outcome(ok, ok), "pass:");
  EXPECT_EQ(outcome(ok, failed), "regression: broke");
  EXPECT_EQ(outcome(ok, skipped), "regression: missing");
  EXPECT_EQ(outcome(ok, {}), "regression: missing");
  EXPECT_EQ(outcome(ok, {}, {.allow_missing = true}), "pass: missing");
  EXPECT_EQ(outcome(failed, ok), "pass: fixed");
  EXPECT_EQ(outcome(failed, failed), "pass: still_failing");
  EXPECT_EQ(outcome(failed, skipped), "regression: missing");
  EXPECT_EQ(outcome(failed, {}), "regression: missing");
  EXPECT_EQ(outcome(skipped, ok), "pass: added");
  EXPECT_EQ(outcome(skipped, failed), "regression: added");
  EXPECT_EQ(outcome(skipped, skipped), "pass:");
  EXPECT_EQ(outcome(skipped, {}), "pass:");
  EXPECT_EQ(outcome({}, ok), "pass: added");
  EXPECT_EQ(outcome({}, failed), "regression: added");
}

TEST(Compare, TimeMustPassTheThresholdAndTheNoise) {
  EXPECT_EQ(outcome(timed_row("a"), timed_row("a", 105)), "regression: slower");
  EXPECT_EQ(outcome(timed_row("a"), timed_row("a", 95)), "pass: faster");
  EXPECT_EQ(outcome(timed_row("a"), timed_row("a", 102.9)), "pass:");
  EXPECT_EQ(outcome(timed_row("a"), timed_row("a", 105), {.time = {.threshold = 0.1}}), "pass:");
  EXPECT_EQ(outcome(timed_row("a", 100, 0.3), timed_row("a", 105, 0.3)), "pass: unsure");
  EXPECT_EQ(outcome(timed_row("a"), timed_row("a", 105), {.time = {.drift = 0.05}}), "pass: unsure");
}

TEST(Compare, MoreRunsSettleWhatOneCannot) {
  const auto runs = [](double time, std::size_t count) {
    return side_of(std::vector(count, text_of(result_of({timed_row("a", time)}))));
  };
  const CompareOptions drifting{.time = {.drift = 0.03}};
  EXPECT_EQ(compare(runs(100, 1), runs(105, 1), drifting).verdict, Verdict::pass);
  EXPECT_EQ(compare(runs(100, 5), runs(105, 5), drifting).verdict, Verdict::regression);
}

TEST(Compare, WithOneSampleTheThresholdDecidesAndItSaysSo) {
  const Side base = side_of({R"({"benchmarks": [{"name": "a", "real_time": 1, "time_unit": "ms"}]})"});
  const Side next = side_of({R"({"benchmarks": [{"name": "a", "real_time": 1040, "time_unit": "us"}]})"});
  const Comparison comparison = compare(base, next);
  EXPECT_EQ(comparison.verdict, Verdict::regression);
  EXPECT_NEAR(comparison.cases[0].time->ratio, 1.04, 1e-9);
  EXPECT_TRUE(holds(joined(comparison.notes), "the threshold of 3% alone decided 1 case"));
}

TEST(Compare, OneFailedRepetitionFailsTheCase) {
  const Side next = side_with({timed_row("a"), failed_row("a"), timed_row("a")});
  EXPECT_EQ(compare(side_with({timed_row("a")}), next).cases.at(0).findings.at(0).change, Change::broke);
}

TEST(Compare, WorkspaceMustGrowByBothTheShareAndTheFloor) {
  EXPECT_EQ(outcome(with_workspace(100 * kMiB), with_workspace(111 * kMiB)), "regression: more_memory");
  EXPECT_EQ(outcome(with_workspace(100 * kMiB), with_workspace(110 * kMiB)), "pass:");
  EXPECT_EQ(outcome(with_workspace(0), with_workspace(kMiB)), "pass:");
  EXPECT_EQ(outcome(with_workspace(0), with_workspace(kMiB + 1)), "regression: more_memory");
  EXPECT_EQ(outcome(with_workspace(13 * kGiB), with_workspace(0)), "pass: less_memory");
}

TEST(Compare, ANamedCounterIsGatedAndAMisspeltOneRefused) {
  Row before = timed_row("a");
  Row after = before;
  before.counters["spills"] = 0;
  after.counters["spills"] = 2;
  EXPECT_EQ(outcome(before, after), "pass:");
  EXPECT_EQ(outcome(before, after, {.counters = {"spills"}}), "regression: more_memory");
  EXPECT_THROW(outcome(before, after, {.counters = {"spils"}}), InputError);
}

TEST(Compare, MarginsAndKernels) {
  const Row opted_in = with_launch(launch_of("attend", 40'000, true));
  EXPECT_EQ(outcome(opted_in, with_launch(launch_of("attend", 40'000))), "pass: margin_shrank");
  EXPECT_EQ(outcome(opted_in, with_launch(launch_of("attend", 41'000, true))), "pass:");
  EXPECT_EQ(outcome(opted_in, with_launch(launch_of("small", 128))), "pass: kernels_changed");
}

TEST(Compare, AnExpectedKernelMustHaveRunOnASide) {
  const Row fused = with_launch(launch_of("fmha_hopper<bf16>", 0));
  EXPECT_EQ(outcome(timed_row("a"), fused, {.expected_kernels = {"hopper"}}), "pass: kernels_changed");
  EXPECT_EQ(outcome(timed_row("a"), timed_row("a"), {.expected_kernels = {"hopper"}}), "regression:");
}

TEST(Compare, BudgetsBindTheNewSideWhateverTheBase) {
  const auto judged = [](const std::string& entry) {
    return outcome(timed_row("a"), timed_row("a"), with_budget(entry));
  };
  EXPECT_EQ(judged(R"({"cases": "a*", "max": {"workspace_peak_bytes": "100MiB", "time": "100us"}})"),
            "pass:");
  EXPECT_EQ(judged(R"({"cases": "a*", "max": {"workspace_peak_bytes": "100MB"}})"),
            "regression: over_budget");
  EXPECT_EQ(judged(R"({"cases": "b*", "max": {"workspace_peak_bytes": 0}})"), "pass:");
  EXPECT_EQ(judged(R"({"max": {"time": "99us"}})"), "regression: over_budget");
  EXPECT_EQ(judged(R"({"min": {"shared_margin_bytes": "48KiB"}})"), "regression: over_budget");
  EXPECT_TRUE(holds(refusal_of([&] { judged(R"({"max": {"workspace": 1}})"); }),
                    "no row has a counter called 'workspace'"));
  EXPECT_TRUE(holds(refusal_of([&] { judged(R"({"max": {"time": 5}})"); }),
                    "budgets[0].max.time: give the time with its unit"));
}

TEST(Compare, OtherGpusAndOtherCasesAreIncomparable) {
  const Side base = side_with({timed_row("a")});
  const Side elsewhere = side_of({text_of(result_of({timed_row("a")}, "Other"))});
  EXPECT_EQ(compare(base, elsewhere).verdict, Verdict::incomparable);
  EXPECT_EQ(compare(base, elsewhere).differences.at(0).next, "Other");
  EXPECT_EQ(compare(base, elsewhere, {.force = true}).verdict, Verdict::pass);
  EXPECT_EQ(compare(base, side_with({timed_row("b")})).verdict, Verdict::incomparable);
}

TEST(Compare, AnUnfinishedOrCutFileNeverPasses) {
  Result result = result_of({timed_row("a")});
  const std::string whole = text_of(result);
  result.context.complete = false;
  for (const std::string& text : {text_of(result), whole.substr(0, whole.size() - 3)}) {
    EXPECT_EQ(compare(side_of({whole}), side_of({text}), {.allow_missing = true}).verdict,
              Verdict::regression);
    EXPECT_EQ(compare(side_of({text}), side_of({whole})).verdict, Verdict::regression);
  }
}

TEST(CompareByAxis, TheMeanCoversMatchedCasesOnly) {
  const auto row = [](const std::string& name, const std::string& backend, double time) {
    Row made = timed_row(backend == "ours" ? name : name + "/backend:" + backend, time);
    made.params = {{"backend", backend}};
    return made;
  };
  const Scratch scratch;
  const std::string path = scratch.write(
      "r.json", text_of(result_of({row("a", "ours", 10), row("a", "peer", 20), row("b", "ours", 10),
                                   row("b", "peer", 80), row("only-ours", "ours", 1000)})));
  const AxisComparison by_backend = compare_by_axis({path}, "backend");
  EXPECT_EQ(by_backend.verdict, Verdict::pass);
  EXPECT_EQ(by_backend.variants.at(0).unmatched, 1U);
  EXPECT_NEAR(geometric_mean(by_backend.variants.at(0).cases).ratio, 4, 1e-9);
  EXPECT_NEAR(geometric_mean(compare_by_axis({path}, "backend=peer").variants.at(0).cases).ratio, 0.25, 1e-9);
  EXPECT_TRUE(holds(refusal_of([&] { compare_by_axis({path}, "backnd"); }), "did you mean backend?"));
}

}  // namespace
}  // namespace headroom
