#pragma once

#include "kernels/device/accumulator.cuh"

namespace headroom {

/// Multiplies each row by the Sylvester Hadamard matrix of +1 and -1: one butterfly for each bit of the
/// column. Bits 1 and 2 are the lane's, and the others are within its registers.
template <int kColumns>
__device__ __forceinline__ void hadamard(Accumulator<kColumns>& rows) {
  const auto butterfly = [](float& low, float& high) {
    const float sum = low + high;
    high = low - high;
    low = sum;
  };
#pragma unroll
  for (int block = 0; block < rows.kBlocks; ++block) {
    butterfly(rows.x[block][0], rows.x[block][1]);
    butterfly(rows.x[block][2], rows.x[block][3]);
  }
#pragma unroll 1
  for (int lanes = 1; lanes <= 2; lanes *= 2) {
    const float sign = (threadIdx.x & lanes) != 0 ? -1.f : 1.f;
    rows.for_each(
        [&](float& value, int, int) { value = fmaf(sign, value, __shfl_xor_sync(kAllLanes, value, lanes)); });
  }
#pragma unroll
  for (int bit = 0; 1 << bit < rows.kBlocks; ++bit) {
#pragma unroll
    for (int block = 0; block < rows.kBlocks; ++block) {
      if ((block >> bit & 1) != 0) continue;
#pragma unroll
      for (int i = 0; i < 4; ++i) butterfly(rows.x[block][i], rows.x[block | 1 << bit][i]);
    }
  }
}

}  // namespace headroom
