#pragma once

// Takes the calling thread's stack: its Python frames if it has any, and otherwise its native ones. Taking
// one only hashes addresses. Names are read the first time that a stack is seen, and native addresses are
// left for `headroom` to resolve after the run.

#include <array>
#include <atomic>
#include <mutex>
#include <span>
#include <unordered_set>

#include "profiles/call_stack.hpp"
#include "profiles/inject/python_frames.hpp"

namespace headroom {

/// The calling thread's return addresses. Unwinding takes microseconds.
class NativeFrames {
 public:
  NativeFrames();
  [[nodiscard]] std::span<void* const> addresses() const { return {addresses_.data(), count_}; }

 private:
  std::array<void*, 64> addresses_;
  std::size_t count_;
};

/// Any thread may use it. Each function sends the stack's frames if they are new.
class CallSites {
 public:
  CallSites();

  StackId here() { return here(NativeFrames()); }
  StackId here(const NativeFrames& native);
  /// 0 on a thread with no Python frames. It is cheap enough for every tensor.
  StackId python_stack();

  [[nodiscard]] bool has_python() const { return python_.is_present(); }

 private:
  [[nodiscard]] StackId id_of(uint64_t digest) const { return (digest ^ seed_) | 1; }
  StackId native_stack(const NativeFrames& native);
  bool was_sent(StackId stack);
  void note_sent(StackId stack);

  PythonFrames python_;
  uint64_t seed_;
  std::mutex mutex_;
  std::unordered_set<StackId> sent_;
  std::array<std::atomic<StackId>, 1024> recent_{};  ///< Some of `sent_`, to be found without the lock.
};

}  // namespace headroom
