#include "kernels/runtime/device.hpp"

#include <fmt/core.h>

#include "kernels/plan/errors.hpp"
#include "kernels/runtime/cuda_error.hpp"

namespace headroom {

GpuLimits open_device(int index) {
  int count = 0;
  if (const cudaError_t code = cudaGetDeviceCount(&count); code != cudaSuccess || count == 0) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    throw UnavailableError(driver == 0 ? "no NVIDIA driver is installed"
                                       : fmt::format("no usable GPU ({})", cudaGetErrorString(code)));
  }
  if (index < 0 || index >= count) {
    throw InputError(fmt::format("there is no device {}; the visible GPUs are 0 to {}", index, count - 1));
  }
  check(cudaSetDevice(index), "opening the GPU");
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, index), "reading the GPU's properties");
  return {.name = properties.name,
          .sm = properties.major * 10 + properties.minor,
          .sm_count = properties.multiProcessorCount,
          .shared_opt_in_bytes = static_cast<int64_t>(properties.sharedMemPerBlockOptin),
          .shared_per_sm_bytes = static_cast<int64_t>(properties.sharedMemPerMultiprocessor),
          .memory_bytes = static_cast<int64_t>(properties.totalGlobalMem)};
}

}  // namespace headroom
