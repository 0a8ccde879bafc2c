#pragma once

// Attention's two products on wgmma, sm_90a. Four warps issue each together,
// and each holds 16 of its 64 rows.

#include "kernels/device/accumulator.cuh"

namespace headroom {

inline constexpr int kWarpgroupThreads = 128;

/// A tile as TMA leaves it and wgmma reads it: for every 64 columns, a swizzled panel of `kRows` lines of 128
/// bytes. Shape and descriptors come from one type, so they cannot disagree.
template <int kRows, int kColumns>
struct alignas(1024) PanelTile {
  static constexpr int kPanels = kColumns / 64;
  static constexpr int kLineBytes = 128;
  static constexpr int kPanelBytes = kRows * kLineBytes;

  std::byte bytes[kPanels * kPanelBytes];

  __device__ uint32_t address(int row, int panel) const {
    return shared_address(bytes) + panel * kPanelBytes + row * kLineBytes;
  }
  __device__ SharedTile<64> panel(int number) const { return {address(0, number)}; }

  /// A matrix descriptor for the tile's top left corner.
  struct Descriptor {
    uint32_t low;

    /// Moved to a row (a multiple of 8) and a column (of 16).
    __device__ uint64_t at(int row, int column) const {
      constexpr uint64_t kSwizzle128 = uint64_t{1} << 62;
      constexpr uint64_t kEightRows = uint64_t{8 * kLineBytes / 16} << 32;
      return kSwizzle128 | kEightRows |
             low + (column / 64 * kPanelBytes + row * kLineBytes + column % 64 * 2) / 16;
    }
  };
  __device__ Descriptor descriptor() const {
    // In a cluster an address also holds its block's rank, above these 18 bits.
    return {(address(0, 0) & 0x3FFFF) / 16 | kPanelBytes / 16 << 16};
  }
};

/// Before wgmma or a bulk copy reads shared memory that this thread has written.
__device__ __forceinline__ void publish_shared_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// Before a batch of wgmmas whose registers this thread has written.
__device__ __forceinline__ void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
__device__ __forceinline__ void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

/// Keeps the compiler from moving a use of these registers across this point.
template <int kColumns>
__device__ __forceinline__ void pin(Accumulator<kColumns>& d) {
  d.for_each([](float& value, int, int) { asm volatile("" : "+f"(value)::"memory"); });
}

/// Returns once at most `kPending` committed batches are in flight.
template <int kPending>
__device__ __forceinline__ void wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kPending) : "memory");
}

/// The same, where `d` belongs to one that has then finished.
template <int kPending, int kColumns>
__device__ __forceinline__ void wait_for_products(Accumulator<kColumns>& d) {
  wait_for_products<kPending>();
  pin(d);
}

// The instruction names every register of its accumulator, so each width is spelled out.
// clang-format off
#define HEADROOM_BLOCK(i) "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])
#define HEADROOM_BLOCKS(i) HEADROOM_BLOCK(i), HEADROOM_BLOCK(i + 1), HEADROOM_BLOCK(i + 2), HEADROOM_BLOCK(i + 3)
#define HEADROOM_D64 HEADROOM_BLOCKS(0), HEADROOM_BLOCKS(4)
#define HEADROOM_D80 HEADROOM_D64, HEADROOM_BLOCK(8), HEADROOM_BLOCK(9)
#define HEADROOM_D128 HEADROOM_D64, HEADROOM_BLOCKS(8), HEADROOM_BLOCKS(12)
#define HEADROOM_D256 HEADROOM_D128, HEADROOM_BLOCKS(16), HEADROOM_BLOCKS(20), HEADROOM_BLOCKS(24), HEADROOM_BLOCKS(28)
#define HEADROOM_R64 "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, " \
                     "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31"
#define HEADROOM_R80 HEADROOM_R64 ", %32, %33, %34, %35, %36, %37, %38, %39"
#define HEADROOM_R128 HEADROOM_R80 ", %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, " \
                      "%52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define HEADROOM_R256 HEADROOM_R128 \
    ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79" \
    ", %80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95" \
    ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111" \
    ", %112, %113, %114, %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127"
