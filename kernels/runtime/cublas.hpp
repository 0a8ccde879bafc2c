#pragma once

#include <optional>
#include <span>

#include "kernels/plan/problem.hpp"
#include "kernels/runtime/stream.hpp"

struct cublasContext;

namespace headroom {

/// `count` products `c = a b`, or `a b^T`, of dense row-major matrices that lie one after another.
struct MatrixProduct {
  const void* a;
  const void* b;
  void* c;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  int64_t count = 1;
  DType dtype = DType::bf16;
  bool transpose_b = false;
  bool float_result = false;  ///< Otherwise `c` has the inputs' type. The sums are floats either way.

  /// Elements from one row to the next and from one matrix to the next, for matrices that are not dense.
  struct Spacing {
    int64_t row;
    int64_t matrix;
  };
  std::optional<Spacing> a_spacing;
  std::optional<Spacing> c_spacing;
};

/// Throws unless `status`, a cublasStatus_t, is success.
void check_cublas(int status, const char* doing);

/// A cuBLAS handle that works only in the workspace that it is given.
class Cublas {
 public:
  Cublas();
  void multiply(const MatrixProduct& product, std::span<std::byte> workspace, cudaStream_t stream) const;

  [[nodiscard]] cublasContext* handle() const { return handle_.get(); }

 private:
  static void destroy(cublasContext* handle);
  Owned<cublasContext*, destroy> handle_;
};

}  // namespace headroom
