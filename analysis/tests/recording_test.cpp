#include "analysis/record/recording.hpp"

#include <algorithm>
#include <random>

#include "analysis/json/document.hpp"
#include "analysis/tests/recorded_fixture.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

TEST_F(Recorded, RangesGetTheirOwnLaunchesOnSeededNestings) {
  constexpr std::array<std::string_view, 4> kNames{"a", "b", "c", "d"};
  std::mt19937 random(11);
  std::vector<std::string_view> open;
  std::map<std::string, double> expected;
  for (int step = 0; step < 3000; ++step) {
    const auto choice = random() % 4;
    if (choice == 0 && open.size() < 6) {
      push(open.emplace_back(kNames.at(random() % kNames.size())));
    } else if (choice == 1 && !open.empty()) {
      pop();
      open.pop_back();
    } else {
      launch("k");
      ++expected["run"];
      for (const std::string_view name : std::set(open.begin(), open.end()))
        ++expected["range/name:" + std::string(name)];
    }
  }
  std::map<std::string, double> launches;
  for (const Row& row : finish().rows) launches[row.name] = row.counters.at("launches");
  EXPECT_EQ(launches, expected);
}

TEST_F(Recorded, TpotCountsTheGapsBetweenKernelsAndIgnoresThePrefill) {
  for (int token = 0; token < 9; ++token) {
    now_ns = uint64_t{5'000'000} * (token + 1) + (token > 1 ? 900'000'000 : 0);
    push("token");
    launch("attend", 1'000'000);
    pop();
  }
  const Row step = finish({}, "token").rows.at(1);
  EXPECT_DOUBLE_EQ(step.counters.at("tpot_ms"), 5);
  EXPECT_DOUBLE_EQ(step.timing->seconds, 1e-3);
  EXPECT_EQ(step.counters.at("visits"), 9);
}

TEST_F(Recorded, ARangesPeakIsWhatItAdded) {
  allocate(1, 1000);
  push("attention");
  allocate(2, 300);
  allocate(3, 200);
  release(2);
  pop();
  allocate(4, 100);
  const Result result = finish();
  EXPECT_EQ(result.rows.at(0).workspace_peak_bytes, 1500);
  EXPECT_EQ(result.rows.at(0).workspace.at(1).bytes, 300);
  EXPECT_EQ(result.rows.at(1).workspace_peak_bytes, 500);
}

TEST_F(Recorded, AThreadWithNoRangeWorksForTheMainThread) {
  push("backward");
  thread = kMainThread + 1;
  launch("gradient");
  push("loader");
  launch("copy");
  const Result result = finish();
  EXPECT_EQ(result.rows.at(1).launches->size(), 1U);
  EXPECT_EQ(result.rows.at(1).launches->front().kernel, "gradient");
  EXPECT_EQ(result.rows.at(2).launches->front().kernel, "copy");
}

TEST_F(Recorded, OnlyTheFirstFaultCountsAndItNamesTheLaunchesBeforeIt) {
  launch("fill");
  launch("attend");
  send(DeviceFault{"cudaErrorIllegalAddress"});
  send(LaunchCall{"later", 99, true});
  send(DeviceFault{"cudaErrorLaunchFailure"});
  const Row run = finish().rows.at(0);
  EXPECT_EQ(run.status, Status::crashed);
  EXPECT_TRUE(matches("*cudaErrorIllegalAddress*: fill, attend", run.message)) << run.message;
}

TEST_F(Recorded, MissingRecordsAreCountedAndMakeTheFileIncomplete) {
  for (int i = 0; i < 5; ++i) launch("k");
  held_back.clear();
  send(DroppedRecords{2});
  const Result result = finish();
  EXPECT_FALSE(result.context.complete);
  EXPECT_TRUE(holds(result.rows.at(0).notes.at(0), "CUPTI dropped 2 records"));
  EXPECT_TRUE(holds(result.rows.at(0).notes.at(1), "3 of the launches of python"));
}

TEST_F(Recorded, EverNewRangeNamesAreCutOffWithANote) {
  for (std::size_t i = 0; i < Tallies::kMaxRanges + 5; ++i) {
    push("token " + std::to_string(i));
    launch("k");
    pop();
  }
  const Result result = finish();
  EXPECT_EQ(result.rows.size(), 1 + Tallies::kMaxRanges);
  EXPECT_TRUE(holds(joined(result.rows.at(0).notes), "only the first 1,000 range names"));
}

TEST_F(Recorded, TheTimelineIsJsonWithAMemoryTrack) {
  push(kHostileName);
  allocate(1, 4096);
  launch("_Z6attendPf", 2000);
  pop();
  finish();
  const JsonDocument document(timeline.str(), "timeline");
  std::map<std::string, JsonValue> phases;
  for (const JsonValue& event : document.root().items("traceEvents"))
    phases.emplace(event.at("ph").as<std::string>(), event);
  EXPECT_EQ(phases.at("B").get<std::string>("name"), kHostileName);
  EXPECT_EQ(phases.at("C").at("args").get<int>("bytes"), 4096);
  EXPECT_EQ(phases.at("X").get<std::string>("name"), "attend");
  EXPECT_EQ(phases.at("X").get<double>("dur"), 2);
}

