#include "kernels/runtime/stream.hpp"

namespace headroom {

Stream::Stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_.reset(stream);
}

void Stream::synchronize() const { check(cudaStreamSynchronize(*this), "running the kernels"); }

TimingEvent::TimingEvent() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreate(&event), "creating an event");
  event_.reset(event);
}

void TimingEvent::record(cudaStream_t stream) const {
  check(cudaEventRecord(event_.get(), stream), "recording an event");
}

double TimingEvent::seconds_since(const TimingEvent& start) const {
  check(cudaEventSynchronize(event_.get()), "running the kernels");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.event_.get(), event_.get()), "reading an event");
  return milliseconds * 1e-3;
}

Graph::Graph(cudaStream_t stream, const std::function<void()>& enqueue) {
  Owned<cudaGraph_t, cudaGraphDestroy> captured;
  const auto end_capture = [&] {
    cudaGraph_t graph = nullptr;
    const cudaError_t code = cudaStreamEndCapture(stream, &graph);
    captured.reset(graph);
    return code;
  };
  check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal), "starting a graph capture");
  try {
    enqueue();
  } catch (...) {
    end_capture();  // The stream must be usable for the next case.
    cudaGetLastError();
    throw;
  }
  check(end_capture(), "capturing a graph");

  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiate(&executable, captured.get()), "instantiating a graph");
  graph_.reset(executable);
  check(cudaGraphUpload(executable, stream), "uploading a graph");
}

void Graph::replay(cudaStream_t stream) const {
  check(cudaGraphLaunch(graph_.get(), stream), "replaying a graph");
}

}  // namespace headroom
