#pragma once

#include "kernels/reference/batch_tables.hpp"

namespace headroom {

/// One call's Q, K, V and output. The values are seeded, with scores spread widely enough for a peaked
/// softmax. The output and every cache slot that holds no token are NaN, so reading or skipping the wrong
/// thing shows.
class SeededTensors {
 public:
  /// `tables` must outlive this.
  SeededTensors(const BatchTables& tables, uint64_t seed, cudaStream_t stream);

  [[nodiscard]] const BatchTables& tables() const { return *tables_; }
  [[nodiscard]] const AttentionTensors& view() const { return view_; }
  [[nodiscard]] const Buffer& output() const { return output_; }
  void poison_output(cudaStream_t stream) const { output_.fill(kNanByte, stream); }

  /// Makes a key of the first request a copy of its first query, which then attends to nothing else.
  void plant_needle(int64_t token, cudaStream_t stream) const;
  /// Whether the first row of the output is that token's value.
  [[nodiscard]] bool needle_retrieved(int64_t token, cudaStream_t stream) const;

 private:
  [[nodiscard]] int64_t needle_offset_bytes(int64_t token) const;

  const BatchTables* tables_;
  Buffer queries_;
  Buffer cache_;
  Buffer output_;
  AttentionTensors view_;
};

}  // namespace headroom
