#include "kernels/runtime/cublas.hpp"

#include <cublas_v2.h>
#include <fmt/core.h>

namespace headroom {

void check_cublas(int status, const char* doing) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const std::string message =
      fmt::format("{} failed: {}", doing, cublasGetStatusName(static_cast<cublasStatus_t>(status)));
  if (status == CUBLAS_STATUS_ALLOC_FAILED) throw CudaError(cudaErrorMemoryAllocation, message);
  throw LaunchError(cudaErrorUnknown, message);
}

Cublas::Cublas() {
  cublasHandle_t handle = nullptr;
  check_cublas(cublasCreate(&handle), "starting cuBLAS");
  handle_.reset(handle);
  check_cublas(cublasSetMathMode(handle, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION),
               "configuring cuBLAS");
}

void Cublas::destroy(cublasContext* handle) { cublasDestroy(handle); }

void Cublas::multiply(const MatrixProduct& product, std::span<std::byte> workspace,
                      cudaStream_t stream) const {
  // In this order: setting the stream resets the workspace.
  check_cublas(cublasSetStream(handle_.get(), stream), "setting cuBLAS's stream");
  check_cublas(cublasSetWorkspace(handle_.get(), workspace.data(), workspace.size()),
               "setting cuBLAS's workspace");

  const cudaDataType input = product.dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_16F;
  const auto rows = static_cast<int>(product.rows);
  const auto columns = static_cast<int>(product.columns);
  const auto depth = static_cast<int>(product.depth);
  const auto a = product.a_spacing.value_or(MatrixProduct::Spacing{depth, product.rows * product.depth});
  const auto c = product.c_spacing.value_or(MatrixProduct::Spacing{columns, product.rows * product.columns});
  const float one = 1;
  const float zero = 0;
  // cuBLAS is column-major, so it is asked for the transpose: c^T = b^T a^T.
  check_cublas(cublasGemmStridedBatchedEx(
                   handle_.get(), product.transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, columns, rows,
                   depth, &one, product.b, input, product.transpose_b ? depth : columns,
                   product.depth * product.columns, product.a, input, static_cast<int>(a.row), a.matrix,
                   &zero, product.c, product.float_result ? CUDA_R_32F : input, static_cast<int>(c.row),
                   c.matrix, static_cast<int>(product.count), CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT),
               "a cuBLAS matrix product");
}

}  // namespace headroom
