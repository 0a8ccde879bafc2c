#pragma once

#include <optional>
#include <string>

#include "kernels/reference/plain_attention.hpp"
#include "kernels/reference/seeded_tensors.hpp"
#include "kernels/reference/skip_walk.hpp"

namespace headroom {

/// How an output compares with the reference. The figures are those of the row nearest to its bound, relative
/// to that row's largest value.
struct Verdict {
  double error = 0;
  double bound = 0;
  int64_t rows_checked = 0;
  std::optional<std::string> failure;
};

/// The right output of one call, on all its rows or, for a large call,
/// on a sample with the first and the last.
///
/// A row may be off by twice the error of a plain version in the same precision, plus one machine epsilon of
/// its largest value. No element of the output, sampled or not, may be NaN or infinite. A log-sum-exp may be
/// off by 2^-7.
///
/// A quantised cache's reference is over the values that the cache stands for, so the bound is as tight as
/// for a plain one. KVarN's floor has four fp16 epsilons more: its rotated queries and unpacked values are
/// rounded to fp16.
///
/// The reference for FP8 inputs is over the values that they stand for too, and its plain version has E4M3
/// weights. The floor has 2^-5 more for the tensor cores' short sums, and a log-sum-exp may be off by 2^-4.
class Reference {
 public:
  /// The cache must be full to the problem's lengths. With a `walker` the reference leaves out the tiles that
  /// skip-softmax's rule names, and samples no row for which the rule is too close to call.
  Reference(const SeededTensors& inputs, cudaStream_t stream, const SkipWalker& walker = {});

  /// For an exact FMHA call over a 16-bit cache, whose lengths and first queries are read from the device.
  Reference(const Problem& problem, const AttentionTensors& tensors, cudaStream_t stream);

  /// Checks the output of tensors with the same tables and values.
  [[nodiscard]] Verdict check(const SeededTensors& tensors, cudaStream_t stream) const;
  [[nodiscard]] Verdict check(const Problem& problem, const void* output, cudaStream_t stream) const;

  /// With a quantised cache, FP8 inputs or skipping: how far the right output is from exact attention over
  /// the 16-bit values, in relative 2-norm.
  [[nodiscard]] std::optional<double> approximation_error() const { return approximation_error_; }
  /// Of the sampled rows' tiles.
  [[nodiscard]] double skipped_share() const { return skipped_share_; }

 private:
  void expect_skipping(const SeededTensors& inputs, const SkipWalker& walker, cudaStream_t stream);
  [[nodiscard]] std::optional<std::string> wrong_log_sum(const std::vector<float>& log_sums,
                                                         const Problem& problem) const;

  int64_t queries_ = 0;
  std::vector<int64_t> output_rows_;
  PlainOutputs expected_;
  std::optional<double> approximation_error_;
  double skipped_share_ = 0;
  bool has_fp8_output_ = false;
};

}  // namespace headroom
