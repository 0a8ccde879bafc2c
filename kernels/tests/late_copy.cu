#include "kernels/device/dependent_launch.cuh"
#include "kernels/runtime/cuda_error.hpp"
#include "kernels/tests/late_copy.hpp"

namespace headroom {
namespace {

__global__ void late_copy(int* target, const int* source, int count) {
  let_next_kernel_start();
  for (int nap = 0; nap < 100; ++nap) __nanosleep(10'000);
  for (int i = threadIdx.x; i < count; i += blockDim.x) target[i] = source[i];
}

}  // namespace

void copy_late(int* target, const int* source, int count, cudaStream_t stream) {
  late_copy<<<1, 128, 0, stream>>>(target, source, count);
  check(cudaGetLastError(), "copying late");
}

}  // namespace headroom
