#pragma once

// The producer warpgroup. Each of its warps has one job, so none waits on another's ring.

#include "kernels/device/tma.cuh"
#include "kernels/fmha/hopper/storage.cuh"

namespace headroom {

/// An item is claimed once no more than this many tiles before it remain to be loaded. That is time enough to
/// hide the claim. Any sooner, and the blocks would be at work on more heads than the L2 holds.
inline constexpr int kClaimLeadTiles = 8;

/// What block `rank` of a cluster does for a claim. A whole warp calls this, with the ranks in turn.
template <FmhaConfig kConfig, typename Item = typename HopperStorage<kConfig>::Item>
__device__ __forceinline__ Item item_of(const HopperParams& p, int claim, int rank) {
  const bool pairs_heads = kConfig.parts() == 1 && p.cluster_blocks == 2 && !p.pairs_tiles;
  FmhaWork work = p.work(pairs_heads ? 2 * claim + rank : claim);
  if (p.pairs_tiles) {
    // Where a request has no second tile, both blocks take the first, and write the same output.
    const int queries = p.first_query[work.request + 1] - p.first_query[work.request];
    work.tile = 2 * work.tile + ((2 * work.tile + 1) * kConfig.tile_rows < queries ? rank : 0);
  }
  Item item(p, work);
  item.last_key_tile = max(item.last_key_tile, __shfl_xor_sync(kAllLanes, item.last_key_tile, 1));
  return item;
}

/// Claims work for the whole cluster. In its first block, a lane describes one block's item for one of its
/// consumers, and writes that there.
template <FmhaConfig kConfig>
__device__ __forceinline__ void hand_out_items(const HopperParams& p, HopperStorage<kConfig>& shared) {
  using Item = typename HopperStorage<kConfig>::Item;
  const int lane = lane_in_warp();
  if (rank_in_cluster() != 0) return;
  uint32_t number = 0;
  int claimed_tiles = 0;
  for (int round = 0;; ++round) {
    shared.item_ring.wait_until_empty(number);
    while (claimed_tiles - atomicAdd(&shared.loaded_tiles, 0) > kClaimLeadTiles) __nanosleep(500);
    __syncwarp();
    // A cluster that a work list has no use for ends at once, and leaves its SMs to the next kernel.
    const FmhaClaims claims = p.has_work_list() ? p.work_list.claims() : p.claims;
    const int cluster = blockIdx.x / p.cluster_blocks;
    const bool is_spare = cluster >= claims.clusters;
    int claim = is_spare ? claims.count : claims.fixed(round, cluster);
    if (round >= FmhaClaims::kFixedRounds) {
      if (lane == 0) claim = claims.first_free() + atomicInc(p.next_claim, claims.last_draw());
      claim = __shfl_sync(kAllLanes, claim, 0);
    }
    Item item;
    item.queries = 0;
    if (claim < claims.count) item = item_of<kConfig>(p, claim, lane & (p.cluster_blocks - 1));
    const bool ends = is_spare || (claim >= claims.count && round >= FmhaClaims::kFixedRounds);
    if (item.queries <= 0 && !ends) continue;
    if (const int consumer = lane >> (p.cluster_blocks - 1); consumer < shared.kConsumers) {
      const int rank = lane & (p.cluster_blocks - 1);
      const uint32_t stage = shared.item_ring.stage(number);
      constexpr int kRows = FmhaConfig::kWarpgroupRows;
      if (consumer == 0) write_in_block(rank, shared.items[stage], item);
      if (!ends)
        write_in_block(rank, shared.spans[stage][consumer], item.span_of(p, consumer * kRows, kRows));
      shared.item_ring.full(number).publish_in(rank);
    }
    if (ends) return;
    ++number;
    claimed_tiles += item.last_key_tile + 1 - item.first_key_tile;
  }
}

/// Calls `load(item, its number)` for each of the block's items.
template <FmhaConfig kConfig, typename Load>
__device__ __forceinline__ void for_each_item(HopperStorage<kConfig>& shared, Load load) {
  for (uint32_t number = 0;; ++number) {
    const auto& item = shared.await_item(number);
    if (item.queries <= 0) return;
    load(item, number);
    shared.release_item(number);
  }
}

/// Each consumer's 64 rows. A lane takes a panel.
template <FmhaConfig kConfig>
__device__ __forceinline__ void load_queries(const HopperParams& p, HopperStorage<kConfig>& shared) {
  using Storage = HopperStorage<kConfig>;
  const int panel = threadIdx.x % kWarpThreads;
  for_each_item(shared, [&](const typename Storage::Item& item, uint32_t number) {
#pragma unroll 1
    for (int consumer = 0; consumer < Storage::kConsumers; ++consumer) {
      auto& ring = shared.query_rings[consumer];
      const int row = consumer * FmhaConfig::kWarpgroupRows;
      ring.wait_until_empty(number);
      if (panel == 0) ring.full(number).arrive_expecting(sizeof(typename Storage::Queries));
      __syncwarp();
      if (panel < Storage::Queries::kPanels) {
        load_box(shared.queries[consumer][ring.stage(number)].address(0, panel), p.q_map,
                 (item.first_query + row) * p.q_map.row_stride + item.work.head, item.queries - row,
                 shared.part() * Storage::Queries::kPanels + panel, ring.full(number));
      }
    }
  });
}

/// K's tiles, or V's. A lane takes a box: one panel of a run of tokens that lie in one page. The blocks that
/// read the same tiles take the boxes in turn, and send each to all.
template <FmhaConfig kConfig>
__device__ __forceinline__ void load_tiles(const HopperParams& p, HopperStorage<kConfig>& shared,
                                           bool values) {
  using Storage = HopperStorage<kConfig>;
  const RowMap& map = values ? p.v_map : p.k_map;
  Ring<kConfig.stages>& ring = values ? shared.value_ring : shared.key_ring;
  const int panels = values ? Storage::Values::kPanels : Storage::Keys::kPanels;
  const int tile_bytes = panels * Storage::Keys::kPanelBytes;
  const int readers = shared.tile_readers(p.cluster_blocks);
  const int box = threadIdx.x % kWarpThreads * readers + rank_in_cluster() % readers;
  const int panel = box % panels;
  const int offset = box / panels * map.box_rows;
  const uint32_t target =
      values ? shared.values[0].address(offset, panel) : shared.keys[0].address(offset, panel);
  uint32_t use = 0;
  for_each_item(shared, [&](const typename Storage::Item& item, uint32_t) {
    // The consumers share this warp's scheduler, so where there are no pages it spares them the divisions.
    const bool is_paged = p.kv.page_table != nullptr;
    const int first_row = is_paged ? 0 : p.kv.row_of(item.work.request, item.work.kv_head, 0);
#pragma unroll 1
    for (int tile = item.first_key_tile; tile <= item.last_key_tile; ++tile, ++use) {
      const int token = tile * kConfig.tile_tokens + offset;
      const int nearest = min(token, item.length - 1);
      const int row = is_paged ? p.kv.row_of(item.work.request, item.work.kv_head, nearest)
                               : first_row + nearest * p.kv.token_stride;
      ring.wait_until_empty(use);
      if (threadIdx.x % kWarpThreads == 0) ring.full(use).arrive_expecting(tile_bytes);
      if (threadIdx.x % kWarpThreads == 0 && !values) atomicAdd(&shared.loaded_tiles, 1);
      __syncwarp();
      if (offset < kConfig.tile_tokens) {
        load_box(target + ring.stage(use) * tile_bytes, map, row, item.length - token,
                 shared.part() * panels + panel, ring.full(use), readers);
      }
    }
  });
}

/// FP8's values, from transpose_values.cu. A box is half of a tile's channels.
template <FmhaConfig kConfig>
__device__ __forceinline__ void load_transposed_values(const HopperParams& p,
                                                       HopperStorage<kConfig>& shared) {
  using Storage = HopperStorage<kConfig>;
  constexpr int kChannels = Storage::kValueChannels;
  auto& ring = shared.value_ring;
  const int channel = (lane_in_warp() * p.cluster_blocks + rank_in_cluster()) * kChannels / 2;
  uint32_t use = 0;
  for_each_item(shared, [&](const typename Storage::Item& item, uint32_t) {
    const int first_tile = (item.work.request * p.schedule.kv_heads + item.work.kv_head) * p.key_tiles;
#pragma unroll 1
    for (int tile = item.first_key_tile; tile <= item.last_key_tile; ++tile, ++use) {
      ring.wait_until_empty(use);
      if (lane_in_warp() == 0) ring.full(use).arrive_expecting(kChannels * FmhaConfig::kLineBytes);
      __syncwarp();
      if (channel < kChannels) {
        load_box(shared.values[ring.stage(use)].address(channel, 0), p.v_map,
                 (first_tile + tile) * kChannels + channel, kChannels / 2, 0, ring.full(use),
                 p.cluster_blocks);
      }
    }
  });
}

template <FmhaConfig kConfig>
__device__ __forceinline__ void produce(const HopperParams& p, HopperStorage<kConfig>& shared, int warp) {
  if (warp == 0) {
    hand_out_items(p, shared);
  } else if (warp == 1) {
    load_queries(p, shared);
  } else if (warp == 3 && kConfig.fp8) {
    load_transposed_values(p, shared);
  } else {
    load_tiles(p, shared, warp == 3);
  }
}

}  // namespace headroom
