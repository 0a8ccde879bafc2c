#pragma once

#include "bench/measure/tpot/network.hpp"
#include "kernels/model/latent_ops.hpp"

namespace headroom {

/// The products around attention, in one pass through one latent layer.
///
/// Each head has a matrix that turns an entry into its key, and one for its value. The *absorbed* form
/// applies those to the query and the output instead, and so attends to the entries themselves.
class LatentPass {
 public:
  /// `problem` says which rows the pass has, as for `rotate_and_append`.
  LatentPass(Network& network, const Network::Pass& pass, const Layers& layers, const Problem& problem)
      : network_(network), pass_(pass), layers_(layers), problem_(problem) {}

  // Each of these two appends the pass's entries to the cache, and writes its queries to `staged_q`.
  void stage_plain_queries(const AttentionTensors& cache, void* staged_q) const;
  void stage_absorbed_queries(const AttentionTensors& cache, void* staged_q) const;

  /// Turns the output of the absorbed form into the heads' own, and returns that.
  [[nodiscard]] const void* expand(const void* latent_output) const;
  /// Turns rows of entries into packed keys and values.
  void decompress(const void* entries, int64_t tokens, const KvCache& target) const;

 private:
  [[nodiscard]] RotaryChannels rotary_of(void* heads, int64_t head_size) const;
  /// For each head, its channels of `a` times its own matrix. With `a_size` 0 every head takes a whole entry.
  void multiply_heads(MatrixProduct product, int64_t a_size, int64_t c_size) const;

  Network& network_;
  const Network::Pass& pass_;
  const Layers& layers_;
  const Problem& problem_;
};

}  // namespace headroom
