#include <cuda/std/chrono>

#include "bench/measure/gate.hpp"

namespace headroom {

__global__ void wait_at_gate(const volatile unsigned* openings, unsigned so_far) {
  using namespace cuda::std::chrono;
  const auto limit = system_clock::now() + milliseconds(10);
  while (*openings == so_far && system_clock::now() < limit) continue;
}

Gate::Gate() {
  unsigned* openings = nullptr;
  check(cudaHostAlloc(&openings, sizeof(unsigned), cudaHostAllocMapped), "allocating the timer's gate");
  *openings = 0;
  openings_.reset(openings);
}

void Gate::hold(cudaStream_t stream, const std::function<void()>& enqueue) const {
  volatile unsigned* openings = openings_.get();
  const unsigned so_far = *openings;
  wait_at_gate<<<1, 1, 0, stream>>>(openings, so_far);
  check(cudaGetLastError(), "closing the timer's gate");
  enqueue();
  *openings = so_far + 1;
}

}  // namespace headroom
