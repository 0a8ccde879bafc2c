#pragma once

// The forms of the wgmma instruction that the kernels use, sm_90a. Each sums over kProductDepth<T> elements.

#include "kernels/device/accumulator.cuh"

namespace headroom {

// The instruction names every register of its accumulator, so each width is spelled out.
// clang-format off
#define HEADROOM_BLOCK(i) "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])
#define HEADROOM_BLOCKS(i) HEADROOM_BLOCK(i), HEADROOM_BLOCK(i + 1), HEADROOM_BLOCK(i + 2), HEADROOM_BLOCK(i + 3)
#define HEADROOM_D64 HEADROOM_BLOCKS(0), HEADROOM_BLOCKS(4)
#define HEADROOM_D72 HEADROOM_D64, HEADROOM_BLOCK(8)
#define HEADROOM_D80 HEADROOM_D72, HEADROOM_BLOCK(9)
#define HEADROOM_D96 HEADROOM_D64, HEADROOM_BLOCKS(8)
#define HEADROOM_D128 HEADROOM_D96, HEADROOM_BLOCKS(12)
#define HEADROOM_D136 HEADROOM_D128, HEADROOM_BLOCK(16)
#define HEADROOM_D256 HEADROOM_D128, HEADROOM_BLOCKS(16), HEADROOM_BLOCKS(20), HEADROOM_BLOCKS(24), HEADROOM_BLOCKS(28)
#define HEADROOM_R64 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
                     "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define HEADROOM_R72 HEADROOM_R64 ", %32, %33, %34, %35"
#define HEADROOM_R80 HEADROOM_R72 ", %36, %37, %38, %39"
#define HEADROOM_R96 HEADROOM_R80 ", %40, %41, %42, %43, %44, %45, %46, %47"
#define HEADROOM_R128 HEADROOM_R96 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define HEADROOM_R136 HEADROOM_R128 ", %64, %65, %66, %67"
#define HEADROOM_R256 HEADROOM_R136 ", %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define HEADROOM_WGMMA_OF(type, n, k, operands, ...)                                                          \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k" #k ".f32." type "." type " {" HEADROOM_R##n "}, " operands ";" \
               : HEADROOM_D##n : __VA_ARGS__)
#define HEADROOM_WGMMA(n, operands, transposes, ...)                                                          \
  if constexpr (kColumns == n && kIsBf16<T>) HEADROOM_WGMMA_OF("bf16", n, 16, operands ", 1, 1, " transposes, __VA_ARGS__); \
  else if constexpr (kColumns == n && kIsFp8<T>) HEADROOM_WGMMA_OF("e4m3", n, 32, operands ", 1, 1", __VA_ARGS__); \
  else if constexpr (kColumns == n) HEADROOM_WGMMA_OF("f16", n, 16, operands ", 1, 1, " transposes, __VA_ARGS__)

/// d (64 x kColumns) = a b^T, plus d with `kAdd`. Both operands are in shared memory.
template <typename T, int kColumns, bool kAdd>
__device__ __forceinline__ void wgmma(float (*d)[4], uint64_t a, uint64_t b) {
  static_assert(kColumns == 64 || kColumns == 80 || kColumns == 96 || kColumns == 128);
  HEADROOM_WGMMA(64, "%32, %33, %34", "0, 0", "l"(a), "l"(b), "n"(int{kAdd}));
  HEADROOM_WGMMA(80, "%40, %41, %42", "0, 0", "l"(a), "l"(b), "n"(int{kAdd}));
  HEADROOM_WGMMA(96, "%48, %49, %50", "0, 0", "l"(a), "l"(b), "n"(int{kAdd}));
  HEADROOM_WGMMA(128, "%64, %65, %66", "0, 0", "l"(a), "l"(b), "n"(int{kAdd}));
}

#define HEADROOM_INPUTS "r"(a.x[0]), "r"(a.x[1]), "r"(a.x[2]), "r"(a.x[3]), "l"(b)
/// The same with `a` in registers.
template <typename T, int kColumns, bool kAdd>
__device__ __forceinline__ void wgmma(float (*d)[4], const Fragment& a, uint64_t b) {
  static_assert(kColumns == 64);
  HEADROOM_WGMMA(64, "{%32, %33, %34, %35}, %36, %37", "0", HEADROOM_INPUTS, "n"(int{kAdd}));
}

/// d += a b, with `a` in registers. FP8 has no transposing form, so there `b` must be stored as b^T.
template <typename T, int kColumns>
__device__ __forceinline__ void wgmma(float (*d)[4], const Fragment& a, uint64_t b) {
  static_assert(kColumns == 64 || kColumns == 72 || kColumns == 128 || kColumns == 136);
  HEADROOM_WGMMA(64, "{%32, %33, %34, %35}, %36, 1", "1", HEADROOM_INPUTS);
  HEADROOM_WGMMA(72, "{%36, %37, %38, %39}, %40, 1", "1", HEADROOM_INPUTS);
  HEADROOM_WGMMA(128, "{%64, %65, %66, %67}, %68, 1", "1", HEADROOM_INPUTS);
  HEADROOM_WGMMA(136, "{%68, %69, %70, %71}, %72, 1", "1", HEADROOM_INPUTS);
}

/// The same with `a` in shared memory.
template <typename T, int kColumns>
__device__ __forceinline__ void wgmma(float (*d)[4], uint64_t a, uint64_t b) {
  static_assert(kColumns == 256);
  HEADROOM_WGMMA(256, "%128, %129, 1", "0, 1", "l"(a), "l"(b));
}
// clang-format on

}  // namespace headroom
