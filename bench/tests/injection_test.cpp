// The real injection library, in a real CUDA program.

#include <algorithm>

#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"
#include "bench/process/recorded_run.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {
namespace {

Result recording_of(const std::string& verbs, Trace* trace = nullptr, const char* program = "cuda_program") {
  std::vector<std::string> command = split(verbs, ' ');
  command.insert(command.begin(), std::filesystem::read_symlink("/proc/self/exe").replace_filename(program));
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

TEST(Nvtx, RangesOpenAndCloseThroughThePayloadExtension) {
  std::ostringstream timeline;
  Trace trace(timeline);
  if (recording_of("payloads", &trace).rows.at(0).status == Status::failed)
    GTEST_SKIP() << "this toolkit's NVTX has no payloads";
  EXPECT_TRUE(matches(R"(*"B"*"library/"*"E"*"B"*"library/all-reduce"*"E"*)", timeline.str()))
      << timeline.str();
}

Row mistake(const std::string& name, const char* program = "cuda_mistakes") {
  const Result result = recording_of(name, nullptr, program);
  EXPECT_TRUE(result.context.complete) << name << ": " << joined(result.rows.at(0).notes);
  return result.rows.at(0);
}

void expect_refusal(const Row& run, Limit limit, const std::string& words) {
  EXPECT_EQ(run.status, Status::launch_failed) << words;
  ASSERT_EQ(launch_failures(run), 1) << words;
  EXPECT_EQ(run.launches->back().diagnosis.broken_limit, limit) << run.message;
  EXPECT_TRUE(holds(run.message, words));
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

TEST_F(Injected, EveryKindOfRefusalNamesItsLimit) {
  expect_refusal(mistake("node-shared"), Limit::shared_memory, "nothing asks for 50,000 B of shared memory");
  expect_refusal(mistake("node-update"), Limit::grid, "nothing asks for a grid of 1 x 1 x 65,536");
  expect_refusal(mistake("bounds"), Limit::block, "96 threads; the kernel allows 64");
  expect_refusal(mistake("cooperative"), Limit::cooperative, "a cooperative grid of 5,000 blocks");
  if (gpu().sm < 90) GTEST_SKIP() << "clusters and TMA need sm_90";
  expect_refusal(mistake("cluster"), Limit::cluster, "12 x 1 x 1 blocks; the limit for this kernel is 8");
  expect_refusal(mistake("tensor-map"), Limit::tensor_map, "a stride of 200 B along dimension 1");
}

TEST_F(Injected, AMissingImageIsARefusalButLookingForOneIsNot) {
  const char* program = "cuda_mistakes_without_image";
  for (const char* use : {"launch", "node", "probe launch"})
    expect_refusal(mistake(use, program), Limit::kernel_image, "nothing has no code that this GPU can run");
  EXPECT_EQ(mistake("probe", program).status, Status::ok);
}

TEST_F(Injected, AFaultIsSeenByWhicheverCallReturnsIt) {
  EXPECT_EQ(mistake("fault-seen-by-query").status, Status::crashed);
  EXPECT_EQ(mistake("fault-seen-by-copy").status, Status::crashed);
}

TEST_F(Injected, EachStackStartsInTheProgram) {
  const Row run = recording_of("allocate run-out refuse fault wait").rows.at(0);
  const auto refused = std::ranges::find_if(*run.launches, &LaunchRecord::failed);
  ASSERT_NE(refused, run.launches->end());
  ASSERT_EQ(run.explanation.failures.size(), 1U);
  for (const CallStack& stack : {run.workspace.at(0).stack, run.explanation.failures.begin()->second.stack,
                                 refused->stack, run.explanation.fault_stack}) {
    const std::string object = stack.at(0).object;
    EXPECT_TRUE(object.ends_with("cuda_program") || holds(object, "libcudart")) << object;
  }
}

TEST_F(Injected, NotReadyIsNoFailure) {
  const Row run = mistake("poll");
  EXPECT_EQ(run.status, Status::ok) << run.message;
  EXPECT_TRUE(std::ranges::all_of(run.failed_calls, &FailedCalls::is_probe));
}

TEST_F(Injected, AnExitIsGivenTheCallThatFailed) {
  EXPECT_TRUE(holds(mistake("allocate-in-capture").message,
                    "cudaMalloc (cuMemAlloc) was refused during a stream capture"));
}

TEST_F(Injected, ThePeakFollowsResetsArraysAndVirtualMemory) {
  const Row reset = mistake("reset");
  EXPECT_EQ(reset.workspace_peak_bytes, 600 * kMiB);
  EXPECT_LT(reset.driver_peak_bytes, 16 * kMiB);
  EXPECT_EQ(mistake("array").workspace_peak_bytes, 32 * kMiB);
  EXPECT_EQ(mistake("virtual").workspace_peak_bytes, 96 * kMiB);
}

TEST_F(Injected, TheDriversOwnMemoryIsMeasuredAndGivenItsCause) {
  const Row plain = mistake("launch");
  if (holds(joined(plain.notes), "NVML is missing")) GTEST_SKIP() << joined(plain.notes);
  EXPECT_TRUE(plain.held_peak_bytes);
  EXPECT_LT(plain.held_peak_bytes, 16 * kMiB);
  for (const auto& [name, cause] : {std::pair{"stack", "thread stacks"},
                                    {"pool", "memory that a pool keeps"},
                                    {"graphs", "instantiated graphs"},
                                    {"module", "loaded modules"}}) {
    const Row run = mistake(name);
    EXPECT_GT(run.driver_peak_bytes, 64 * kMiB) << name;
    EXPECT_EQ(run.driver_cause, cause);
  }
}

}  // namespace
}  // namespace headroom
