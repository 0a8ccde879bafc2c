#pragma once

// Attention's two products on mma.sync, for one warp.

#include "kernels/device/accumulator.cuh"

namespace headroom {

/// d (16x8) += a (16x16) b (16x8).
template <typename T>
__device__ __forceinline__ void mma(float (&d)[4], const Fragment& a, uint32_t b0, uint32_t b1) {
#define HEADROOM_MMA(type)                                              \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type            \
      ".f32 "                                                           \
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                  \
      : "r"(a.x[0]), "r"(a.x[1]), "r"(a.x[2]), "r"(a.x[3]), "r"(b0), "r"(b1))
  if constexpr (kIsBf16<T>) {
    HEADROOM_MMA("bf16");
  } else {
    HEADROOM_MMA("f16");
  }
#undef HEADROOM_MMA
}

/// d[m] (columns 16 * n onward) += a[m] b, for each of a warp's stacks of 16 rows. They share the read of b.
template <typename T, int kStacks, int kColumns>
__device__ __forceinline__ void mma_stacks(Accumulator<kColumns> (&d)[kStacks], int n,
                                           const Fragment (&a)[kStacks], const Fragment& b) {
#pragma unroll
  for (int m = 0; m < kStacks; ++m) {
    mma<T>(d[m].x[2 * n], a[m], b.x[0], b.x[1]);
    mma<T>(d[m].x[2 * n + 1], a[m], b.x[2], b.x[3]);
  }
}

// In the two products below, the operands come from callables that give a 16x16 block, wherever it lives and
// however it is stored.

/// scores = Q K^T. `query(m, j)` is channels 16 j onward of stack m,
/// and `key(i, j)` those of keys 16 i onward.
template <typename T, int kHeadSize, int kStacks, int kTokens, typename Query, typename Key>
__device__ __forceinline__ void score(Accumulator<kTokens> (&scores)[kStacks], Query query, Key key) {
#pragma unroll
  for (int m = 0; m < kStacks; ++m) scores[m].clear();
#pragma unroll
  for (int j = 0; j < kHeadSize / 16; ++j) {
    Fragment q[kStacks];
#pragma unroll
    for (int m = 0; m < kStacks; ++m) q[m] = query(m, j);
#pragma unroll
    for (int i = 0; i < kTokens / 16; ++i) mma_stacks<T>(scores, i, q, key(i, j));
  }
}

/// output += P V. `value(i, j)` is channels 16 j onward of values 16 i onward.
template <typename T, int kStacks, int kTokens, int kChannels, typename Value>
__device__ __forceinline__ void accumulate(Accumulator<kChannels> (&output)[kStacks],
                                           const Accumulator<kTokens> (&weights)[kStacks], Value value) {
#pragma unroll
  for (int i = 0; i < kTokens / 16; ++i) {
    Fragment p[kStacks];
#pragma unroll
    for (int m = 0; m < kStacks; ++m) p[m] = weights[m].template as_operand<T>(i);
#pragma unroll
    for (int j = 0; j < kChannels / 16; ++j) mma_stacks<T>(output, j, p, value(i, j));
  }
}

}  // namespace headroom
