#pragma once

// Loading rows with the tensor memory accelerator, sm_90 and later.

#include "kernels/device/barriers.cuh"
#include "kernels/runtime/row_map.hpp"

namespace headroom {

/// Starts the copy of one box of a RowMap, from row `first_row`, into swizzled lines at `target`. Rows from
/// `present` on become zeros. `landed` counts the box's bytes, whole, either way. With `blocks` over 1 the
/// box goes to the same place, and the same barrier, in each of the cluster's blocks.
__device__ __forceinline__ void load_box(uint32_t target, const RowMap& map, int first_row, int present,
                                         int line, Mbarrier& landed, int blocks = 1) {
  present = min(max(present, 0), map.box_rows);
  const int channel = line * RowMap::kLineChannels;
  const int gap = RowMap::kFar - present;
  const int end_row = first_row + present * map.row_stride;
#define HEADROOM_LOAD_BOX(form, last_operand)                                                     \
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes" form \
               " [%0], [%1, {%2, %3, %4, %5}], [%6]" last_operand ";" ::"r"(target),              \
               "l"(&map.descriptor), "r"(channel), "r"(gap), "r"(end_row), "r"(RowMap::kFar),     \
               "r"(landed.address()), "h"(static_cast<uint16_t>((1 << blocks) - 1))               \
               : "memory")
  if (blocks == 1) {
    HEADROOM_LOAD_BOX("", "");
  } else {
    HEADROOM_LOAD_BOX(".multicast::cluster", ", %7");
  }
#undef HEADROOM_LOAD_BOX
}

}  // namespace headroom
