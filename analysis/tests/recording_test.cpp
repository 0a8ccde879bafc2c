#include "analysis/record/recording.hpp"

#include <algorithm>
#include <random>

#include "analysis/json/document.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

/// One process on an H100, whose kernel records arrive only as it ends, and in any order.
class Recorded : public testing::Test {
 protected:
  static constexpr int32_t kMainThread = 100;

  Recorded() {
    send(ProcessStarted{kMainThread, "python"});
    send(CudaStarted{.name = "130001"});
    send(GpuSeen{"H100", 90, 132, 232'448, 233'472, 80 * kGiB});
  }

  void send(const Event& event) { recording_.add(0, {thread, ++now_ns}, event); }
  void push(std::string_view name) { send(RangeEvent{RangeEvent::Kind::push, 0, name}); }
  void pop() { send(RangeEvent{RangeEvent::Kind::pop}); }
  void allocate(uint64_t at, int64_t bytes) { send(MemoryEvent{MemoryEvent::Kind::allocate, at, bytes}); }
  void release(uint64_t at) { send(MemoryEvent{MemoryEvent::Kind::free, at}); }

  void launch(std::string_view symbol, uint64_t nanoseconds = 1000) {
    send(LaunchCall{symbol, ++correlation_, true});
    held_back.push_back({symbol, {}, 32, now_ns, now_ns + nanoseconds, correlation_});
    now_ns += nanoseconds;
  }

  Result finish(const Ending& ending = {}, const std::string& step = {}) {
    std::shuffle(held_back.begin(), held_back.end(), std::mt19937(1));
    for (const KernelRun& run : held_back) send(run);
    if (ending.status != Status::crashed) send(ProcessEnded{});
    recording_.end(0);
    trace_.reset();
    return recording_.result({}, ending, step);
  }

  int32_t thread = kMainThread;
  uint64_t now_ns = 0;
  std::vector<KernelRun> held_back;
  std::ostringstream timeline;

 private:
  uint32_t correlation_ = 0;
  std::optional<Trace> trace_{std::in_place, timeline};
  Recording recording_{&*trace_};
};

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
  EXPECT_TRUE(holds(result.rows.at(0).notes.at(0), "only the first 1,000 range names"));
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

}  // namespace
}  // namespace headroom
