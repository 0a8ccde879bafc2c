#pragma once

// A clock that runs only while none of a process's kernels does, and charges that time to what the host was
// doing. Two readings of it give the idle time between them.
//
// Kernels' records come long after the host's events of the same moment. So everything waits in a queue of
// bounded size, and the clock moves only as the earliest entry leaves it.

#include <functional>
#include <vector>

#include "analysis/result/explanation.hpp"

namespace headroom {

struct IdleReading {
  uint64_t time_ns = 0;
  std::array<uint64_t, kHostWorkNames.size()> idle_ns{};  ///< So far, by HostWork.
};

class IdleClock {
 public:
  /// Several times more than the hooks send while CUPTI holds a record back.
  static constexpr std::size_t kQueued = 1 << 16;
  using Reader = std::function<void(const IdleReading&)>;

  /// `reader`, if there is one, later gets the reading at the kernel's end.
  void add_kernel(uint64_t start_ns, uint64_t end_ns, Reader reader) {
    add({start_ns, end_ns, {}, std::move(reader)});
  }
  void add_work(HostWork work, uint64_t start_ns, uint64_t end_ns) { add({start_ns, end_ns, work, {}}); }
  void read_at(uint64_t time_ns, Reader reader) { add_kernel(time_ns, time_ns, std::move(reader)); }

  /// Gives every reader its reading.
  void finish();

 private:
  struct Span {
    uint64_t start_ns;
    uint64_t end_ns;
    std::optional<HostWork> work;  ///< Empty for a kernel.
    Reader reader;
  };

  void add(Span span);
  void take_earliest();
  void advance_to(uint64_t time_ns);

  std::vector<Span> queue_;  ///< A heap.
  IdleReading now_;
  uint64_t busy_until_ns_ = 0;
  std::array<uint64_t, kHostWorkNames.size()> working_until_ns_{};
};

}  // namespace headroom
