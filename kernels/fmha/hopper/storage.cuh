#pragma once

#include <array>

#include "kernels/device/barriers.cuh"
#include "kernels/device/wgmma.cuh"
#include "kernels/fmha/hopper/score_exchange.cuh"
#include "kernels/fmha/query_tile.cuh"

namespace headroom {

template <typename T>
struct Absent {};
template <bool kExists, typename T>
using Optional = std::conditional_t<kExists, T, Absent<T>>;

/// A block's shared memory: every buffer beside the ring that guards it.
template <FmhaConfig kConfig>
struct HopperStorage {
  static constexpr int kConsumers = kConfig.tile_rows / FmhaConfig::kWarpgroupRows;
  static constexpr int kConsumerWarps = 4 * kConsumers;
  static constexpr int kLoaderWarps = 3;
  static constexpr int kItemStages = 3;
  using Item = QueryTile<kConfig.tile_rows, kConfig.tile_tokens>;
  /// Whether the blocks of a cluster hold the two halves of one head. Otherwise they hold two heads, and
  /// share each load of K and V.
  static constexpr bool kHalves = kConfig.parts() == 2;
  static constexpr int kKeyChannels = kConfig.head_size / kConfig.parts() / (kConfig.fp8 ? 2 : 1);
  static constexpr int kValueChannels = kConfig.value_size / kConfig.parts();
  using Queries = PanelTile<FmhaConfig::kWarpgroupRows, kKeyChannels>;
  using Keys = PanelTile<kConfig.tile_tokens, kKeyChannels>;
  static constexpr int kSumColumns = kConfig.sum_columns();
  /// In FP8 a line is a channel, and the lines of ones follow those of V. Otherwise all stages share a panel
  /// of ones.
  using Values = std::conditional_t<kConfig.fp8, PanelTile<kValueChannels + kSumColumns, 64>,
                                    PanelTile<kConfig.tile_tokens, kValueChannels>>;
  static constexpr int kStagingLines = kConfig.tile_rows * kConfig.staging_lines();
  using Exchange = ScoreExchange<kConfig.tile_tokens>;

  Queries queries[kConsumers][kConfig.query_stages];
  Keys keys[kConfig.stages];
  Values values[kConfig.stages];
  [[no_unique_address]] Optional<kSumColumns != 0 && !kConfig.fp8, Values> ones;
  [[no_unique_address]] Optional<kStagingLines != 0, PanelTile<kStagingLines, 64>> staging;
  std::array<typename Exchange::Inbox, kHalves ? kConsumerWarps : 0> inboxes;
  Exchange exchanges[kConsumerWarps];
  Item items[kItemStages];
  typename Item::Span spans[kItemStages][kConsumers];
  struct Ballot {
    Mbarrier cast;
    int votes[4];  ///< Of a consumer's warps, on skipping a tile.
  } ballots[kConsumers];
  Ring<kConfig.query_stages> query_rings[kConsumers];
  Ring<kConfig.stages> key_ring;
  Ring<kConfig.stages> value_ring;
  Ring<kItemStages> item_ring;  ///< Only the cluster's first block has its empty barriers arrived on.
  int loaded_tiles;  ///< How many tiles of K have been asked for. It paces the claims, and orders nothing.

  /// How many blocks read each tile of K and V, and which part of a head this one has.
  __device__ static int tile_readers(int cluster_blocks) { return kHalves ? 1 : cluster_blocks; }
  __device__ static int part() { return kHalves ? rank_in_cluster() : 0; }

  /// A stage is emptied by one arrival from each warp that reads it, in any block that shares it.
  __device__ void init(int cluster_blocks) {
    loaded_tiles = 0;
    for (auto& ring : query_rings) ring.init(4);
    for (Ballot& ballot : ballots) ballot.cast.init(4);
    for (int warp = 0; kHalves && warp < kConsumerWarps; ++warp) exchanges[warp].ring.init(1);
    key_ring.init(kConsumerWarps * tile_readers(cluster_blocks));
    value_ring.init(kConsumerWarps * tile_readers(cluster_blocks));
    item_ring.init((kConsumerWarps + kLoaderWarps) * kWarpThreads * cluster_blocks, kConsumers);
    publish_barriers();
  }

  /// With the whole block.
  template <typename T>
  __device__ __forceinline__ void write_ones() {
    const auto fill = [](std::byte* bytes, int count, uint32_t word) {
      for (int i = threadIdx.x; i < count / kChunkBytes; i += blockDim.x)
        reinterpret_cast<uint4*>(bytes)[i] = {word, word, word, word};
    };
    if constexpr (kConfig.fp8) {
      for (Values& stage : values) {
        fill(stage.bytes + kValueChannels * Values::kLineBytes, kSumColumns * Values::kLineBytes,
             pack_e4m3(1, 1, 1, 1));
      }
    } else if constexpr (kSumColumns > 0) {
      fill(ones.bytes, sizeof ones, pack<T>(1, 1));
    }
    if constexpr (kSumColumns > 0) publish_shared_writes();
  }
  /// The values of a use of their ring, with any ones beside them.
  __device__ auto values_of(uint32_t use) const {
    const uint32_t stage = value_ring.stage(use);
    return kSumColumns > 0 && !kConfig.fp8
               ? values[stage].descriptor((kConfig.stages - stage) * sizeof(Values))
               : values[stage].descriptor();
  }

  /// The block's next piece of work, once it is there. One with no queries ends the kernel.
  __device__ __forceinline__ const Item& await_item(uint32_t number) {
    item_ring.template wait_until_full<true>(number);
    return items[item_ring.stage(number)];
  }
  /// One lane could arrive for its warp, but Compute Sanitizer's racecheck does not follow that order.
  __device__ __forceinline__ void release_item(uint32_t number) { item_ring.empty(number).arrive_in(0); }
};

}  // namespace headroom
