#pragma once

#include "bench/cases/case.hpp"
#include "bench/measure/gate.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/stream.hpp"

namespace headroom {

inline constexpr const char* kTimingMethod = "median of CUDA-event spans around gated graph replays";

/// Work that can be enqueued again and again: a graph's replay, or the launches themselves where there is no
/// graph.
struct Repeatable {
  std::function<void()> enqueue;
  Launch launch = Launch::graph;

  static Repeatable of_graph(cudaStream_t stream, const std::function<void()>& enqueue);
};

/// Times graph replays on the GPU.
class Timer {
 public:
  Timer();

  /// One replay. All of it is enqueued before any of it starts. Just before the span comes, for a cold cache,
  /// a sweep that evicts the L2, and for a warm one the graph itself.
  /// Work that is launched eagerly is timed with the GPU's waits for the host.
  [[nodiscard]] double seconds(const Repeatable& work, Cache cache, cudaStream_t stream) const;

  /// What `seconds` gives for no work at all: the cost of the two events.
  [[nodiscard]] double empty_seconds(Cache cache, cudaStream_t stream) const;

  /// The median of `samples` cold replays of what `enqueue` launches.
  [[nodiscard]] double cold_median(const std::function<void()>& enqueue, int samples,
                                   cudaStream_t stream) const;

 private:
  Gate gate_;
  Buffer l2_sweep_;
  TimingEvent start_;
  TimingEvent stop_;
};

}  // namespace headroom
