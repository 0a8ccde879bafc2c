#include "kernels/runtime/projector.hpp"

#include <cublasLt.h>

namespace headroom {
namespace {

/// A cuBLAS handle holds a cuBLASLt one, and NVIDIA documents this cast.
cublasLtHandle_t light_handle(const Cublas& cublas) {
  return reinterpret_cast<cublasLtHandle_t>(cublas.handle());
}

}  // namespace

/// cuBLASLt is column-major, so it is asked for the transpose: output^T = weights input^T.
struct Projector::Algorithm {
  cublasLtMatmulDescOpaque_t product{};
  cublasLtMatrixLayoutOpaque_t weights{};
  cublasLtMatrixLayoutOpaque_t input{};
  cublasLtMatrixLayoutOpaque_t output{};
  cublasLtMatmulHeuristicResult_t choice{};
};

Projector::Projector(const Cublas& cublas, std::span<std::byte> workspace)
    : cublas_(&cublas), workspace_(workspace) {}

Projector::~Projector() = default;

const Projector::Algorithm& Projector::algorithm_for(const Projection& shape) {
  if (const auto known = algorithms_.find(shape); known != algorithms_.end()) return *known->second;
  auto a = std::make_unique<Algorithm>();
  const auto describe = [](cublasStatus_t status) { check_cublas(status, "describing a projection"); };
  const cudaDataType type = shape.dtype == DType::bf16 ? CUDA_R_16BF : CUDA_R_16F;
  const cublasOperation_t transpose = CUBLAS_OP_T;
  describe(cublasLtMatmulDescInit(&a->product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  describe(cublasLtMatmulDescSetAttribute(&a->product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                          sizeof(transpose)));
  const int8_t short_sums = shape.fp8_inputs ? 1 : 0;
  describe(cublasLtMatmulDescSetAttribute(&a->product, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &short_sums,
                                          sizeof(short_sums)));
  const cudaDataType input_type = shape.fp8_inputs ? CUDA_R_8F_E4M3 : type;
  describe(cublasLtMatrixLayoutInit(&a->weights, input_type, shape.inputs, shape.outputs, shape.inputs));
  describe(cublasLtMatrixLayoutInit(&a->input, input_type, shape.inputs, shape.rows, shape.inputs));
  describe(cublasLtMatrixLayoutInit(&a->output, shape.float_result ? CUDA_R_32F : type, shape.outputs,
                                    shape.rows, shape.outputs));

  cublasLtMatmulPreferenceOpaque_t preference{};
  const uint64_t bytes = workspace_.size();
  describe(cublasLtMatmulPreferenceInit(&preference));
  describe(cublasLtMatmulPreferenceSetAttribute(&preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &bytes,
                                                sizeof(bytes)));
  int found = 0;
  const cublasStatus_t status =
      cublasLtMatmulAlgoGetHeuristic(light_handle(*cublas_), &a->product, &a->weights, &a->input, &a->output,
                                     &a->output, &preference, 1, &a->choice, &found);
  check_cublas(found > 0 || status != CUBLAS_STATUS_SUCCESS ? status : CUBLAS_STATUS_NOT_SUPPORTED,
               "finding an algorithm for a projection");
  return *(algorithms_[shape] = std::move(a));
}

void Projector::run(const Projection& shape, const void* input, const void* weights, void* output,
                    cudaStream_t stream) {
  Algorithm a = algorithm_for(shape);  // A copy, as cuBLASLt takes nothing as const.
  const float one = 1;
  const float kept = shape.adds ? 1 : 0;
  check_cublas(cublasLtMatmul(light_handle(*cublas_), &a.product, &one, weights, &a.weights, input, &a.input,
                              &kept, output, &a.output, output, &a.output, &a.choice.algo, workspace_.data(),
                              workspace_.size(), stream),
               "a cuBLASLt projection");
}

}  // namespace headroom
