// `headroom record` from the outside, with a mock of a CUDA program.

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

using Record = Command;

TEST_F(Record, TheProgramKeepsItsStreamsAndItsRangesBecomeCases) {
  const std::string token = "push token launch attend 0 1 launch merge 0 1 pop ";
  ASSERT_EQ(shell("echo hello | headroom record --step token -o r.json -- sh -c 'cat; mock " + token + token +
                  token + "'"),
            0)
      << err;
  EXPECT_EQ(out, "hello\n");
  const Result result = read_result(scratch / "r.json");
  EXPECT_EQ(result.context.mode, Mode::recorded);
  EXPECT_EQ(result.rows.at(0).counters.at("launches"), 6);
  EXPECT_EQ(result.rows.at(1).name, "range/name:token");
  EXPECT_DOUBLE_EQ(result.rows.at(1).counters.at("tpot_ms"), 0.05);
}

TEST_F(Record, ARefusalThatTheProgramIgnoresIsAFinding) {
  EXPECT_EQ(shell("headroom record -o r.json -- mock launch decode 0 65536"), 1);
  EXPECT_EQ(statuses("r.json"), "launch_failed");
  EXPECT_TRUE(holds(err, "decode asks for a grid of 1 x 65,536 x 1"));
}

TEST_F(Record, EventsFromTwoThreadsAllArrive) {
  ASSERT_EQ(shell("headroom record -o r.json -- mock threads 30000"), 0) << err;
  const Result result = read_result(scratch / "r.json");
  EXPECT_TRUE(result.context.complete);
  ASSERT_EQ(result.rows.at(0).launches->size(), 50U);
  for (const LaunchRecord& launch : *result.rows.at(0).launches) EXPECT_EQ(launch.count, 600);
}

TEST_F(Record, AKilledProgramLeavesItsFailuresAndItsPeak) {
  EXPECT_EQ(shell("headroom record -o r.json -- mock allocate 4096 run-out 99999 kill"), 1);
  EXPECT_EQ(statuses("r.json"), "out_of_memory ...");
  const Row run = read_result(scratch / "r.json").rows.at(0);
  EXPECT_EQ(run.workspace_peak_bytes, 4096);
  EXPECT_EQ(run.failed_allocations.at(99'999), 1);
  EXPECT_TRUE(holds(run.message, "killed by signal 9"));
}

TEST_F(Record, ChildProcessesAreAddedUp) {
  ASSERT_EQ(shell("headroom record -o r.json -- mock launch a 0 1 fork launch b 0 1"), 0) << err;
  EXPECT_EQ(read_result(scratch / "r.json").rows.at(0).counters.at("launches"), 3);
  EXPECT_TRUE(holds(err, "2 processes used CUDA"));
}

TEST_F(Record, AProgramThatNeverStartsCudaIsNoPass) {
  EXPECT_EQ(shell("headroom record -o r.json --trace t.json -- true"), 3);
  EXPECT_TRUE(holds(err, "never started CUDA"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "r.json"));
}

TEST_F(Record, MistakesAreNamedBeforeTheProgramRuns) {
  expect_refused("headroom record --trace ./r.json -o r.json -- mock launch a 0 1");
  EXPECT_TRUE(holds(err, "the same file"));
  expect_refused("headroom record mock --steps 3");
  EXPECT_TRUE(holds(err, "put -- before a command"));
  expect_refused("headroom record --out r.json -- mock");
  EXPECT_TRUE(holds(err, "did you mean --output?"));
  EXPECT_EQ(shell("TMPDIR=absent headroom record -- mock launch a 0 1"), 3);
  EXPECT_TRUE(holds(err, "set TMPDIR"));
}

TEST_F(Record, AWrongStepNamesTheRangesAndLosesNothing) {
  EXPECT_EQ(shell("headroom record --step tokn -o r.json -- mock push token launch a 0 1 pop"), 2);
  EXPECT_TRUE(holds(err, "the program's ranges are 'token'"));
  EXPECT_EQ(statuses("r.json"), "ok ok");
}

TEST_F(Record, RecordingsCompareAndReport) {
  shell("headroom record -o fused.json -- mock push attention allocate 67000000 launch flash 0 1 pop");
  shell("headroom record -o math.json -- mock push attention allocate 9000000000 launch softmax 0 1 pop");
  EXPECT_EQ(shell("headroom compare fused.json math.json"), 1);
  EXPECT_TRUE(holds(out, "more_memory: 2 cases"));
  EXPECT_TRUE(holds(out, "softmax"));
  EXPECT_EQ(shell("headroom report fused.json math.json"), 0) << err;
}

TEST_F(Record, PartsOfRangeNamesAreAxes) {
  shell(
      "headroom record -o r.json -- mock push 'attend backend:flash n:8' launch a 0 1 pop "
      "push 'attend backend:math n:8' launch a 0 1 launch b 0 1 pop");
  EXPECT_EQ(shell("headroom compare r.json --by backend"), 0) << err;
  EXPECT_TRUE(holds(out, "attend backend:* n:8"));
}

TEST_F(Record, OneFlagTurnsOffBothFrameworksCaches) {
  shell(
      "headroom record --no-cache -- sh -c 'echo $PYTORCH_NO_CUDA_MEMORY_CACHING "
      "$XLA_PYTHON_CLIENT_ALLOCATOR; mock'");
  EXPECT_EQ(out, "1 platform\n");
}

TEST_F(Record, AProgramThatReusesOurDescriptorIsNotWrittenTo) {
  EXPECT_NE(shell("headroom record -o r.json -- mock reuse-descriptors launch late 0 65536"), 0);
  const Result result = read_result(scratch / "r.json");
  EXPECT_FALSE(holds(result.rows.at(0).message, "exited with code"));
  EXPECT_TRUE(holds(result.rows.at(0).message, "late asks for a grid"));
  EXPECT_TRUE(holds(err, "closed the socket of the hooks"));
  EXPECT_FALSE(result.context.complete);
}

TEST_F(Record, HooksOfAnotherBuildAreNamedAndTheProgramRunsOn) {
  EXPECT_EQ(shell("headroom record -- sh -c 'mock foreign; sleep 0.2; echo survived'"), 3);
  EXPECT_EQ(out, "survived\n");
  EXPECT_TRUE(holds(err, "from another build of headroom"));
}

TEST_F(Record, TheProgramOutlivesACrashOfHeadroom) {
  shell(
      "TMPDIR=$PWD headroom record -- sh -c 'kill -SEGV $PPID; sleep 0.2; mock launch a 0 1 && echo "
      "survived' | cat");
  EXPECT_EQ(out, "survived\n");
}

}  // namespace
}  // namespace headroom
