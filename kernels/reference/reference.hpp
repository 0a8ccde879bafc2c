#pragma once

#include <optional>
#include <string>

#include "kernels/reference/plain_attention.hpp"
#include "kernels/reference/seeded_tensors.hpp"

namespace headroom {

/// How an output compares with the reference. The figures are those of the row nearest to its bound, relative
/// to that row's largest value.
struct Verdict {
  double error = 0;
  double bound = 0;
  int64_t rows_checked = 0;
  std::optional<std::string> failure;
};

/// The right output of one call, on all its rows or, for a large call, on a sample with the first and the
/// last.
///
/// A row may be off by twice the error of a plain version in the same precision, plus one machine epsilon of
/// its largest value. No element of the output, sampled or not, may be NaN or infinite.
///
/// A quantised cache's reference is over the values that the cache stands for, so the bound is as tight as
/// for a plain one. KVarN's floor has four fp16 epsilons more: its rotated queries and unpacked values are
/// rounded to fp16.
class Reference {
 public:
  /// The cache must be full to the problem's lengths.
  Reference(const SeededTensors& inputs, cudaStream_t stream);

  /// Checks the output of tensors with the same tables and values.
  [[nodiscard]] Verdict check(const SeededTensors& tensors, cudaStream_t stream) const;

  /// For a quantised cache: how far its exact output is from the 16-bit cache's, in relative 2-norm.
  [[nodiscard]] std::optional<double> quantisation_error() const { return quantisation_error_; }

 private:
  std::vector<int64_t> output_rows_;
  PlainOutputs expected_;
  std::optional<double> quantisation_error_;
};

}  // namespace headroom