TEST_F(Recorded, KernelsThatOverlapCountOnceAndGetLanesOfTheirOwn) {
  push("chain");
  for (int i = 0; i < 20; ++i) launch("k", 100'000);
  pop();
  const uint64_t first_start_ns = held_back.front().start_ns;
  for (uint64_t i = 0; i < 20; ++i) {  // Each starts at once, and waits for the one before it.
    held_back[i].start_ns = first_start_ns + i;
    held_back[i].end_ns = first_start_ns + (i + 1) * 100'000;
  }
  const Result result = finish();
  EXPECT_DOUBLE_EQ(result.rows.at(1).timing->seconds, 2e-3);
  EXPECT_DOUBLE_EQ(result.rows.at(0).counters.at("gpu_time_us"), 2000);

  const JsonDocument document(timeline.str(), "timeline");
  std::set<int64_t> tracks;
  for (const JsonValue& event : document.root().items("traceEvents")) {
    if (event.at("ph").as<std::string>() == "X") tracks.insert(event.at("tid").as<int64_t>());
  }
  EXPECT_EQ(tracks.size(), 20U);
}

TEST(Lanes, KernelsThatDoNotOverlapShareOneInAnyOrder) {
  Lanes lanes;
  for (const uint64_t start : {50, 10, 40, 20, 30}) EXPECT_EQ(lanes.place(start, start + 10), 0U);
  EXPECT_EQ(lanes.place(15, 16), 1U);
  EXPECT_EQ(lanes.place(0, 11), 1U);
}

TEST_F(Recorded, AStallShowsInTheMeanAndTheTail) {
  for (int token = 0; token <= 32; ++token) {
    now_ns = uint64_t{1'000'000} * (token + 1) + uint64_t{64'000'000} * (token / 16);
    push("token");
    launch("attend");
    pop();
  }
  const Row step = finish({}, "token").rows.at(1);
  EXPECT_DOUBLE_EQ(step.counters.at("tpot_ms"), 1);
  EXPECT_NEAR(step.counters.at("tpot_mean_ms"), 5, 1e-9);
  EXPECT_DOUBLE_EQ(step.counters.at("tpot_max_ms"), 65);
}

TEST_F(Recorded, AFailedCallIsTheCauseOfAnExitButFailsNothingItself) {
  send(FailedCall{"cuLibraryGetKernel", "cudaErrorNoKernelImageForDevice", true});
  send(FailedCall{"cuMemAlloc", "cudaErrorStreamCaptureUnsupported"});
  const Row passed = finish().rows.at(0);
  EXPECT_EQ(passed.status, Status::ok);
  EXPECT_EQ(passed.failed_calls.size(), 2U);
  EXPECT_EQ(finish({Status::failed, "it exited"}).rows.at(0).message,
            "cudaMalloc (cuMemAlloc) was refused during a stream capture; it exited");
}

TEST_F(Recorded, AGraphUpdateIsARefusalOnlyIfItBreaksALimit) {
  RefusedLaunch update{
      .symbol = "k", .error = "cudaErrorInvalidValue", .was_awaited = false, .is_graph_update = true};
  send(update);
  update.shape.grid.y = 70'000;
  send(update);
  const Row run = finish().rows.at(0);
  ASSERT_EQ(run.launches->size(), 1U);
  EXPECT_EQ(run.launches->front().diagnosis.broken_limit, Limit::grid);
}

TEST_F(Recorded, WhatAPoolKeepsIsHeldButWhatItGaveBackIsNot) {
  constexpr int64_t kContext = 500 * kMiB;
  const auto use_pool = [&] {
    send(MemoryEvent{.kind = MemoryEvent::Kind::allocate, .address = 1, .bytes = 4 * kGiB, .pooled = true});
    send(HeldReading{kContext + 4 * kGiB, MemoryCause::pools});
    release(1);
  };
  send(HeldReading{kContext, MemoryCause::context});
  use_pool();
  allocate(2, kGiB);
  send(HeldReading{kContext + kGiB, MemoryCause::other});  // The pool let go while the program waited.
  release(2);
  use_pool();
  allocate(3, 3 * kGiB);
  send(HeldReading{kContext + 7 * kGiB, MemoryCause::other});
  const Row run = finish().rows.at(0);
  EXPECT_EQ(run.workspace_peak_bytes, 4 * kGiB);
  EXPECT_EQ(run.held_peak_bytes, 7 * kGiB);
  EXPECT_EQ(run.driver_peak_bytes, 3 * kGiB);
  EXPECT_EQ(run.driver_cause, "memory that a pool keeps");
}

TEST_F(Recorded, MemoryThatCouldNotBeMeasuredIsMissingAndSaidToBe) {
  const Row run = finish().rows.at(0);
  EXPECT_FALSE(run.held_peak_bytes);
  EXPECT_TRUE(holds(joined(run.notes), "was not measured"));
}

}  // namespace
}  // namespace headroom
