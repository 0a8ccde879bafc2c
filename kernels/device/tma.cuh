#pragma once

// Loading rows with the tensor memory accelerator, sm_90 and later.

#include "kernels/device/barriers.cuh"
#include "kernels/runtime/row_map.hpp"

namespace headroom {

/// True in one lane of a whole warp. The compiler knows that, and needs no loop around what the lane issues.
__device__ __forceinline__ bool is_elected() {
  uint32_t elected;
  asm volatile("{\n .reg .pred p;\n elect.sync _|p, 0xffffffff;\n selp.b32 %0, 1, 0, p;\n}" : "=r"(elected));
  return elected != 0;
}

/// Starts the copy of one box of a RowMap, from row `first_row`, into swizzled lines at `target`. Rows from
/// `present` on become zeros. `landed` counts the box's bytes, whole, either way. With `blocks` over 1 the
/// box goes to the same place, and the same barrier, in each of the cluster's blocks. With `kReadOnce` it
/// makes way in the L2 for everything else.
template <bool kReadOnce = false>
__device__ __forceinline__ void load_box(uint32_t target, const RowMap& map, int first_row, int present,
                                         int line, Mbarrier& landed, int blocks = 1) {
  present = min(max(present, 0), map.box_rows);
  const int channel = line * RowMap::kLineChannels;
  const int gap = RowMap::kFar - present;
  const int end_row = first_row + present * map.row_stride;
  uint64_t policy = 0;
  if constexpr (kReadOnce) asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy));
#define HEADROOM_LOAD_BOX(form, last_operands)                                                    \
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes" form \
               " [%0], [%1, {%2, %3, %4, %5}], [%6]" last_operands ";" ::"r"(target),             \
               "l"(&map.descriptor), "r"(channel), "r"(gap), "r"(end_row), "r"(RowMap::kFar),     \
               "r"(landed.address()), "h"(static_cast<uint16_t>((1 << blocks) - 1)), "l"(policy)  \
               : "memory")
  if (blocks == 1 && !kReadOnce) HEADROOM_LOAD_BOX("", "");
  if (blocks == 1 && kReadOnce) HEADROOM_LOAD_BOX(".L2::cache_hint", ", %8");
  if (blocks != 1 && !kReadOnce) HEADROOM_LOAD_BOX(".multicast::cluster", ", %7");
  if (blocks != 1 && kReadOnce) HEADROOM_LOAD_BOX(".multicast::cluster.L2::cache_hint", ", %7, %8");
#undef HEADROOM_LOAD_BOX
}

}  // namespace headroom
