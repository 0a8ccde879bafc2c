#pragma once

#include <algorithm>
#include <random>

#include "analysis/record/recording.hpp"
#include "analysis/tests/fixtures.hpp"

namespace headroom {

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
  void send(const Detail& detail) { recording_.add(0, {thread, ++now_ns}, detail); }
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

}  // namespace headroom
