#pragma once

// Attention's two products on wgmma, sm_90a. Four warps issue each together,
// and each holds 16 of its 64 rows.

#include "kernels/device/wgmma_forms.cuh"

namespace headroom {

inline constexpr int kWarpgroupThreads = 128;

/// A tile as TMA leaves it and wgmma reads it: for every 64 columns, a swizzled panel of `kRows` lines of 128
/// bytes. Shape and descriptors come from one type, so they cannot disagree. In FP8, a column is two
/// elements.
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
  /// The next panel may be any that lies further on.
  __device__ Descriptor descriptor(uint32_t bytes_to_next_panel = kPanelBytes) const {
    // In a cluster an address also holds its block's rank, above these 18 bits.
    return {(address(0, 0) & 0x3FFFF) / 16 | bytes_to_next_panel / 16 << 16};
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

/// Starts output += P V, as one batch. `values` describes V, or in FP8 its transpose.
template <typename T, int kColumns, int kSteps, typename Descriptor>
requires requires(Descriptor values) { values.at(0, 0); }
__device__ __forceinline__ void start_accumulating(Accumulator<kColumns>& output,
                                                   const Fragment (&weights)[kSteps], Descriptor values) {
  constexpr int kFirst = kColumns < 256 ? 0 : 128;  // Wider outputs take two instructions.
  pin(output);
  begin_products();
#pragma unroll
  for (int i = 0; i < kSteps; ++i) {
    const auto from = [&](int column) {
      return kIsFp8<T> ? values.at(column, 16 * i) : values.at(16 * i, column);
    };
    if constexpr (kFirst > 0) wgmma<T, kFirst>(output.x, weights[i], from(0));
    wgmma<T, kColumns - kFirst>(output.x + kFirst / 8, weights[i], from(kFirst));
  }
  commit_products();
}

/// The same for a whole tile of V. Released programs may use it.
template <typename T, int kTokens, int kHeadSize>
__device__ __forceinline__ void start_accumulating(Accumulator<kHeadSize>& output,
                                                   const Fragment (&weights)[kTokens / 16],
                                                   const PanelTile<kTokens, kHeadSize>& values) {
  start_accumulating<T>(output, weights, values.descriptor());
}

}  // namespace headroom
