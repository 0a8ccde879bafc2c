#pragma once

#include <functional>

#include "kernels/runtime/stream.hpp"

namespace headroom {

/// Holds a stream back while the host enqueues work,
/// so that the GPU then runs it without waiting for the host.
class Gate {
 public:
  /// The name of the kernel that waits.
  static constexpr const char* kKernel = "wait_at_gate";

  Gate();

  /// The stream goes on when `enqueue` returns, or after 10 ms:
  /// a profiler may run each launch before the next.
  void hold(cudaStream_t stream, const std::function<void()>& enqueue) const;

 private:
  Owned<unsigned*, cudaFreeHost> openings_;  ///< In host memory that the GPU reads.
};

}  // namespace headroom
