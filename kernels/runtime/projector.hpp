#pragma once

#include <map>

#include "kernels/runtime/cublas.hpp"

namespace headroom {

/// `output = input weights^T` for row-major matrices, with a row of `weights` for each output column.
struct Projection {
  int64_t rows;
  int64_t inputs;
  int64_t outputs;
  DType dtype = DType::bf16;
  bool adds = false;          ///< To what the output holds, as a residual connection does.
  bool float_result = false;  ///< Otherwise the output has the inputs' type.
  /// The input and the weights are E4M3, and their sums stay in the tensor cores' short accumulators.
  bool fp8_inputs = false;

  auto operator<=>(const Projection&) const = default;
};

/// Linear layers on cuBLASLt. It keeps the algorithm that cuBLASLt suggests for each shape.
class Projector {
 public:
  /// Both must outlive this. `workspace` is all the memory that cuBLASLt may use.
  Projector(const Cublas& cublas, std::span<std::byte> workspace);
  Projector(const Projector&) = delete;
  Projector& operator=(const Projector&) = delete;
  ~Projector();

  void run(const Projection& shape, const void* input, const void* weights, void* output,
           cudaStream_t stream);

 private:
  struct Algorithm;
  const Algorithm& algorithm_for(const Projection& shape);

  const Cublas* cublas_;
  std::span<std::byte> workspace_;
  std::map<Projection, std::unique_ptr<Algorithm>> algorithms_;
};

}  // namespace headroom
