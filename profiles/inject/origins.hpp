#pragma once

// Adds to the hooks' events where in the program they came from, and sends them.

#include <atomic>

#include "profiles/events.hpp"
#include "profiles/inject/pytorch_allocator.hpp"

namespace headroom {

/// A process has one, which is never destroyed. Any thread may use it.
class Origins {
 public:
  explicit Origins(FreeBytesQuery free_bytes);

  /// An allocation, a refusal or the first fault gets the calling thread's stack.
  void send(const Event& event);
  void send(const Detail& detail);

 private:
  void send_allocation(MemoryEvent event);
  /// PyTorch may be imported after CUDA has started, but it takes a segment before it makes its first tensor.
  void look_for_pytorch();
  [[nodiscard]] FrameworkCache cache_behind(const NativeFrames& frames) const;

  CallSites sites_;
  FreeBytesQuery free_bytes_;
  bool pytorch_caches_;
  bool jax_caches_;
  std::atomic<uint64_t> searched_loads_ = 0;
  std::atomic<bool> found_pytorch_ = false;
  std::atomic<bool> follows_pytorch_ = false;
  std::atomic<bool> faulted_ = false;
};

}  // namespace headroom
