#pragma once

// Thread block clusters, sm_90 and later. A block that was launched without one is a cluster of one.

#include <cstdint>

namespace headroom {

__device__ __forceinline__ int rank_in_cluster() {
  int rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

__device__ __forceinline__ int cluster_blocks() {
  int count;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(count));
  return count;
}

/// Where a shared-memory address of this block is in block `rank` of the cluster.
__device__ __forceinline__ uint32_t address_in_block(uint32_t address, int rank) {
  asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(rank));
  return address;
}

/// Stores 16 bytes in another block's shared memory, and counts them on the mbarrier `landed` there.
__device__ __forceinline__ void send_to_block(uint32_t address, const float (&values)[4], uint32_t landed) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];" ::"r"(
          address),
      "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3]), "r"(landed)
      : "memory");
}

/// Copies `bytes` of this block's shared memory to the same place in block `rank`, and counts them on the
/// twin there of the mbarrier `landed`.
__device__ __forceinline__ void copy_to_block(int rank, uint32_t address, int bytes, uint32_t landed) {
  asm volatile(
      "cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
          address_in_block(address, rank)),
      "r"(address), "r"(bytes), "r"(address_in_block(landed, rank))
      : "memory");
}

/// Returns once every thread of the cluster has called it or exited.
__device__ __forceinline__ void sync_cluster() {
  asm volatile("barrier.cluster.arrive;\n barrier.cluster.wait;" ::: "memory");
}

/// Writes `value` to the twin of `target` in the shared memory of block `rank`.
template <typename T>
__device__ __forceinline__ void write_in_block(int rank, T& target, const T& value) {
  uint32_t words[sizeof(T) / sizeof(uint32_t)];
  memcpy(words, &value, sizeof value);
  const uint32_t address = address_in_block(__cvta_generic_to_shared(&target), rank);
#pragma unroll
  for (int i = 0; i < sizeof(T) / sizeof(uint32_t); ++i)
    asm volatile("st.shared::cluster.b32 [%0], %1;" ::"r"(address + 4 * i), "r"(words[i]) : "memory");
}

}  // namespace headroom
