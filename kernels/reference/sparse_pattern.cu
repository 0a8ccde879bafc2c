// Channel 0 carries a key's height: every query has sqrt(head size) there. The other channels carry, over
// their noise, a code of random signs for each block of tokens, which only that block's code matches.

#include "kernels/device/element.cuh"
#include "kernels/reference/grid_stride.cuh"
#include "kernels/reference/mix_bits.cuh"
#include "kernels/reference/sparse_pattern.hpp"

namespace headroom {
namespace {

constexpr int kSinkTokens = 4;
constexpr float kSinkScore = 12;
constexpr int kBandTokens = 128;
constexpr float kBandScore = 6;
constexpr int kTokensPerHeavyKey = 64;
constexpr float kLeastHeavyScore = 3;
constexpr float kMostHeavyScore = 10;
constexpr float kHeavyTail = 1.5;
constexpr float kQueryNoise = 0.5;

struct Pattern {
  AttentionTensors tensors;
  DType dtype;
  Heads heads;

  __device__ float code(int block, int channel) const {
    const float amplitude = sqrtf(kBandScore * rsqrtf(heads.size));
    return mix_bits(int64_t{block} * heads.size + channel) % 2 == 0 ? amplitude : -amplitude;
  }

  /// A warp replaces each value of a row with `change(channel, value)`.
  template <typename Change>
  __device__ void rewrite(const void* tensor, int64_t row, Change change) const {
    auto* values = static_cast<uint16_t*>(const_cast<void*>(tensor)) + row * heads.size;
    for (int channel = lane_in_warp(); channel < heads.size; channel += kWarpThreads)
      values[channel] = to_element(dtype, change(channel, to_float(dtype, values[channel])));
  }
};

__device__ float height_of(int token, uint64_t slot) {
  if (token < kSinkTokens) return kSinkScore;
  const uint64_t bits = mix_bits(~slot);
  if (bits % kTokensPerHeavyKey != 0) return 0;
  return fminf(kLeastHeavyScore - kHeavyTail * __logf(((bits >> 40) + 0.5f) * 0x1p-24f), kMostHeavyScore);
}

__global__ void shape_keys(Pattern p, CacheSlots slots) {
  slots.for_each_held(p.tensors.kv, [&](int64_t slot, int token, int64_t row) {
    p.rewrite(p.tensors.kv.k, row, [&](int channel, float noise) {
      if (channel == 0) return height_of(token, slot);
      return token < kSinkTokens ? 0.f : noise + p.code(token / kBandTokens, channel);
    });
  });
}

/// `per_request` is the most queries that a request has: in decode, `q_len` for each beam.
__global__ void shape_queries(Pattern p, int64_t batch, int per_request, int q_len, float deviation) {
  for (int64_t slot = warp_in_grid(); slot < batch * per_request * p.heads.q; slot += warps_in_grid()) {
    const int request = slot / p.heads.q / per_request;
    const int within = slot / p.heads.q % per_request;
    const int* first_query = p.tensors.first_query;
    const int64_t first = first_query != nullptr ? first_query[request] : int64_t{request} * per_request;
    const int new_tokens = first_query != nullptr ? first_query[request + 1] - first : q_len;
    if (first_query != nullptr && within >= new_tokens) continue;
    const int block = max(p.tensors.kv.lengths[request] - new_tokens + within % q_len, 0) / kBandTokens;
    p.rewrite(p.tensors.q, (first + within) * p.tensors.q_token_stride + slot % p.heads.q,
              [&](int channel, float noise) {
                if (channel == 0) return sqrtf(p.heads.size);
                return noise / deviation * kQueryNoise + p.code(block, channel) + p.code(block - 1, channel);
              });
  }
}

}  // namespace

void impose_sparse_pattern(const BatchTables& tables, const AttentionTensors& tensors, float query_deviation,
                           cudaStream_t stream) {
  const Problem& problem = tables.problem();
  const Pattern pattern{tensors, problem.dtype, problem.heads};
  const char* doing = "shaping the inputs";
  launch_strided(doing, stream, shape_keys, pattern, CacheSlots(problem));
  launch_strided(doing, stream, shape_queries, pattern, problem.batch, problem.beams * problem.q_len,
                 problem.q_len, query_deviation);
}

}  // namespace headroom
