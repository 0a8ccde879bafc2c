#pragma once

#include "kernels/device/barriers.cuh"
#include "kernels/device/wgmma.cuh"

namespace headroom {

/// Where a head is too wide for one block, the two blocks of a cluster each hold half of its channels, and
/// each computes half of every dot product. Twin warps send their halves to each other's shared memory and
/// add them. Both then have the same bits, so their softmaxes agree without a further word.
template <int kTokens>
struct ScoreExchange {
  static constexpr int kBlocks = Accumulator<kTokens>::kBlocks;

  /// What a warp's twin writes. The order is the accumulator's own, so no access has a bank conflict.
  struct Inbox {
    float4 blocks[kBlocks][kWarpThreads];
  };

  /// `full` is that of this block's inbox, and `empty` that of the twin's.
  Ring<1> ring;

  /// With a whole warp, for the `use`th time.
  __device__ __forceinline__ void add_twins_scores(Accumulator<kTokens>& scores, Inbox& inbox, uint32_t use) {
    const int twin = rank_in_cluster() ^ 1;
    const int lane = lane_in_warp();
    if (lane == 0) ring.full(use).arrive_expecting(sizeof(Inbox));
    ring.wait_until_empty(use);
    const uint32_t target = address_in_block(shared_address(&inbox.blocks[0][lane]), twin);
    const uint32_t landed = address_in_block(ring.full(use).address(), twin);
#pragma unroll
    for (int block = 0; block < kBlocks; ++block)
      send_to_block(target + block * sizeof inbox.blocks[0], scores.x[block], landed);

    ring.wait_until_full(use);
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) scores.add(block, inbox.blocks[block][lane]);
    pin(scores);
    __syncwarp();
    if (lane == 0) ring.empty(use).arrive_in(twin);
  }
};

}  // namespace headroom
