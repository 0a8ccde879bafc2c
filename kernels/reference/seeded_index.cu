#include <cuda_fp8.h>

#include "kernels/device/element.cuh"
#include "kernels/indexer/index_params.cuh"
#include "kernels/reference/grid_stride.cuh"
#include "kernels/reference/mix_bits.cuh"
#include "kernels/reference/random_fill.hpp"
#include "kernels/reference/seeded_index.hpp"

namespace headroom {
namespace {

/// The codes are even from -448 to 448, and with their scales about as wide as an appended key.
__global__ void seed_index_keys(__nv_fp8_e4m3* codes, float* scales, int64_t slots, uint64_t seed) {
  for (int64_t i = thread_in_grid(); i < slots * Indexer::kSize; i += threads_in_grid()) {
    const uint64_t bits = mix_bits(i + (seed << 44));
    codes[i] = __nv_fp8_e4m3(static_cast<float>(bits % 897) - 448);
    if (i % Indexer::kSize == 0) scales[i / Indexer::kSize] = (3 + (bits >> 56) / 128.f) / 1024;
  }
}

struct Sample {
  int tokens;
  bool has_own_key;
};

__global__ void score_plainly(const IndexParams p, int query, int list, double* scores, Sample* sample) {
  const QueryPlace place = p.place_of(query);
  const auto channel = [&](int64_t slot, int i) {
    return double{static_cast<float>(
               reinterpret_cast<const __nv_fp8_e4m3*>(p.codes)[slot * Indexer::kSize + i])} *
           p.scales[slot];
  };
  for (int64_t token = thread_in_grid(); token <= place.position; token += threads_in_grid()) {
    const int64_t slot = p.slot_of(place.holder(p.kv, token), token);
    scores[token] = 0;
    for (int head = 0; head < p.heads; ++head) {
      double dot = 0;
      for (int i = 0; i < Indexer::kSize; ++i)
        dot += to_float(p.dtype, p.heads_of(query, list)[head * Indexer::kSize + i]) * channel(slot, i);
      scores[token] += to_float(p.dtype, p.weights_of(query, list)[head]) * fmax(dot, 0.0);
    }
  }
  if (thread_in_grid() > 0) return;
  *sample = {max(place.position + 1, 0), true};
  if (place.position < 0) return;
  const int64_t own = p.slot_of(
      place.first_sequence + (place.position < place.prompt_length ? 0 : place.beam), place.position);
  for (int i = 0; i < Indexer::kSize; ++i) {
    const double given = to_float(p.dtype, p.new_key_of(query)[i]);
    sample->has_own_key &= fabs(channel(own, i) - given) <= fabs(given) / 15 + p.scales[own] / 512;
  }
}

}  // namespace

SeededIndex::SeededIndex(const Problem& problem, const Indexer& indexer, int64_t queries, uint64_t seed,
                         cudaStream_t stream)
    : inputs_(queries * indexer.input_width(problem.heads.kv) * kElementBytes),
      codes_(index_cache_tokens(problem) * Indexer::kSize),
      scales_(index_cache_tokens(problem) * sizeof(float)) {
  const int64_t width = indexer.input_width(problem.heads.kv);
  fill_runs(inputs_.data(), queries, width, width, {problem.dtype, seed}, stream);
  launch_strided("seeding the indexer's cache", stream, seed_index_keys, codes_.data<__nv_fp8_e4m3>(),
                 scales_.data<float>(), index_cache_tokens(problem), seed);
}

PlainIndexScores plain_index_scores(const IndexerPlan& plan, const IndexTensors& tensors,
                                    const AttentionTensors& attention, int64_t list, cudaStream_t stream) {
  const IndexParams params{plan.geometry, tensors, attention.kv, attention.first_query, nullptr, 0};
  const Buffer scores(int64_t{params.score_pitch} * sizeof(double));
  const Buffer found(sizeof(Sample));
  launch_strided("computing the indexer's reference", stream, score_plainly, params,
                 list / params.listing.kv_heads, list % params.listing.kv_heads, scores.data<double>(),
                 found.data<Sample>());
  const Sample sample = found.download<Sample>(stream).front();
  PlainIndexScores plain{scores.download<double>(stream), sample.has_own_key};
  plain.scores.resize(sample.tokens);
  return plain;
}

}  // namespace headroom