#define HEADROOM_WGMMA_OF(type, n, operands, ...)                                                            \
  asm volatile("wgmma.mma_async.sync.aligned.m64n" #n "k16.f32." type "." type " {" HEADROOM_R##n "}, " operands \
               : HEADROOM_D##n : __VA_ARGS__)
#define HEADROOM_WGMMA(n, ...)                                                \
  if constexpr (kColumns == n && kIsBf16<T>) HEADROOM_WGMMA_OF("bf16", n, __VA_ARGS__); \
  if constexpr (kColumns == n && !kIsBf16<T>) HEADROOM_WGMMA_OF("f16", n, __VA_ARGS__)

/// d (64 x kColumns) = a (64 x 16) b^T, plus d with `kAdd`. Both operands are in shared memory.
template <typename T, int kColumns, bool kAdd>
__device__ __forceinline__ void wgmma(float (*d)[4], uint64_t a, uint64_t b) {
  static_assert(kColumns == 64 || kColumns == 80 || kColumns == 128);
  HEADROOM_WGMMA(64, "%32, %33, %34, 1, 1, 0, 0;", "l"(a), "l"(b), "n"(int{kAdd}));
  HEADROOM_WGMMA(80, "%40, %41, %42, 1, 1, 0, 0;", "l"(a), "l"(b), "n"(int{kAdd}));
  HEADROOM_WGMMA(128, "%64, %65, %66, 1, 1, 0, 0;", "l"(a), "l"(b), "n"(int{kAdd}));
}

#define HEADROOM_INPUTS "r"(a.x[0]), "r"(a.x[1]), "r"(a.x[2]), "r"(a.x[3]), "l"(b)
/// The same with `a` in registers.
template <typename T, int kColumns, bool kAdd>
__device__ __forceinline__ void wgmma(float (*d)[4], const Fragment& a, uint64_t b) {
  static_assert(kColumns == 64);
  HEADROOM_WGMMA(64, "{%32, %33, %34, %35}, %36, %37, 1, 1, 0;", HEADROOM_INPUTS, "n"(int{kAdd}));
}

/// d += a b, with `a` in registers.
template <typename T, int kColumns>
__device__ __forceinline__ void wgmma(float (*d)[4], const Fragment& a, uint64_t b) {
  static_assert(kColumns == 64 || kColumns == 128);
  HEADROOM_WGMMA(64, "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;", HEADROOM_INPUTS);
  HEADROOM_WGMMA(128, "{%64, %65, %66, %67}, %68, 1, 1, 1, 1;", HEADROOM_INPUTS);
}

/// The same with `a` in shared memory.
template <typename T, int kColumns>
__device__ __forceinline__ void wgmma(float (*d)[4], uint64_t a, uint64_t b) {
  static_assert(kColumns == 256);
  HEADROOM_WGMMA(256, "%128, %129, 1, 1, 1, 0, 1;", "l"(a), "l"(b));
}
// clang-format on

/// Starts scores = Q K^T, as one batch.
template <typename T, int kTokens, int kHeadSize>
__device__ __forceinline__ void start_scores(Accumulator<kTokens>& scores,
                                             const PanelTile<64, kHeadSize>& queries,
                                             const PanelTile<kTokens, kHeadSize>& keys) {
  const auto q = queries.descriptor();
  const auto k = keys.descriptor();
  begin_products();
  wgmma<T, kTokens, false>(scores.x, q.at(0, 0), k.at(0, 0));
#pragma unroll
  for (int j = 16; j < kHeadSize; j += 16) wgmma<T, kTokens, true>(scores.x, q.at(0, j), k.at(0, j));
  commit_products();
}

/// Starts output += P V, as one batch.
template <typename T, int kTokens, int kHeadSize>
__device__ __forceinline__ void start_accumulating(Accumulator<kHeadSize>& output,
                                                   const Fragment (&weights)[kTokens / 16],
                                                   const PanelTile<kTokens, kHeadSize>& values) {
  constexpr int kWidth = kHeadSize < 128 ? kHeadSize : 128;
  const auto v = values.descriptor();
  pin(output);
  begin_products();
#pragma unroll
  for (int i = 0; i < kTokens / 16; ++i) {
#pragma unroll
    for (int j = 0; j < kHeadSize; j += kWidth)
      wgmma<T, kWidth>(output.x + j / 8, weights[i], v.at(16 * i, j));
  }
  commit_products();
}

}  // namespace headroom
