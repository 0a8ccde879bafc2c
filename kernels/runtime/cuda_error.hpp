#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include <cuda_runtime_api.h>

namespace headroom {

/// A CUDA call failed.
class CudaError : public std::runtime_error {
 public:
  CudaError(cudaError_t code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] cudaError_t code() const { return code_; }

 private:
  cudaError_t code_;
};

/// A kernel did not start: the driver refused it, or dispatch did not find it. The context is still usable.
class LaunchError : public CudaError {
 public:
  using CudaError::CudaError;
};

/// A workspace region is shorter than the plan demands. Nothing was launched.
class WorkspaceError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws CudaError, which names `doing`, unless `code` is success.
void check(cudaError_t code, std::string_view doing);

}  // namespace headroom
