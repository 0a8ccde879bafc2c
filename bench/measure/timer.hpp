#pragma once

#include "bench/cases/case.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/stream.hpp"

namespace headroom {

inline constexpr const char* kTimingMethod = "median of CUDA-event spans around graph replays";

/// Times graph replays on the GPU.
class Timer {
 public:
  Timer();

  /// One replay. Something always runs just before it, so the GPU is not waiting for the host when the span
  /// begins: for a cold cache a sweep that evicts the L2, and for a warm one the graph itself.
  [[nodiscard]] double seconds(const Graph& graph, Cache cache, cudaStream_t stream) const;
  /// The same for whatever `enqueue` launches, and so with any time that the GPU waits for the host in
  /// between.
  [[nodiscard]] double seconds(const std::function<void()>& enqueue, Cache cache, cudaStream_t stream) const;

 private:
  Buffer broom_;
  TimingEvent start_;
  TimingEvent stop_;
};

}  // namespace headroom
