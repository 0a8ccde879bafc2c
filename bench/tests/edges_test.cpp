// Ranges of sizes, edges over two axes, edges as results, and searches that are resumed.

#include "analysis/search/frontier.hpp"
#include "bench/cases/size_range.hpp"
#include "bench/runner/probes.hpp"
#include "bench/tests/command_fixture.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

using EdgeSearch = Command;

TEST(SizeRange, CountsAddsAndMultiplies) {
  using Sizes = std::vector<int64_t>;
  EXPECT_EQ(parse_size_range("1..4"), (Sizes{1, 2, 3, 4}));
  EXPECT_EQ(parse_size_range("8..30:+8"), (Sizes{8, 16, 24}));
  EXPECT_EQ(parse_size_range("1.5K..6K:x2"), (Sizes{1536, 3072, 6144}));
  EXPECT_EQ(parse_size_range("64"), Sizes{});
  for (const char* text :
       {"4..1", "1..", "..4", "1..4:", "1..4:2", "1..4:+0", "1..4:x1", "0..4:x2", "1..1000000M"})
    EXPECT_THROW(parse_size_range(text), InputError) << text;
}

TEST_F(EdgeSearch, FlagsAndSuitesTakeRanges) {
  scratch.write("s.json", R"({"cases": [{"op": "decode", "context": "1K..4K:x2"}]})");
  ASSERT_EQ(shell("headroom plan --gpu h100 --suite s.json --batch 1..2,8 -o r.json"), 0) << err;
  EXPECT_EQ(read_result(scratch / "r.json").rows.size(), 9U);
  expect_refused("headroom plan --gpu h100 --context 1..1M");
  expect_refused("headroom plan --gpu h100 --context 1..1K --batch 1..1K");
}

TEST(Frontiers, OfPlansEqualTheFullGridInUnderATenthOfItsTrials) {
  const GpuLimits gpu = load_gpu("h100");
  Case base{.model = load_model("llama-3.1-8b")};
  base.problem.reduce = Reduce::shared;
  const auto probe_at = [&](int64_t batch) {
    return planned_probe(OpenCase{base, axis_index("context")}.with(axis_index("batch"), batch), gpu, {});
  };
  constexpr int64_t kStep = 16 * kKiB;
  Frontier frontier{.range = {"context", 1, 4 * kMiB, kStep}, .second_values = parse_size_range("2..32:+2")};
  trace_frontier(frontier, probe_at, {.may_be_flaky = false});
  ASSERT_FALSE(frontier.was_interrupted());
  for (const FrontierPoint& point : frontier.points) {
    const Probe probe = probe_at(point.value);
    int64_t context = kStep;
    while (context <= 4 * kMiB && probe({&context, 1}).front().passed()) context += kStep;
    EXPECT_EQ(point.safe_up_to, context - kStep) << "at batch " << point.value;
  }
  EXPECT_EQ(frontier.points.front().broken_limit, "shared_memory");
  EXPECT_EQ(frontier.points.back().broken_limit, "memory");
  EXPECT_LT(frontier.trials * 10, frontier.range.size() * std::ssize(frontier.points));
}

TEST_F(EdgeSearch, ACommandHasAnEdgeOverTwoAxes) {
  EXPECT_EQ(shell("headroom find --axis n=1..64 --axis m=1..4:x2 --format json -- sh -c 'mock launch a "
                  "$((2000 * {n} * {m})) 1'"),
            1);
  EXPECT_TRUE(
      matches(R"(*"frontier":[{"value":1,"safe_up_to":24,"broken_limit":"shared_memory"*:12,*:6,*)", out))
      << out;
  expect_refused("headroom find --axis n=1..4 --axis m=1..4 -- true {n}");
  expect_refused("headroom find --gpu h100 --axis context=1..4 --axis batch=1..4 --axis beams=1..4");
}

TEST_F(EdgeSearch, SearchesThatFailAtTheirLowestValueDoNotPass) {
  shell("headroom find --axis n=1..4 -o a.json -- sh -c '[ {n} -ge 2 ]'");
  EXPECT_EQ(shell("headroom compare a.json a.json"), 1);
  EXPECT_TRUE(holds(out, "has no edge to compare")) << out;
}

