#pragma once

#include <optional>

#include "kernels/kv/quantise.hpp"
#include "kernels/reference/batch_tables.hpp"
#include "kernels/reference/fp8_inputs.hpp"

namespace headroom {

enum class Pattern { random, sparse };  ///< See sparse_pattern.hpp for the second.

struct Seeding {
  uint64_t seed = 0;
  Pattern pattern = Pattern::random;
  /// A token of the first request whose key becomes a copy of the first query,
  /// which then attends to nothing else.
  std::optional<int64_t> needle;
  Fp8Convention fp8;  ///< For a problem with FP8 inputs.
};

/// One call's Q, K, V and output. The values are seeded, with scores spread widely enough for a peaked
/// softmax. The output and every cache slot that holds no token are NaN,
/// so reading or skipping the wrong thing shows.
class SeededTensors {
 public:
  /// `tables` must outlive this.
  SeededTensors(const BatchTables& tables, const Seeding& seeding, cudaStream_t stream);

  [[nodiscard]] const BatchTables& tables() const { return *tables_; }
  [[nodiscard]] const Seeding& seeding() const { return seeding_; }
  [[nodiscard]] const AttentionTensors& view() const { return view_; }
  [[nodiscard]] const Buffer& output() const { return output_; }
  [[nodiscard]] int64_t bytes() const {
    return queries_.bytes() + cache_.bytes() + quantised_cache_.bytes() + output_.bytes() +
           log_sums_.bytes() + lists_.bytes() + quantised_queries_.bytes() + scales_.bytes();
  }
  void poison_output(cudaStream_t stream) const {
    output_.fill(kNanByte, stream);
    log_sums_.fill(kNanByte, stream);
  }
  void poison_cache(cudaStream_t stream) const { cache_.fill(kNanByte, stream); }
  /// Where `view().q` points, for a caller that makes its own queries. Not for a packed QKV tensor.
  [[nodiscard]] void* queries() const { return queries_.data(); }

  /// The same for `view().lists`.
  [[nodiscard]] int* lists() const { return lists_.data<int>(); }
  /// Has the call read the lists of `owner`, which must outlive this.
  void borrow_lists(const SeededTensors& owner) { view_.lists = unquantised_.lists = owner.view().lists; }

  /// Fills Q, K and V again, in place and from another seed, and poisons the output.
  void reseed(uint64_t seed, cudaStream_t stream) const;
  /// A digest of all that a call may read and must not write: Q, the cache, the sinks, the lists, the
  /// scales and the tables.
  [[nodiscard]] uint64_t input_digest(cudaStream_t stream) const;

  /// Brings a quantised cache up to date with the 16-bit one. Does nothing for a plain cache.
  void quantise(Tokens tokens, cudaStream_t stream) const;

  /// The same call over the 16-bit values that a quantised cache or FP8 inputs were made from.
  [[nodiscard]] const AttentionTensors& unquantised() const { return unquantised_; }

  /// Whether the first row of the output is that token's value.
  [[nodiscard]] bool needle_retrieved(int64_t token, cudaStream_t stream) const;

 private:
  [[nodiscard]] int64_t needle_row(int64_t token) const;
  void lay_out_quantised_cache(cudaStream_t stream);
  void lay_out_fp8_inputs(cudaStream_t stream);

  const BatchTables* tables_;
  Seeding seeding_;
  Buffer queries_;
  Buffer cache_;
  Buffer quantised_cache_;
  Buffer output_;
  Buffer sinks_;
  Buffer log_sums_;
  Buffer lists_;
  AttentionTensors unquantised_;
  AttentionTensors view_;
  Buffer quantised_queries_;
  Buffer scales_;
};

}  // namespace headroom
