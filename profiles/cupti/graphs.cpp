#include "profiles/cupti/graphs.hpp"

#include <algorithm>

#include "profiles/cupti/driver_queries.hpp"

namespace headroom {

// A failed capture is ended too, and so may be one that began before the hooks did.
void Graphs::end_capture() {
  for (int count = captures_; !captures_.compare_exchange_weak(count, std::max(count - 1, 0));) {
  }
}

bool Graphs::is_captured(CUstream stream) const { return any_capture() && query_capturing(stream); }

void Graphs::instantiate(CUgraphExec executable, CUgraph graph) {
  std::vector<MemoryEvent> events = query_memory_nodes(graph);
  const std::lock_guard lock(mutex_);
  memory_events_[executable] = std::move(events);
}

void Graphs::destroy(CUgraphExec executable) {
  const std::lock_guard lock(mutex_);
  memory_events_.erase(executable);
}

std::vector<MemoryEvent> Graphs::memory_events(CUgraphExec executable) {
  const std::lock_guard lock(mutex_);
  const auto found = memory_events_.find(executable);
  return found != memory_events_.end() ? found->second : std::vector<MemoryEvent>{};
}

}  // namespace headroom
