#pragma once

// The memory that a process uses, as against what it has taken from the driver: PyTorch's tensors stand in
// place of the segments that hold them, and every other allocation stands for itself.

#include "analysis/result/explanation.hpp"

namespace headroom {

class MemoryUse {
 public:
  /// The most that PyTorch's allocator has had.
  struct TensorPeaks {
    int64_t tensor_bytes = 0;
    int64_t reserved_bytes = 0;
    int64_t occupied_bytes = 0;  ///< Of the segments that held a tensor, and so could not be given back.
  };
  /// For each stack, the most that all tensors took just after it had made one.
  using StackPeaks = std::unordered_map<StackId, int64_t>;

  void apply(const MemoryEvent& event);
  void apply(const TensorEvent& event);

  [[nodiscard]] const MemoryLedger& in_use() const { return in_use_; }
  [[nodiscard]] const Holdings& holdings_at_peak() const {
    return is_at_peak_ ? in_use_.holdings() : at_peak_;
  }
  [[nodiscard]] int64_t tensor_bytes() const { return tensor_bytes_; }
  /// Empty if no tensor was seen.
  [[nodiscard]] const std::optional<TensorPeaks>& tensor_peaks() const { return tensor_peaks_; }
  [[nodiscard]] const StackPeaks& stack_peaks() const { return stack_peaks_; }

 private:
  struct Segment {
    int64_t bytes = 0;
    int64_t tensors = 0;
  };

  void use(const MemoryEvent& event);
  void occupy(const TensorEvent& event);

  MemoryLedger in_use_;
  Holdings at_peak_;  ///< Copied only as memory falls from a peak, and not at each step of the rise.
  bool is_at_peak_ = false;
  std::map<uint64_t, Segment> segments_;
  std::map<int32_t, int64_t> reserved_bytes_;  ///< By device.
  int64_t tensor_bytes_ = 0;
  int64_t occupied_bytes_ = 0;
  std::optional<TensorPeaks> tensor_peaks_;
  StackPeaks stack_peaks_;
};

/// The largest owners. Stacks that have the same call site are one owner, with the largest one's stack.
std::vector<MemoryOwner> owners_of(const Holdings& holdings, const StackTable& stacks);

/// The same peaks by call site. Native stacks are left out, since they have no names yet.
std::map<std::string, int64_t> site_peaks_of(const MemoryUse::StackPeaks& peaks, const StackTable& stacks);

}  // namespace headroom
