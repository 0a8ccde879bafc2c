#pragma once

// Widening E4M3 codes with integer instructions, which every GPU has.

#include "kernels/device/element.cuh"

namespace headroom {

/// What `widen_pair` takes for a scale. It is exact if the scale is a power of two, and must be under 2^8.
template <typename T>
__device__ __forceinline__ uint32_t biased_scales(float scale) {
  scale *= kIsBf16<T> ? 0x1p120f : 0x1p8f;
  return pack<T>(scale, scale);
}

/// Two of a word's four E4M3 codes, times a pair of scales.
///
/// Shifted into a wider float's exponent and mantissa, a code is too small by the difference of the two
/// biases, subnormals included. That factor is in `scales`.
template <typename T, int kPair>
__device__ __forceinline__ uint32_t widen_pair(uint32_t codes, uint32_t scales) {
  uint32_t pair;  // Each code, below eight copies of its sign.
  asm("prmt.b32 %0, %1, 0, %2;" : "=r"(pair) : "r"(codes), "n"(kPair == 0 ? 0x9180 : 0xB3A2));
  if constexpr (kIsBf16<T>) {
    // Before sm_90, bf16 has no plain product.
    asm("fma.rn.bf16x2 %0, %1, %2, %3;" : "=r"(pair) : "r"(pair << 4 & 0x87F0'87F0), "r"(scales), "r"(0));
  } else {
    asm("mul.rn.f16x2 %0, %1, %2;" : "=r"(pair) : "r"(pair << 7 & 0xBF80'BF80), "r"(scales));
  }
  return pair;
}

}  // namespace headroom
