#pragma once

#include <functional>
#include <memory>

#include "kernels/runtime/cuda_error.hpp"

namespace headroom {

template <auto kDestroy>
struct Destroy {
  void operator()(auto* handle) const { kDestroy(handle); }
};

/// Owns a CUDA handle of pointer type.
template <typename Handle, auto kDestroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<kDestroy>>;

class Stream {
 public:
  Stream();
  operator cudaStream_t() const { return stream_.get(); }  // NOLINT(google-explicit-constructor)
  void synchronize() const;

 private:
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
};

class TimingEvent {
 public:
  TimingEvent();
  void record(cudaStream_t stream) const;
  /// Waits for this event.
  [[nodiscard]] double seconds_since(const TimingEvent& start) const;

 private:
  Owned<cudaEvent_t, cudaEventDestroy> event_;
};

/// The work that `enqueue` puts on a stream, captured and ready to replay.
class Graph {
 public:
  Graph(cudaStream_t stream, const std::function<void()>& enqueue);
  void replay(cudaStream_t stream) const;

 private:
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

}  // namespace headroom
