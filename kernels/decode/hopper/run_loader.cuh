#pragma once

#include "kernels/decode/token_loader.cuh"

namespace headroom {

/// Fills the ring of a block that takes every `gridDim.x`th tile of one unit. A warp copies one run of each
/// tile. Each lane finds one of the warp's next 32 runs, and a shuffle hands each out when its turn comes.
template <DecodeConfig kConfig>
class RunLoader {
  using Loader = TokenLoader<kConfig, 2 * kConfig.head_size>;
  static_assert(Loader::kRuns == 1);

 public:
  /// The tokens from one of the block's tiles to its next.
  __device__ static int stride() { return static_cast<int>(gridDim.x) * kConfig.tile_tokens; }

  /// Reads the length and the first pages, at the same time unless one depends on the other.
  __device__ __forceinline__ explicit RunLoader(const DecodeHopperParams& p)
      : length_(read_length(p)), token_(static_cast<int>(blockIdx.x) * kConfig.tile_tokens) {
    if (p.hides_old_keys) token_ += p.oldest_key(read_length(p));
    find(p);
  }

  /// The first token of the next tile to be loaded.
  __device__ int token() const { return token_; }

  /// Asks the L2 for the first `tiles` tiles. This does no harm if the length or the pages were wrong.
  __device__ __forceinline__ void prefetch(const DecodeParams& p, int tiles) const {
#pragma unroll 1
    for (int tile = 0; tile < tiles; ++tile) Loader::prefetch_run(p, run(tile, token_ + tile * stride()));
  }

  /// Commits one group of copies: the next tile, or nothing past the end of the sequence.
  __device__ __forceinline__ void load_next(const DecodeHopperParams& p, uint32_t stage) {
    if (token_ < length_) {
      const Run next = run(used_, token_);
      copy_tokens<Loader::kTokens, 2 * kConfig.head_size>(
          typename Loader::Tile{stage}, Loader::offset_of(0), Loader::key_rows(p), Loader::value_rows(p),
          next.tokens, [&](int token) { return next.first_row + token * p.kv.token_stride; });
      token_ += stride();
      if (++used_ == kWarpThreads) find(p);
    }
    commit_copies();
  }

 private:
  __device__ static int read_length(const DecodeParams& p) { return __ldcg(p.kv.lengths + blockIdx.z); }

  __device__ __forceinline__ void find(const DecodeHopperParams& p) {
    const int token = token_ + lane_in_warp() * stride() + Loader::offset_of(0);
    const unsigned index = token / p.page_tokens;
    const unsigned pages = p.kv.pages_per_sequence;
    page_ = blockIdx.z;
    if (p.kv.page_table != nullptr && index < pages)
      page_ = __ldcg(p.kv.page_table + uint64_t{blockIdx.z} * pages + index);
    row_in_page_ =
        blockIdx.y * static_cast<uint32_t>(p.kv.head_stride) + token % p.page_tokens * p.kv.token_stride;
    page_rows_ = Loader::page_rows(p);
    used_ = 0;
  }

  /// The run that `lane` found, of the tile that starts at `token`.
  __device__ __forceinline__ Run run(int lane, int token) const {
    return {__shfl_sync(kAllLanes, page_ * page_rows_ + row_in_page_, lane),
            min(length_ - token - Loader::offset_of(0), Loader::kTokens)};
  }

  int length_;
  int token_;
  int used_;  ///< How many of the lanes' runs have been copied.
  uint32_t page_;
  uint32_t page_rows_;
  uint32_t row_in_page_;
};

}  // namespace headroom
