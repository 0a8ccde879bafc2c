#include "bench/measure/timer.hpp"

#include "analysis/statistics/median.hpp"
#include "bench/measure/read_memory.hpp"
#include "kernels/reference/random_fill.hpp"

namespace headroom {
namespace {

constexpr int64_t kSweptL2s = 4;
constexpr int kEmptySamples = 21;

int64_t l2_bytes() {
  int device = 0;
  int bytes = 0;
  check(cudaGetDevice(&device), "finding the GPU");
  check(cudaDeviceGetAttribute(&bytes, cudaDevAttrL2CacheSize, device), "reading the L2's size");
  return bytes;
}

}  // namespace

Timer::Timer() : l2_sweep_(kSweptL2s * l2_bytes()) {
  const int64_t elements = l2_sweep_.bytes() / kElementBytes;
  fill_runs(l2_sweep_.data(), 1, elements, elements, {}, nullptr);
  check(cudaDeviceSynchronize(), "filling a buffer");
}

Repeatable Repeatable::of_graph(cudaStream_t stream, const std::function<void()>& enqueue) {
  return {[graph = std::make_shared<Graph>(stream, enqueue), stream] { graph->replay(stream); }};
}

double Timer::seconds(const Repeatable& work, Cache cache, cudaStream_t stream) const {
  const auto enqueue_span = [&] {
    // Reading leaves clean lines, so the case pays for no write-back of ours.
    cache == Cache::cold ? read_memory(l2_sweep_, stream) : work.enqueue();
    start_.record(stream);
    work.enqueue();
    stop_.record(stream);
  };
  work.launch == Launch::graph ? gate_.hold(stream, enqueue_span) : enqueue_span();
  return stop_.seconds_since(start_);
}

double Timer::empty_seconds(Cache cache, cudaStream_t stream) const {
  std::vector<double> times(kEmptySamples);
  for (double& time : times) time = seconds({[] {}}, cache, stream);
  return median(times);
}

double Timer::cold_median(const std::function<void()>& enqueue, int samples, cudaStream_t stream) const {
  enqueue();  // Whatever loads on first use does so outside the capture.
  const Repeatable graph = Repeatable::of_graph(stream, enqueue);
  std::vector<double> times(samples);
  for (double& time : times) time = seconds(graph, Cache::cold, stream);
  return median(times);
}

}  // namespace headroom
