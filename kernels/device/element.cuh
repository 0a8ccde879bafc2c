#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/plan/problem.hpp"

namespace headroom {

// Kernels are templates over these tags, which keeps their names short in a profiler.
struct bf16 {};
struct fp16 {};
struct e4m3 {};

template <typename T>
inline constexpr bool kIsBf16 = std::is_same_v<T, bf16>;
template <typename T>
inline constexpr bool kIsFp8 = std::is_same_v<T, e4m3>;

/// How many elements of its operands a tensor-core product sums over: 32 bytes of them.
template <typename T>
inline constexpr int kProductDepth = kIsFp8<T> ? 32 : 16;

/// Two floats, rounded to nearest, in one register.
template <typename T>
__device__ __forceinline__ uint32_t pack(float low, float high) {
  uint32_t packed;
  if constexpr (kIsBf16<T>) {
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  } else {
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(packed) : "f"(high), "f"(low));
  }
  return packed;
}

/// Four, as E4M3, on sm_89 and later.
__device__ __forceinline__ uint32_t pack_e4m3(float first, float second, float third, float fourth) {
  uint32_t packed;
  asm("{\n .reg .b16 low, high;\n cvt.rn.satfinite.e4m3x2.f32 low, %2, %1;\n"
      " cvt.rn.satfinite.e4m3x2.f32 high, %4, %3;\n mov.b32 %0, {low, high};\n}"
      : "=r"(packed)
      : "f"(first), "f"(second), "f"(third), "f"(fourth));
  return packed;
}

// For kernels whose speed does not hang on conversions: the type is an argument, and an element is its bits.

__device__ __forceinline__ uint32_t pack(DType dtype, float low, float high) {
  return dtype == DType::bf16 ? pack<bf16>(low, high) : pack<fp16>(low, high);
}

__device__ __forceinline__ uint16_t to_element(DType dtype, float value) { return pack(dtype, value, 0.f); }

__device__ __forceinline__ float to_float(DType dtype, uint16_t bits) {
  return dtype == DType::bf16 ? __uint_as_float(uint32_t{bits} << 16) : __half2float(__ushort_as_half(bits));
}

}  // namespace headroom