TEST_F(EdgeSearch, AnEdgeThatMovedCloserIsARegression) {
  for (const char* second : {"", " --axis batch=1..2"}) {
    const std::string find =
        "headroom find --gpu h100 --op combine --reduce shared --axis context=1..8M" + std::string(second);
    shell(fmt::format("{0} -o base.json; {0} --defect combine-no-opt-in -o new.json", find));
    EXPECT_EQ(shell("headroom compare base.json new.json"), 1);
    EXPECT_TRUE(matches("*edge_closer*the largest safe context fell from 3,702,784 to 770,048*", out)) << out;
    EXPECT_EQ(shell("headroom compare new.json base.json"), 0) << out;
    EXPECT_EQ(shell("headroom compare base.json base.json"), 0) << out;
  }
}

TEST_F(EdgeSearch, ANewSpeedCliffIsARegressionAndASmallerSearchIsNoPass) {
  const auto find = [&](const std::string& options, int edge) {
    return shell(
        fmt::format("headroom find {} -- sh -c 'mock launch a 0 1 $([ {{n}} -gt {} ] && echo launch b 0 1)'",
                    options, edge));
  };
  EXPECT_EQ(find("--speed --axis n=8..32 -o base.json", 99), 0) << out << err;
  EXPECT_EQ(find("--speed --axis n=8..32 -o new.json --format json", 20), 1);
  EXPECT_TRUE(matches(R"(*"kind":"speed","below":20,"above":21*it now runs b*"time_ratio":*)", out)) << out;
  EXPECT_EQ(shell("headroom compare base.json new.json"), 1);
  EXPECT_TRUE(matches("*new_cliff*a speed cliff past n 20*", out)) << out;
  EXPECT_EQ(find("--axis n=8..16 -o small.json", 99), 0);
  EXPECT_TRUE(holds(out, "times were not judged"));
  EXPECT_EQ(shell("headroom compare base.json small.json"), 1);
  EXPECT_EQ(shell("headroom find --speed --axis n=1..2 -- true {n}"), 3);
}

TEST_F(EdgeSearch, AKilledSearchLeavesTheEarlierResultOutOfDate) {
  scratch.write("try.sh", "[ -e pid ] && kill -KILL $(cat pid); mock launch a 0 1; [ $1 -le 10 ]");
  const std::string find = "headroom find --axis n=1..16 -o new.json -- sh try.sh {n}";
  shell(find + "; cp new.json base.json");
  shell("sh -c 'echo $$ > pid; exec " + find + "'");
  EXPECT_NE(shell("headroom compare base.json new.json"), 0);
  EXPECT_TRUE(holds(out, "new.json is out of date")) << out;
  shell("rm pid; " + find);
  EXPECT_EQ(shell("headroom find --axis n=1..16 -o new.json -- ./mistyped {n}"), 2);
  EXPECT_EQ(shell("headroom compare base.json new.json"), 0) << out;
}

TEST_F(EdgeSearch, AKilledSearchResumesWithoutRepeatingATrial) {
  scratch.write("try.sh",
                "echo $1 >> tried; [ $1 = 12 ] && mkdir once && kill -KILL $(cat pid); mock launch a 0 1; [ "
                "$1 -le 10 ]");
  const std::string find = "headroom find --axis n=1..16 -o r.json --resume -- sh try.sh {n}";
  shell("sh -c 'echo $$ > pid; exec " + find + "'");
  expect_refused(find + " other");
  EXPECT_EQ(shell(find), 1);
  EXPECT_TRUE(holds(out, "on NVIDIA H100 80GB HBM3\n\nCliff between n 10 and 11"));
  EXPECT_EQ(scratch.read("tried"), "1\n2\n4\n8\n16\n12\n12\n10\n11\n10\n11\n");
  EXPECT_FALSE(std::filesystem::exists(scratch / "r.json.trials"));
}

}  // namespace
}  // namespace headroom
