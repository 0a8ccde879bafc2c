#include "bench/measure/tpot/latent_pass.hpp"

namespace headroom {

RotaryChannels LatentPass::rotary_of(void* heads, int64_t head_size) const {
  return {static_cast<uint16_t*>(heads) + head_size - (problem_.key_size() - problem_.value_size()),
          head_size};
}

void LatentPass::multiply_heads(MatrixProduct product, int64_t a_size, int64_t c_size) const {
  const int64_t heads = problem_.heads.q;
  product.count = heads;
  product.dtype = problem_.dtype;
  product.a_spacing = {a_size > 0 ? heads * a_size : problem_.key_size(), a_size};
  product.c_spacing = {heads * c_size, c_size};
  network_.multiply(product);
}

void LatentPass::stage_plain_queries(const AttentionTensors& cache, void* staged_q) const {
  network_.project_source(pass_, pass_.weights.query_up, query_width(layers_), staged_q);
  const RotaryChannels rotary = rotary_of(staged_q, layers_.plain_key_size());
  rotate_and_append_latent(problem_, pass_.rows, cache.first_query, pass_.projected, rotary, rotary, cache.kv,
                           network_.stream());
}

void LatentPass::stage_absorbed_queries(const AttentionTensors& cache, void* staged_q) const {
  void* plain = network_.latent_queries();
  network_.project_source(pass_, pass_.weights.query_up, query_width(layers_), plain);
  multiply_heads({.a = plain,
                  .b = pass_.weights.key_up.data(),
                  .c = staged_q,
                  .rows = pass_.rows,
                  .columns = problem_.value_size(),
                  .depth = layers_.compression->plain_channels},
                 layers_.plain_key_size(), problem_.key_size());
  rotate_and_append_latent(problem_, pass_.rows, cache.first_query, pass_.projected,
                           rotary_of(plain, layers_.plain_key_size()),
                           rotary_of(staged_q, problem_.key_size()), cache.kv, network_.stream());
}

const void* LatentPass::expand(const void* latent_output) const {
  const int64_t value_size = layers_.compression->value_size;
  multiply_heads({.a = latent_output,
                  .b = pass_.weights.value_up.data(),
                  .c = network_.attended(),
                  .rows = pass_.rows,
                  .columns = value_size,
                  .depth = problem_.value_size(),
                  .transpose_b = true},
                 problem_.value_size(), value_size);
  return network_.attended();
}

void LatentPass::decompress(const void* entries, int64_t tokens, const KvCache& target) const {
  const auto lift = [&](const Buffer& matrices, void* heads, int64_t channels, int64_t head_size) {
    multiply_heads({.a = entries,
                    .b = matrices.data(),
                    .c = heads,
                    .rows = tokens,
                    .columns = channels,
                    .depth = problem_.value_size(),
                    .transpose_b = true},
                   0, head_size);
  };
  const Compression& sizes = *layers_.compression;
  lift(pass_.weights.key_up, target.k, sizes.plain_channels, layers_.plain_key_size());
  lift(pass_.weights.value_up, target.v, sizes.value_size, sizes.value_size);
  spread_rotary_keys(problem_, tokens, entries, rotary_of(target.k, layers_.plain_key_size()),
                     network_.stream());
}

}  // namespace headroom
