// Decode over a bf16 or fp16 cache. decode_share.cuh has the design.

#include "kernels/decode/decode_share.cuh"

namespace headroom {
namespace {

template <typename T, DecodeConfig kPlain>
struct PlainCache : FormatDefaults<kPlain>, TokenLoader<kPlain, 2 * kPlain.head_size> {
  __device__ __forceinline__ static void load_query(const DecodeParams&, const uint16_t* const (&rows)[2],
                                                    WarpState<kPlain>& state) {
#pragma unroll
    for (int j = 0; j < kPlain.head_size / 16; ++j) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        state.query[j].x[i] = query_pair(rows[i % 2], 16 * j + i / 2 * 8 + threadIdx.x % 4 * 2);
    }
  }

  __device__ __forceinline__ static void attend(const DecodeParams& p, const UnitKeys& unit, int tile,
                                                const std::byte* stage, WarpState<kPlain>& state) {
    attend_plain<T, kPlain.warp_tokens()>(p, unit, unit.tile_keys(p, tile, kPlain.tile_tokens),
                                          shared_address(stage), state);
  }
};

}  // namespace

template <typename T, int kHeadSize, int kTileRows>
__global__ __launch_bounds__(kDecodeThreads, 1) void decode_split(const __grid_constant__ DecodeParams p) {
  decode_share<PlainCache<T, *find_decode_kernel(KvFormat::Kind::plain, kHeadSize, kTileRows)>>(p);
}

Kernels decode_split_kernels() {
  return decode_kernels_of<KvFormat::Kind::plain>(
      []<typename T>(T, auto head_size, auto rows) { return decode_split<T, head_size(), rows()>; });
}

}  // namespace headroom
