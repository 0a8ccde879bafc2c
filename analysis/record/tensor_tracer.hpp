#pragma once

#include "analysis/result/explanation.hpp"

namespace headroom {

/// Keeps a process's tensors in the order in which they were made, unless there are too many.
class TensorTracer {
 public:
  static constexpr std::size_t kMaxTensors = 1 << 16;

  void add(const TensorEvent& event);
  /// Empty if there were too many tensors.
  [[nodiscard]] TensorTrace trace(const StackTable& stacks) const;

 private:
  TensorTrace tensors_;  ///< Each origin is still a StackId, which differs from run to run.
  std::unordered_map<uint64_t, std::size_t> live_;  ///< Their places, by address.
  bool overflowed_ = false;
};

}  // namespace headroom
