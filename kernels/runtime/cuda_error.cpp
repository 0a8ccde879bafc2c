#include "kernels/runtime/cuda_error.hpp"

#include <fmt/core.h>

namespace headroom {

void check(cudaError_t code, std::string_view doing) {
  if (code == cudaSuccess) return;
  cudaGetLastError();  // It is reported here, so it must not surface again in a library's next call.
  throw CudaError(code,
                  fmt::format("{} failed: {} ({})", doing, cudaGetErrorString(code), cudaGetErrorName(code)));
}

}  // namespace headroom
