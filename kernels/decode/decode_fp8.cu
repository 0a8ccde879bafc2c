// Decode over an E4M3 cache. decode_share.cuh has the design.
//
// ldmatrix moves pairs of bytes, so a lane gets four codes in a word. Bit operations turn its even bytes into
// one fp16 pair and its odd bytes into another. Nothing puts the channels back in order: the query is loaded
// in the same even-odd order, and the output's even and odd channels stay in separate blocks until the piece
// ends. The scales and the exponents' bias go into the score scale and the final store.

#include "kernels/decode/decode_share.cuh"

namespace headroom {
namespace {

constexpr float kBias = 256.f;  // An fp16 with E4M3's exponent and mantissa bits is this much smaller.

__device__ __forceinline__ uint32_t odd_codes(uint32_t word) {
  return (word & 0x8000'8000) | (word >> 1 & 0x3F80'3F80);
}
__device__ __forceinline__ uint32_t even_codes(uint32_t word) {
  return (word << 8 & 0x8000'8000) | (word << 7 & 0x3F80'3F80);
}

template <DecodeConfig kFp8>
struct Fp8Cache : FormatDefaults<kFp8>, TokenLoader<kFp8, kFp8.head_size> {
  using State = WarpState<kFp8>;
  static constexpr int kHeadSize = kFp8.head_size;

  __device__ __forceinline__ static void load_query(const DecodeParams& p, const uint16_t* const (&rows)[2],
                                                    State& state) {
#pragma unroll
    for (int j = 0; j < kHeadSize / 16; ++j) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const uint32_t low = query_pair(rows[half], 16 * j + threadIdx.x % 4 * 4, p.key_size);
        const uint32_t high = query_pair(rows[half], 16 * j + threadIdx.x % 4 * 4 + 2, p.key_size);
        state.query[j].x[half] = pack<fp16>(to_float(p.dtype, low), to_float(p.dtype, high));
        state.query[j].x[half + 2] = pack<fp16>(to_float(p.dtype, low >> 16), to_float(p.dtype, high >> 16));
      }
    }
  }

  __device__ __forceinline__ static void attend(const DecodeParams& p, const UnitKeys& unit, int tile,
                                                const std::byte* stage, State& state) {
    constexpr int kTokens = kFp8.warp_tokens();
    const auto tokens = SharedTile<kHeadSize>{shared_address(stage)}.from_row(state.token_warp() * kTokens);
    // One read holds two blocks: an even j reads it, and the odd j after it reuses it.
    Fragment codes[kTokens / 16];

    Accumulator<kTokens> scores[1];
    score<fp16, kHeadSize>(
        scores, [&](int, int j) { return state.query[j]; },
        [&](int i, int j) {
          if (j % 2 == 0) codes[i] = tokens.read_b_rows(i, j / 2);
          const uint32_t upper = codes[i].x[j % 2];
          const uint32_t lower = codes[i].x[j % 2 + 2];
          return Fragment{even_codes(upper), odd_codes(upper), even_codes(lower), odd_codes(lower)};
        });
    state.weigh_tile(p, unit, unit.tile_keys(p, tile, kFp8.tile_tokens), scores[0], p.kv.k_scale * kBias);
    accumulate<fp16>(
        state.output, scores, [&, values = tokens.from_byte(state.first_channel())](int i, int j) {
          if (j % 2 == 0) codes[i] = values.read_b_columns(i, (kHeadSize / 16 + j) / 2);
          const uint32_t upper = codes[i].x[j % 2 * 2];
          const uint32_t lower = codes[i].x[j % 2 * 2 + 1];
          return Fragment{even_codes(upper), even_codes(lower), odd_codes(upper), odd_codes(lower)};
        });
  }

  template <typename Put>
  __device__ __forceinline__ static void for_each_output_pair(const DecodeParams& p, const State& state,
                                                              int half, Put put) {
    const auto& output = state.output[0];
    const float scale = p.kv.v_scale * kBias;
#pragma unroll
    for (int even = 0; even < output.kBlocks; even += 2) {
#pragma unroll
      for (int i = 0; i < 2; ++i) {
        put(8 * even + 2 * (output.first_column() + i), output.x[even][2 * half + i] * scale,
            output.x[even + 1][2 * half + i] * scale);
      }
    }
  }
};

}  // namespace

template <int kHeadSize, int kTileRows>
__global__ __launch_bounds__(kDecodeThreads, 1) void decode_fp8(const __grid_constant__ DecodeParams p) {
  decode_share<Fp8Cache<*find_decode_kernel(DecodeKind::fp8, kHeadSize, kTileRows)>>(p);
}

Kernels decode_fp8_kernels() {
  return decode_kernels_of<DecodeKind::fp8>(
      [](fp16, auto head_size, auto rows) { return decode_fp8<head_size(), rows()>; });
}

}  // namespace headroom
