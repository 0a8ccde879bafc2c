#pragma once

#include <algorithm>

#include "analysis/result/explanation.hpp"

namespace headroom {

/// A process's memory over time, in a bounded number of samples. Each is the highest level of its stretch, so
/// no peak is lost. When there are too many, neighbours are joined and the stretches become twice as long.
class MemorySampler {
 public:
  static constexpr std::size_t kMaxSamples = 256;

  struct Level {
    int64_t allocated_bytes = 0;
    int64_t tensor_bytes = 0;
  };

  void add(uint64_t time_ns, const Level& level) {
    if (samples_.empty()) origin_ns_ = time_ns;
    const uint64_t elapsed_ns = std::max(time_ns, origin_ns_) - origin_ns_;
    while (elapsed_ns / stretch_ns_ >= kMaxSamples) coarsen();
    samples_.resize(std::max<std::size_t>(samples_.size(), elapsed_ns / stretch_ns_ + 1), latest_);
    latest_ = level;
    samples_.back() = higher(samples_.back(), level);
  }

  [[nodiscard]] MemoryTimeline timeline(bool with_tensors) const {
    MemoryTimeline timeline{.seconds_per_sample = static_cast<double>(stretch_ns_) * 1e-9};
    for (const Level& sample : samples_) {
      timeline.allocated_bytes.push_back(sample.allocated_bytes);
      if (with_tensors) timeline.tensor_bytes.push_back(sample.tensor_bytes);
    }
    return timeline;
  }

 private:
  static Level higher(const Level& a, const Level& b) {
    return {std::max(a.allocated_bytes, b.allocated_bytes), std::max(a.tensor_bytes, b.tensor_bytes)};
  }

  void coarsen() {
    if (samples_.size() % 2 != 0) samples_.push_back(latest_);
    for (std::size_t i = 0; 2 * i < samples_.size(); ++i)
      samples_[i] = higher(samples_[2 * i], samples_[2 * i + 1]);
    samples_.resize(samples_.size() / 2);
    stretch_ns_ *= 2;
  }

  std::vector<Level> samples_;
  Level latest_;
  uint64_t origin_ns_ = 0;
  uint64_t stretch_ns_ = 100'000;
};

}  // namespace headroom
