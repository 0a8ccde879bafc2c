// Transposes FP8 values for the Hopper kernel. Doing it there would repeat it for every tile of queries of
// every head, in a kernel that is short of issue slots.
//
// A block takes one tile of one head, and a thread 8 channels of 16 tokens. Each 16 tokens are put in the
// order in which an accumulator leaves their weights: 0 1 8 9, 2 3 10 11, and so on. Tokens past the end are
// zeros.

#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/fmha/fmha_params.hpp"
#include "kernels/plan/decode_plan.hpp"

namespace headroom {
namespace {

/// Byte `channel` of each of the four tokens in word `word` of a line's 16.
__device__ __forceinline__ uint32_t gather_bytes(const uint2 (&tokens)[kRunTokens], int channel, int word) {
  const auto pair = [&](int token) {
    const auto own = [&](const uint2& channels) { return channel < 4 ? channels.x : channels.y; };
    return __byte_perm(own(tokens[token]), own(tokens[token + 1]), channel % 4 < 2 ? 0x5140 : 0x7362);
  };
  return __byte_perm(pair(2 * word), pair(2 * word + 8), channel % 2 == 0 ? 0x5410 : 0x7632);
}

}  // namespace

__global__ void fmha_transpose_values(const __grid_constant__ TransposeParams p) {
  constexpr int kLineRuns = FmhaConfig::kLineBytes / kRunTokens;
  const int tile = blockIdx.x % p.key_tiles;
  const int kv_head = blockIdx.x / p.key_tiles % p.schedule.kv_heads;
  const int request = blockIdx.x / p.key_tiles / p.schedule.kv_heads;
  const int run = threadIdx.x % kLineRuns;
  const int first_channel = threadIdx.x / kLineRuns * 8;
  const int first_token = tile * p.tile_tokens + run * kRunTokens;
  wait_for_previous_kernel();
  let_next_kernel_start();

  const int length = p.kv.lengths[request];
  const int oldest = p.first_key(length - (p.first_query[request + 1] - p.first_query[request]));
  const bool is_read = tile >= oldest / p.tile_tokens && tile * p.tile_tokens < max(length, 1);
  if (!is_read || run * kRunTokens >= p.tile_tokens) return;

  const int64_t first_row = first_token < length ? p.kv.row_of(request, kv_head, first_token) : 0;
  const std::byte* source = static_cast<const std::byte*>(p.kv.v) + first_row * p.value_size + first_channel;
  uint2 tokens[kRunTokens]{};
#pragma unroll
  for (int token = 0; token < kRunTokens; ++token) {
    if (first_token + token < length)
      tokens[token] = *reinterpret_cast<const uint2*>(source + token * p.kv.token_stride * p.value_size);
  }
  auto* target = reinterpret_cast<uint4*>(p.transposed) +
                 (int64_t{blockIdx.x} * p.value_size + first_channel) * kLineRuns + run;
#pragma unroll
  for (int channel = 0; channel < 8; ++channel) {
    target[channel * kLineRuns] = {gather_bytes(tokens, channel, 0), gather_bytes(tokens, channel, 1),
                                   gather_bytes(tokens, channel, 2), gather_bytes(tokens, channel, 3)};
  }
}

Kernel fmha_transpose_kernel() { return {kFmhaTranspose, fmha_transpose_values}; }

}  // namespace headroom
