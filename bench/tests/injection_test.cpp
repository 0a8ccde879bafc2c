// The real injection library, in a real CUDA program.

#include <algorithm>

#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"
#include "bench/cli/recorded_run.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {
namespace {

Result recording_of(const std::string& verbs, Trace* trace = nullptr) {
  std::vector<std::string> command = split(verbs, ' ');
  command.insert(command.begin(),
                 std::filesystem::read_symlink("/proc/self/exe").replace_filename("cuda_program"));
  Recording recording(trace);
  const Ending ending = record(command, {}, recording);
  return recording.result({}, ending, "replay");
}

TEST(Nvtx, EveryKindOfRangeReachesTheTimelineWithoutCuda) {
  std::ostringstream timeline;
  Trace trace(timeline);
  recording_of("ranges", &trace);
  for (const char* name : {"\"pushed\"", "\"started\"", "\"library/registered\""})
    EXPECT_TRUE(holds(timeline.str(), name));
}

using Injected = GpuTest;

TEST_F(Injected, CountsTheLaunchesOfEveryThread) {
  const Result result = recording_of("threads");
  EXPECT_TRUE(result.context.complete) << joined(result.rows.at(0).notes);
  EXPECT_EQ(result.context.gpu, gpu());
  EXPECT_EQ(result.rows.at(0).counters.at("launches"), 500);
  EXPECT_EQ(result.rows.at(1).counters.at("launches"), 300);
}

TEST_F(Injected, AGraphsKernelsAndMemoryCountAtEachReplay) {
  const Result result = recording_of("graph");
  EXPECT_TRUE(result.context.complete) << joined(result.rows.at(0).notes);
  const Row& replays = result.rows.at(1);
  EXPECT_EQ(replays.counters.at("launches"), 6);
  EXPECT_EQ(replays.workspace_peak_bytes, 8 * kMiB);
  EXPECT_GT(replays.counters.at("tpot_ms"), 0);
}

TEST_F(Injected, AnAbortLeavesTheFailuresAndThePeak) {
  const Row run = recording_of("allocate run-out refuse abort").rows.at(0);
  EXPECT_TRUE(holds(run.message, "store asks for 65,536 B of shared memory"));
  EXPECT_EQ(run.workspace_peak_bytes, 32 * kMiB);
  EXPECT_EQ(run.failed_allocations.count(kMiB * kMiB), 1U);
}

TEST_F(Injected, AFaultThatTheProgramIgnoresIsNamed) {
  const Row run = recording_of("fault wait").rows.at(0);
  EXPECT_EQ(run.status, Status::crashed);
  EXPECT_TRUE(matches("*cudaErrorIllegalAddress*store", run.message)) << run.message;
}

}  // namespace
}  // namespace headroom
