#pragma once

// The indexer's scores, on mma.sync. The heads are the rows of the product, and stay in a warp's registers.
// Keys go straight from global memory into the other operand: a lane takes 32 codes of a key, in whatever
// order they lie, and the query's channels are loaded in that same order.

#include "kernels/device/async_copy.cuh"
#include "kernels/device/fp8.cuh"
#include "kernels/device/mma.cuh"
#include "kernels/indexer/index_params.cuh"

namespace headroom {

template <typename T>
class IndexScorer {
  static constexpr int kStacks = Indexer::kMostHeads / 16;
  static constexpr int kSteps = Indexer::kSize / 16;
  static constexpr int kTiles = kWarpThreads / 8;  ///< Of eight tokens, in one round.

 public:
  __device__ __forceinline__ IndexScorer(const IndexParams& p, int query) : p_(p), place_(p.place_of(query)) {
    const int list = blockIdx.x % p.listing.kv_heads;
#pragma unroll
    for (int row = 0; row < 2 * kStacks; ++row) {
      const int head = 8 * row + lane_in_warp() / 4;
      const bool exists = head < p.heads;
      const auto* quads = reinterpret_cast<const uint2*>(p.heads_of(query, list) + head * Indexer::kSize);
      weights_[row] = exists ? to_float(p.dtype, p.weights_of(query, list)[head]) : 0;
#pragma unroll
      for (int step = 0; step < kSteps; ++step) {
        const uint2 quad = exists ? quads[step / 4 * 16 + lane_in_warp() % 4 * 4 + step % 4] : uint2{};
        heads_[row / 2][step].x[row % 2] = quad.x;
        heads_[row / 2][step].x[row % 2 + 2] = quad.y;
      }
    }
  }

  /// The block's warps take rounds of 32 tokens in turn. Each round finds the next one's keys, and prefetches
  /// them.
  __device__ __forceinline__ void run(int begin, int end) const {
    const int first = begin + threadIdx.x / kWarpThreads * kWarpThreads;
    int64_t next_slot = slot_of(first + own_token());
    for (int round = first; round < end; round += kIndexScoreThreads) {
      const int64_t slot = next_slot;
      const float scale = p_.scales[slot];
      uint4 codes[kTiles][2];
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const int64_t key = __shfl_sync(kAllLanes, slot, lane_with(8 * tile + lane_in_warp() / 4));
        const auto* chunks =
            reinterpret_cast<const uint4*>(p_.codes + key * Indexer::kSize) + lane_in_warp() % 4;
        codes[tile][0] = chunks[0];
        codes[tile][1] = chunks[4];
      }
      next_slot = slot_of(round + kIndexScoreThreads + own_token());
      prefetch_line(p_.codes + next_slot * Indexer::kSize);
      float own = 0;
#pragma unroll
      for (int tile = 0; tile < kTiles; ++tile) {
        const float2 pair = score_tile(codes[tile]);
        if (tile == own_token() / 8) own = own_token() % 2 == 0 ? pair.x : pair.y;
      }
      p_.scores_of_block()[round + own_token()] = own * scale;
    }
  }

 private:
  /// Which token of a round this lane finds and stores. It is one whose score the products leave it with.
  __device__ static int own_token() {
    return lane_in_warp() / 8 * 8 + lane_in_warp() % 4 * 2 + lane_in_warp() / 4 % 2;
  }
  __device__ static int lane_with(int token) { return token / 8 * 8 + token % 2 * 4 + token % 8 / 2; }

  /// A token past the query's own is scored as that one, and is never read.
  __device__ int64_t slot_of(int token) const {
    token = min(token, place_.position);
    return p_.slot_of(place_.holder(p_.kv, token), token);
  }

  /// The unscaled scores of this lane's two columns.
  __device__ __forceinline__ float2 score_tile(const uint4 (&codes)[2]) const {
    const uint32_t words[kSteps] = {codes[0].x, codes[0].y, codes[0].z, codes[0].w,
                                    codes[1].x, codes[1].y, codes[1].z, codes[1].w};
    const uint32_t one = biased_scales<T>(1);
    float products[kStacks][4] = {};
#pragma unroll
    for (int step = 0; step < kSteps; ++step) {
      const uint32_t low = widen_pair<T, 0>(words[step], one);
      const uint32_t high = widen_pair<T, 1>(words[step], one);
#pragma unroll
      for (int stack = 0; stack < kStacks; ++stack) {
        if (16 * stack < p_.heads) mma<T>(products[stack], heads_[stack][step], low, high);
      }
    }
    float2 sums{};
#pragma unroll
    for (int row = 0; row < 2 * kStacks; ++row) {
      sums.x += weights_[row] * fmaxf(products[row / 2][row % 2 * 2], 0);
      sums.y += weights_[row] * fmaxf(products[row / 2][row % 2 * 2 + 1], 0);
    }
#pragma unroll
    for (int lanes = 4; lanes < kWarpThreads; lanes *= 2) {
      const float2 theirs = from_lane_xor(sums, lanes);
      sums = {sums.x + theirs.x, sums.y + theirs.y};
    }
    return sums;
  }

  const IndexParams& p_;
  const QueryPlace place_;
  Fragment heads_[kStacks][kSteps];
  float weights_[2 * kStacks];
};

}  // namespace headroom
