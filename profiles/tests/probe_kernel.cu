#include "profiles/tests/probe_kernel.hpp"

namespace headroom {

__global__ void probe(char* output) {
  __shared__ char bytes[kProbeStaticBytes];
  if (output == nullptr) return;
  bytes[threadIdx.x] = *output;
  __syncthreads();
  output[threadIdx.x] = bytes[threadIdx.x ^ 1];
}

const void* probe_kernel() { return reinterpret_cast<const void*>(probe); }

}  // namespace headroom
