// `--workload` through the commands.

#include "analysis/result/metrics.hpp"
#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

class TraceCommand : public Command {
 protected:
  TraceCommand() {
    scratch.write("chat.csv", "prompt,output\n1000,199\n3000,40\n500,90\n");
    scratch.write("long.csv", "prompt,output\n500,20\n800000,4\n");
  }

  Row only_row(const std::string& file) { return read_result(scratch / file).rows.at(0); }
};

TEST_F(TraceCommand, OneVeryLongRequestFailsAtItsFirstDecodeStep) {
  const std::string flags = "--op mixed --reduce shared --defect combine-no-opt-in";
  EXPECT_EQ(shell("headroom plan --gpu h100 --op mixed --reduce shared --workload long.csv"), 0) << err;
  for (const char* verb : {"plan --gpu h100", "run"}) {
    EXPECT_EQ(shell(fmt::format("headroom {} {} --workload long.csv -o r.json", verb, flags)), 1) << err;
    EXPECT_TRUE(holds(out, "step 99: combine_shared asks for")) << out;
    EXPECT_TRUE(holds(out, "--requests q1s800001\n")) << out;
    EXPECT_EQ(statuses("r.json"), "launch_failed");
    EXPECT_FALSE(only_row("r.json").timing);
  }
  EXPECT_EQ(shell("headroom plan --gpu h100 --requests q1s800001 " + flags), 1);
}

TEST_F(TraceCommand, RunGivesTheMedianAndTheTailOverOutputTokens) {
  // The mock takes 10 ns for each key, and this request's 1,000 output tokens see 1,001 to 2,000 keys.
  scratch.write("one.txt", "1001 1000\n");
  ASSERT_EQ(shell("headroom run --op mixed --workload one.txt -o r.json"), 0) << err;
  const Row row = only_row("r.json");
  EXPECT_NEAR(row.timing->seconds, 15e-6, 0.05e-6);
  EXPECT_NEAR(*metric("token_p99_us").in(row), 19.9, 0.05);
  EXPECT_TRUE(holds(out, "from 24 sampled steps: median 15 us, 99th percentile 19.9 us")) << out;
}

TEST_F(TraceCommand, CompareJudgesTheMedianAndTheTail) {
  const std::string run = "headroom run --op mixed --workload chat.csv -o ";
  ASSERT_EQ(shell(fmt::format("{0}a.json && {0}b.json && MOCK_FAULTS=twice {0}c.json", run)), 0) << err;
  EXPECT_EQ(shell("headroom compare a.json b.json"), 0) << out;
  EXPECT_EQ(shell("headroom compare a.json c.json"), 1);
  EXPECT_TRUE(holds(out, "99th percentile") && holds(out, "--workload chat.csv")) << out;
}

TEST_F(TraceCommand, APlannedTraceHasNothingToProfile) {
  const std::string plan = "headroom plan --gpu h100 --op mixed --workload t.csv --reduce shared -o ";
  shell(fmt::format("echo 800000,4 > t.csv; {0}a.json; {0}b.json --defect combine-no-opt-in", plan));
  EXPECT_EQ(shell("headroom compare a.json b.json"), 1);
  EXPECT_TRUE(holds(out, "rerun:") && !holds(out, "nsight:")) << out;
}

TEST_F(TraceCommand, CompareRefusesTwoTracesOfOneName) {
  const std::string plan = "headroom plan --gpu h100 --op mixed --workload t.csv -o ";
  ASSERT_EQ(
      shell(fmt::format(
          "printf '900,9\\n5,5' > t.csv && {0}a.json && printf '900,9\\n6,6' > t.csv && {0}b.json", plan)),
      0)
      << err;
  EXPECT_EQ(shell("headroom compare a.json b.json"), 3);
  EXPECT_TRUE(holds(out, "different traces called 't'")) << out;
  EXPECT_NE(shell("headroom compare a.json b.json --force"), 3) << out;
}

TEST_F(TraceCommand, ShardsMergeAndAStoppedRunResumes) {
  const std::string run = "headroom run --op mixed --workload chat.csv --max-requests 1,2,3";
  const auto rows_of = [&](const std::string& file) {
    return scratch.read(file).substr(scratch.read(file).find("\"benchmarks\""));
  };
  ASSERT_EQ(shell(fmt::format("{0} -o whole.json && {0} --shard 1/2 -o parts/1.json && {0} --shard 2/2 -o "
                              "parts/2.json && headroom merge parts -o merged.json",
                              run)),
            0)
      << err;
  EXPECT_EQ(rows_of("merged.json"), rows_of("whole.json"));

  shell("MOCK_FAULTS=stop:3 " + run + " -o r.json");
  EXPECT_EQ(statuses("r.json"), "ok ok ...");
  EXPECT_EQ(shell(run + " -o r.json --resume"), 0) << err;
  EXPECT_TRUE(holds(err, "Running 1 more case")) << err;
  EXPECT_EQ(rows_of("r.json"), rows_of("whole.json"));
  EXPECT_EQ(shell("echo 9,9 >> chat.csv; " + run + " -o r.json --resume"), 2);
  EXPECT_TRUE(holds(err, "workload:chat has changed")) << err;
}

TEST_F(TraceCommand, AStepThatCrashesOrDoesNotFitLeavesNoTime) {
  const std::string run = " headroom run --op mixed --workload chat.csv -o r.json";
  EXPECT_EQ(shell("MOCK_FAULTS=crash:2" + run), 1);
  EXPECT_EQ(statuses("r.json"), "crashed");
  EXPECT_EQ(shell("MOCK_FAULTS=unfit:3" + run), 0);
  EXPECT_EQ(statuses("r.json"), "skipped");
  EXPECT_TRUE(only_row("r.json").inputs_too_large && !only_row("r.json").timing);
}

TEST_F(TraceCommand, BadInputIsRefused) {
  expect_refused("headroom plan --gpu h100 --op mixed --workload absent.csv");
  expect_refused("headroom plan --gpu h100 --workload chat.csv");
  expect_refused("headroom plan --gpu h100 --op mixed --workload chat.csv -o chat.csv");
  expect_refused("mkdir b; echo 1,1 > b/chat.csv; headroom run --op mixed --workload chat.csv,b/chat.csv");
  expect_refused("headroom-mixed --workload chat.csv");
  expect_refused("headroom find --gpu h100 --op mixed --workload chat.csv --axis max_requests=1..8");
}

TEST_F(TraceCommand, ALongBatchIsShortenedInTheTableAndWholeInTheFile) {
  ASSERT_EQ(shell("headroom plan --gpu h100 --op mixed --requests q1s$(seq -s _q1s 300 500) -o r.json"), 0)
      << err;
  for (const std::string& line : split(out, '\n')) EXPECT_LT(line.size(), 160);
  EXPECT_TRUE(holds(only_row("r.json").name, "_q1s400_"));
}

}  // namespace
}  // namespace headroom
