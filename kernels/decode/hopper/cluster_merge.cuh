#pragma once

// Merging the results of a cluster's blocks through their shared memory.
//
// An *item* is four channels of one row. Of a cluster of n blocks, where n is a power of two, block r merges
// the items that are r modulo n. Every block sends each of its items to that block's inbox, where the n
// versions of an item lie side by side, and shuffles join them in a fixed order.

#include "kernels/combine/merge.cuh"
#include "kernels/device/barriers.cuh"

namespace headroom {

class ClusterMerge {
  static_assert(sizeof(QuadState) == DecodeHopper::kItemBytes);

 public:
  /// With every thread of the cluster, and long before the first `send`. `inbox` has
  /// DecodeHopper::inbox_bytes(items), and is unused in a cluster of one.
  __device__ __forceinline__ ClusterMerge(std::byte* inbox, int items)
      : landed_(*reinterpret_cast<Mbarrier*>(inbox)),
        inbox_(reinterpret_cast<QuadState*>(inbox) + 1),
        items_(items) {
    if (cluster_blocks() == 1) return;
    if (threadIdx.x == 0) {
      landed_.init(1);
      landed_.arrive_expecting(items * (sizeof(RowStats) + sizeof(float4)));
      publish_barriers();
    }
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
  }

  /// With every thread of the cluster. `own(item)` is this block's state of an item, and `deliver(item,
  /// state)` is called once in the cluster for each merged one.
  template <int kThreads, typename Own, typename Deliver>
  __device__ __forceinline__ void merge(Own own, Deliver deliver) const {
    if (cluster_blocks() > 1) {
      asm volatile("barrier.cluster.wait.aligned;" ::: "memory");  // Every inbox is open.
#pragma unroll 1
      for (int item = threadIdx.x; item < items_; item += kThreads) send(item, own(item));
      landed_.wait(0);
    }
#pragma unroll 1
    for (int item = threadIdx.x; item - lane_in_warp() < items_; item += kThreads) {
      const int held = min(item, items_ - 1);
      QuadState merged = cluster_blocks() > 1 ? inbox_[held] : own(held);
#pragma unroll 1
      for (int lanes = 1; lanes < cluster_blocks(); lanes *= 2) merged.merge(from_lane_xor(merged, lanes));
      if (item < items_ && owner_of(item) == rank_in_cluster()) deliver(item, merged);
    }
  }

 private:
  __device__ static int owner_of(int item) { return item & (cluster_blocks() - 1); }

  __device__ __forceinline__ void send(int item, const QuadState& state) const {
    const int owner = owner_of(item);
    const QuadState& place = inbox_[item - owner + rank_in_cluster()];
    const auto there = [&](const auto& member) { return address_in_block(shared_address(&member), owner); };
    const auto& [stats, output] = state;
    send_to_block(there(place.output), {output.x, output.y, output.z, output.w}, there(landed_));
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v2.f32 [%0], {%1, %2}, [%3];"
                 :
                 : "r"(there(place.stats)), "f"(stats.max), "f"(stats.sum), "r"(there(landed_))
                 : "memory");
  }

  Mbarrier& landed_;
  QuadState* inbox_;
  int items_;
};

}  // namespace headroom
