#pragma once

// An allocation in a graph takes no memory when it is captured, and makes no call when it is replayed. So a
// graph's memory nodes are read once, as it is instantiated, and reported at each launch.

#include <atomic>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <cuda.h>

#include "profiles/memory_ledger.hpp"

namespace headroom {

class Graphs {
 public:
  void begin_capture() { ++captures_; }
  void end_capture();
  [[nodiscard]] bool any_capture() const { return captures_ > 0; }

  /// Asks the driver only while some stream is being captured.
  [[nodiscard]] bool is_captured(CUstream stream) const;

  void instantiate(CUgraphExec executable, CUgraph graph);
  void destroy(CUgraphExec executable);

  /// What one launch allocates and frees, in the order in which the nodes were added.
  [[nodiscard]] std::vector<MemoryEvent> memory_events(CUgraphExec executable);

 private:
  std::atomic<int> captures_ = 0;
  std::mutex mutex_;
  std::unordered_map<CUgraphExec, std::vector<MemoryEvent>> memory_events_;
};

}  // namespace headroom
