// A comparison passes only on evidence: from every run, from current files, and from runs of one build.

#include <fmt/core.h>

#include "analysis/compare/by_axis.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

Side side_of_runs(const std::vector<std::vector<Row>>& runs, const CompareOptions& options = {}) {
  Side side(options.needed_counters());
  for (const std::vector<Row>& rows : runs) {
    for (const Row& row : rows) side.add_row(row);
    side.end_file({});
  }
  return side;
}

CompareOptions budget_of(const std::string& entry) {
  return {.budgets = read_budgets(JsonDocument(R"({"budgets": [)" + entry + "]}", "b.json").root())};
}

Row counting(const std::string& counter, double value) {
  Row row = timed_row("a");
  row.counters[counter] = value;
  return row;
}

TEST(Evidence, SkippedCasesAreNone) {
  const Side skipped = side_with({failed_row("a", Status::skipped)});
  const Side passed = side_with({timed_row("a")});
  EXPECT_EQ(compare(skipped, skipped).verdict, Verdict::incomparable);
  EXPECT_EQ(compare(skipped, passed).verdict, Verdict::incomparable);
  EXPECT_EQ(compare(passed, skipped, {.allow_missing = true}).verdict, Verdict::incomparable);
  EXPECT_EQ(compare(passed, skipped).verdict, Verdict::regression);

  Row ours = timed_row("a");
  ours.params = {{"backend", "ours"}};
  Row peer = failed_row("a/backend:peer", Status::skipped);
  peer.params = {{"backend", "peer"}};
  const Scratch scratch;
  EXPECT_EQ(compare_by_axis({scratch.write("r.json", text_of(result_of({ours, peer})))}, "backend").verdict,
            Verdict::incomparable);
}

TEST(Evidence, EveryRunMustKeepABudget) {
  const auto verdict = [](const std::string& entry, const Row& first, const Row& others) {
    const CompareOptions options = budget_of(entry);
    const Side side = side_of_runs({{first}, {others}, {others}}, options);
    return compare(side, side, options).verdict;
  };
  const std::string rate = R"({"min": {"bytes_per_second": 100}})";
  EXPECT_EQ(verdict(rate, counting("bytes_per_second", 120), counting("bytes_per_second", 110)),
            Verdict::pass);
  EXPECT_EQ(verdict(rate, counting("bytes_per_second", 120), counting("bytes_per_second", 60)),
            Verdict::regression);
  EXPECT_EQ(verdict(R"({"max": {"time": "100us"}})", timed_row("a", 50), timed_row("a", 110)),
            Verdict::regression);
}

TEST(Evidence, AFigureThatSomeRunsLostIsNoPass) {
  const CompareOptions options{.counters = {"spills"}};
  const Row whole = counting("spills", 1);
  Row untimed = whole;
  untimed.timing.reset();
  const Side base = side_of_runs({{whole}, {whole}}, options);
  EXPECT_EQ(compare(base, side_of_runs({{whole}, {timed_row("a")}}, options), options).verdict,
            Verdict::regression);
  EXPECT_EQ(compare(base, side_of_runs({{whole}, {untimed}}, options), options).verdict, Verdict::regression);
}

TEST(Evidence, ABudgetOnATimeTakesAUnit) {
  EXPECT_DOUBLE_EQ(budget_of(R"({"max": {"tpot_ms": "250us"}})").budgets.at(0).bound, 0.25);
  EXPECT_DOUBLE_EQ(budget_of(R"({"max": {"ttft_ms": "2 s"}})").budgets.at(0).bound, 2000);
  EXPECT_DOUBLE_EQ(budget_of(R"({"max": {"gpu_time_us": "1ms"}})").budgets.at(0).bound, 1000);
  EXPECT_DOUBLE_EQ(budget_of(R"({"max": {"tpot_ms": "20"}})").budgets.at(0).bound, 20);
  EXPECT_TRUE(holds(refusal_of([] { budget_of(R"({"max": {"tpot_ms": "20MB"}})"); }), "a time such as"));
}

TEST(Evidence, ACaseThatOnlySomeRunsHaveIsMissing) {
  const Row a = timed_row("a");
  const Row b = timed_row("b");
  const Side base = side_of_runs({{a, b}});
  for (const std::vector<Row>& without_b : {std::vector{a}, {a, failed_row("b", Status::skipped)}}) {
    const Side next = side_of_runs({without_b, {a, b}, without_b});
    const Comparison comparison = compare(base, next);
    EXPECT_EQ(comparison.verdict, Verdict::regression);
    EXPECT_EQ(comparison.cases.at(1).findings.at(0).detail, "absent or skipped in 2 of the 3 new runs");
    EXPECT_EQ(compare(base, next, {.allow_missing = true}).verdict, Verdict::pass);
  }
  const Side shards = side_of_runs({{a}, {b}, {a}, {b}});
  EXPECT_EQ(compare(base, shards).verdict, Verdict::pass);
}

TEST(Evidence, AFileThatALaterRunFailedToReplaceIsNoPass) {
  namespace fs = std::filesystem;
  const Scratch scratch;
  Result result = result_of({timed_row("a")});
  result.context.date = "2026-01-02";
  const std::string path = scratch.write("r.json", text_of(result));
  const auto verdict = [&](const std::string& date, std::chrono::hours age) {
    result.context = {.date = date};
    fs::last_write_time(scratch.write("r.json.partial", text_of(result)), fs::last_write_time(path) - age);
    Side side;
    side.read(path);
    return compare(side, side).verdict;
  };
  EXPECT_EQ(verdict("2026-01-02", std::chrono::hours(-1)), Verdict::regression);
  EXPECT_EQ(verdict("2026-01-03", std::chrono::hours(1)), Verdict::regression);
  EXPECT_EQ(verdict("2026-01-01", std::chrono::hours(1)), Verdict::pass);
  scratch.write("lone.json.partial", text_of(result));
  EXPECT_EQ(result_files({scratch / ""}).size(), 2U);
}

TEST(Evidence, RunsOfDifferentCommitsAreNamedAndMayNotHideASlowdown) {
  const auto run = [](const std::string& commit, double microseconds) {
    Result result = result_of({timed_row("a", microseconds)});
    result.context.git = {.commit = commit};
    return text_of(result);
  };
  const Side base = side_of({run("aaa", 100), run("aaa", 100)});
  const Side alike = side_of({run("aaa", 100), run("bbb", 100)});
  EXPECT_EQ(compare(base, alike).verdict, Verdict::pass);
  EXPECT_TRUE(
      holds(joined(compare(base, alike).notes), "new side mixes runs that differ in commit (aaa and bbb)"));
  const Side slower = side_of({run("aaa", 100), run("bbb", 200)});
  EXPECT_EQ(compare(base, slower).verdict, Verdict::regression);
  EXPECT_TRUE(holds(joined(compare(base, slower).objections), "may hide a slowdown"));
}

}  // namespace
}  // namespace headroom
