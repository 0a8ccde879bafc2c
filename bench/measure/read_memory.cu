#include "bench/measure/read_memory.hpp"

namespace headroom {
namespace {

constexpr int kThreads = 512;
constexpr int kLoadsInFlight = 4;

/// `never` is null. The compiler cannot know that, so it has to keep the loads.
__global__ void read_all(const uint4* data, int64_t size, unsigned* never) {
  const int64_t first = int64_t{blockIdx.x} * kThreads * kLoadsInFlight + threadIdx.x;
  unsigned folded = 0;
#pragma unroll
  for (int i = 0; i < kLoadsInFlight; ++i) {
    const int64_t index = first + i * kThreads;
    const uint4 value = __ldcg(data + min(index, size - 1));
    folded ^= value.x ^ value.y ^ value.z ^ value.w;
  }
  if (folded == 1 && never != nullptr) *never = folded;
}

}  // namespace

void read_memory(const Buffer& buffer, cudaStream_t stream) {
  const int64_t size = buffer.bytes() / sizeof(uint4);
  read_all<<<ceil_div<int64_t>(size, kThreads * kLoadsInFlight), kThreads, 0, stream>>>(buffer.data<uint4>(),
                                                                                        size, nullptr);
  check(cudaGetLastError(), "reading memory");
}

}  // namespace headroom
