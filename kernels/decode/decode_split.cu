// Decode over a bf16 or fp16 cache, and sparse attention over one. decode_share.cuh has the design.

#include "kernels/decode/decode_share.cuh"

namespace headroom {
namespace {

template <typename T, DecodeConfig kPlain>
struct PlainCache : PlainFormat<kPlain> {
  __device__ __forceinline__ static void attend(const DecodeParams& p,
                                                const KeysOf<kPlain.follows_lists()>& unit, int tile,
                                                const std::byte* stage, WarpState<kPlain>& state) {
    attend_plain<T, kPlain.warp_tokens()>(p, unit, unit.tile_keys(p, tile, kPlain.tile_tokens),
                                          shared_address(stage), state);
  }
};

}  // namespace

template <typename T, int kHeadSize, int kTileRows>
__global__ __launch_bounds__(kDecodeThreads, 1) void decode_split(const __grid_constant__ DecodeParams p) {
  decode_share<PlainCache<T, *find_decode_kernel(DecodeKind::plain, kHeadSize, kTileRows)>>(p);
}

template <typename T, int kHeadSize>
__global__ __launch_bounds__(kDecodeThreads, 3) void decode_brief(const __grid_constant__ DecodeParams p) {
  decode_share<PlainCache<T, *find_decode_kernel(DecodeKind::brief, kHeadSize, kMmaRows)>>(p);
}

template <typename T, int kHeadSize>
__global__ __launch_bounds__(kDecodeThreads, 1) void sparse_split(const __grid_constant__ DecodeParams p) {
  decode_share<PlainCache<T, *find_decode_kernel(DecodeKind::listed, kHeadSize, kMmaRows)>>(p);
}

Kernels sparse_split_kernels() {
  return decode_kernels_of<DecodeKind::listed>(
      []<typename T>(T, auto head_size, auto) { return sparse_split<T, head_size()>; });
}

Kernels decode_brief_kernels() {
  return decode_kernels_of<DecodeKind::brief>(
      []<typename T>(T, auto head_size, auto) { return decode_brief<T, head_size()>; });
}

Kernels decode_split_kernels() {
  return decode_kernels_of<DecodeKind::plain>(
      []<typename T>(T, auto head_size, auto rows) { return decode_split<T, head_size(), rows()>; });
}

}  // namespace headroom
