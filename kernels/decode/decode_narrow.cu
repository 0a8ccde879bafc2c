// Decode over a bf16 or fp16 cache whose heads are narrower than the kernel's. decode_share.cuh has the
// design.
//
// A row of 72 channels starts anywhere in a line, so a copy that goes row by row costs many more instructions
// and requests for each byte. But a run of tokens is one stretch of whole lines. It is copied as that, and
// its rows lie in the stage as they do in the cache. A read past the end of a row then finds the next row. In
// a key that part is masked out, and in a value it reaches only channels of the output that are not stored.

#include "kernels/decode/decode_share.cuh"

namespace headroom {
namespace {

/// Rows of 16-bit values in shared memory, with nothing between them.
struct PackedRows {
  uint32_t base;
  uint32_t row_bytes;

  /// Eight rows fall in different banks by themselves unless their size is a multiple of 64 bytes. Then each
  /// line's chunks are shuffled by its number.
  __device__ uint32_t address(uint32_t byte) const {
    const uint32_t plain = base + byte;
    return plain ^ (plain >> 3 & (row_bytes % 64 == 0 ? 7 * kChunkBytes : 0));
  }

  /// As SharedTile's, from row `first_row` and channel `first_channel`.
  __device__ Fragment read_keys(int first_row, int first_channel) const {
    const int lane = lane_in_warp();
    Fragment block = load_matrices<false>(address((first_row + lane % 8 + lane / 16 * 8) * row_bytes +
                                                  2 * first_channel + lane / 8 % 2 * kChunkBytes));
#pragma unroll
    for (int i = 0; i < 4; ++i)
      block.x[i] = 2 * first_channel + i % 2 * kChunkBytes < row_bytes ? block.x[i] : 0;
    return block;
  }
  __device__ Fragment read_values(int first_row, int first_channel) const {
    const int lane = lane_in_warp();
    return load_matrices<true>(
        address((first_row + lane % 16) * row_bytes + 2 * first_channel + lane / 16 * kChunkBytes));
  }
};

template <typename T, DecodeConfig kNarrow>
struct NarrowCache : PlainFormat<kNarrow> {
  using Loader = TokenLoader<kNarrow, 2 * kNarrow.head_size>;
  static constexpr int kWarpBytes = kWarpThreads * kChunkBytes;

  __device__ __forceinline__ static void copy_run(const DecodeParams& p, const Run& found, int tile, int run,
                                                  uint32_t stage) {
    const int first_row = Loader::offset_of(run);
    if (found.tokens != Run::kGathered && p.kv.token_stride == 1) {
      copy_stretch(keys(p, stage), first_row, Loader::key_rows(p), found);
      copy_stretch(values(p, stage), first_row, Loader::value_rows(p), found);
      return;
    }
    Loader::with_rows(p, found, tile, run, [&](int present, auto row) {
#pragma unroll 1
      for (int token = 0; token < Loader::kTokens; ++token) {
        const uint32_t number = row(token);
        copy_row(keys(p, stage), first_row + token, Loader::key_rows(p).at(number), token < present);
        copy_row(values(p, stage), first_row + token, Loader::value_rows(p).at(number), token < present);
      }
    });
  }

  __device__ __forceinline__ static void attend(const DecodeParams& p, const UnitKeys& unit, int tile,
                                                const std::byte* stage, WarpState<kNarrow>& state) {
    constexpr int kTokens = kNarrow.warp_tokens();
    const int first_row = state.token_warp() * kTokens;
    const PackedRows k = keys(p, shared_address(stage));
    const PackedRows v = values(p, shared_address(stage));
    Accumulator<kTokens> scores[1];
    score<T, kNarrow.head_size>(
        scores, [&](int, int j) { return state.query[j]; },
        [&](int i, int j) { return k.read_keys(first_row + 16 * i, 16 * j); });
    state.weigh_tile(p, unit, unit.tile_keys(p, tile, kNarrow.tile_tokens), scores[0]);
    accumulate<T>(state.output, scores, [&](int i, int j) {
      return v.read_values(first_row + 16 * i, state.first_channel() + 16 * j);
    });
  }

 private:
  __device__ static PackedRows keys(const DecodeParams& p, uint32_t stage) {
    return {stage, Loader::key_rows(p).row_bytes};
  }
  __device__ static PackedRows values(const DecodeParams& p, uint32_t stage) {
    return {stage + 2 * kNarrow.tile_tokens * kNarrow.head_size, Loader::value_rows(p).row_bytes};
  }

  // In both copies, a token that does not exist becomes zeros.

  __device__ __forceinline__ static void copy_stretch(PackedRows target, int first_row, CacheRows source,
                                                      const Run& run) {
    const uint32_t lane_byte = lane_in_warp() * kChunkBytes;
#pragma unroll
    for (uint32_t first = 0; first < Loader::kTokens * 2 * kNarrow.head_size; first += kWarpBytes) {
      const uint32_t byte = first + lane_byte;
      if (byte < Loader::kTokens * source.row_bytes) {
        StreamingCopy(target.address(first_row * target.row_bytes + byte))
            .chunk(0, source.at(run.first_row) + lane_byte + first, byte < run.tokens * source.row_bytes);
      }
    }
  }

  __device__ static void copy_row(PackedRows target, int row, const std::byte* source, bool exists) {
    static_assert(2 * kNarrow.head_size <= kWarpBytes);
    const uint32_t byte = lane_in_warp() * kChunkBytes;
    if (byte < target.row_bytes)
      StreamingCopy(target.address(row * target.row_bytes + byte)).chunk(0, source + byte, exists);
  }
};

}  // namespace

template <typename T, int kHeadSize>
__global__ __launch_bounds__(kDecodeThreads, 1) void decode_narrow(const __grid_constant__ DecodeParams p) {
  decode_share<NarrowCache<T, *find_decode_kernel(DecodeKind::narrow, kHeadSize, kMmaRows)>>(p);
}

Kernels decode_narrow_kernels() {
  return decode_kernels_of<DecodeKind::narrow>(
      []<typename T>(T, auto head_size, auto) { return decode_narrow<T, head_size()>; });
}

}  // namespace headroom
