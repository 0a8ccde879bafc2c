#pragma once

#include "kernels/device/barriers.cuh"
#include "kernels/device/wgmma.cuh"
#include "kernels/fmha/query_tile.cuh"

namespace headroom {

/// A block's shared memory: every buffer beside the ring that guards it.
template <FmhaConfig kConfig>
struct HopperStorage {
  static constexpr int kConsumers = kConfig.tile_rows / FmhaConfig::kWarpgroupRows;
  static constexpr int kConsumerWarps = 4 * kConsumers;
  static constexpr int kLoaderWarps = 3;
  static constexpr int kItemStages = 3;
  using Item = QueryTile<kConfig.tile_rows, kConfig.tile_tokens>;
  using Queries = PanelTile<FmhaConfig::kWarpgroupRows, kConfig.head_size>;
  using Keys = PanelTile<kConfig.tile_tokens, kConfig.head_size>;

  Queries queries[kConsumers][kConfig.query_stages];
  Keys keys[kConfig.stages];
  Keys values[kConfig.stages];
  Item items[kItemStages];
  struct Ballot {
    Mbarrier cast;
    int votes[4];  ///< Of a consumer's warps, on skipping a tile.
  } ballots[kConsumers];
  Ring<kConfig.query_stages> query_rings[kConsumers];
  Ring<kConfig.stages> key_ring;
  Ring<kConfig.stages> value_ring;
  Ring<kItemStages> item_ring;  ///< Only the cluster's first block has its empty barriers arrived on.

  /// A stage is emptied by one arrival from each warp that reads it, in any block that shares it.
  __device__ void init(int cluster_blocks) {
    for (auto& ring : query_rings) ring.init(4);
    for (Ballot& ballot : ballots) ballot.cast.init(4);
    key_ring.init(kConsumerWarps * cluster_blocks);
    value_ring.init(kConsumerWarps * cluster_blocks);
    item_ring.init((kConsumerWarps + kLoaderWarps) * cluster_blocks);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  /// The block's next piece of work, once it is there. One with no queries ends the kernel.
  __device__ __forceinline__ const Item& await_item(uint32_t number) {
    item_ring.template wait_until_full<true>(number);
    return items[item_ring.stage(number)];
  }
  /// With a whole warp.
  __device__ __forceinline__ void release_item(uint32_t number) {
    __syncwarp();
    if (threadIdx.x % kWarpThreads == 0) item_ring.empty(number).arrive_in(0);
  }
};

}  // namespace headroom
