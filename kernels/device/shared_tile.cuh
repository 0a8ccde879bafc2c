#pragma once

// Tiles of 16-bit values in shared memory: filled by cp.async (async_copy.cuh), read by ldmatrix.

#include <cstdint>

namespace headroom {

inline constexpr int kChunkBytes = 16;

__device__ __forceinline__ uint32_t shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

template <typename T>
__device__ __forceinline__ T& shared_at(uint32_t address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

/// Four 8x8 matrices, a register of each in every lane.
struct Fragment {
  uint32_t x[4];
};

/// Each lane gives the address of one matrix row.
template <bool kTranspose>
__device__ __forceinline__ Fragment load_matrices(uint32_t source) {
  Fragment f;
  if constexpr (kTranspose) {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.x[0]), "=r"(f.x[1]), "=r"(f.x[2]), "=r"(f.x[3])
                 : "r"(source));
  } else {
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(f.x[0]), "=r"(f.x[1]), "=r"(f.x[2]), "=r"(f.x[3])
                 : "r"(source));
  }
  return f;
}

/// The reverse, on sm_90 and later.
__device__ __forceinline__ void store_matrices(uint32_t target, const Fragment& f) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(target), "r"(f.x[0]),
               "r"(f.x[1]), "r"(f.x[2]), "r"(f.x[3])
               : "memory");
}

/// A row-major tile whose chunk c of row r is stored at chunk c ^ (r % 8). Eight rows' copies of one chunk,
/// which is what ldmatrix reads at once, then fall in different banks.
template <int kColumns>
struct SharedTile {
  static constexpr int kRowBytes = 2 * kColumns;
  static constexpr int kRowChunks = kRowBytes / kChunkBytes;
  static_assert(kRowChunks % 8 == 0);

  uint32_t base;  ///< 128-byte aligned.

  __device__ uint32_t address(int row, int chunk) const {
    return base + row * kRowBytes + (chunk ^ (row & 7)) * kChunkBytes;
  }

  /// The tile from `row` down. `row` is a multiple of 8.
  __device__ SharedTile from_row(int row) const { return {base + row * kRowBytes}; }

  /// The tile from `byte` of each row on. `byte` is a multiple of 128.
  __device__ SharedTile from_byte(int byte) const { return {base + byte}; }

  // Each reader takes the 16x16 block at (16 * i, 16 * j).

  /// As the A operand of one mma.
  __device__ Fragment read_a(int i, int j) const { return read<false>(lane() % 16, lane() / 16, i, j); }
  /// As the B operands of two mmas whose N runs down the rows, as in Q K^T.
  __device__ Fragment read_b_rows(int i, int j) const {
    return read<false>(lane() % 8 + lane() / 16 * 8, lane() / 8 % 2, i, j);
  }
  /// As the B operands of two mmas whose N runs along the columns, as in P V.
  __device__ Fragment read_b_columns(int i, int j) const {
    return read<true>(lane() % 16, lane() / 16, i, j);
  }

 private:
  __device__ static unsigned lane() { return threadIdx.x % 32; }

  template <bool kTranspose>
  __device__ Fragment read(int lane_row, int lane_chunk, int i, int j) const {
    // The swizzle is an XOR on three bits of the chunk,
    // so every block is one XOR and an immediate from the first.
    const uint32_t source = (address(lane_row, lane_chunk) ^ j % 4 * 2 * kChunkBytes) + i * 16 * kRowBytes +
                            j / 4 * 8 * kChunkBytes;
    return load_matrices<kTranspose>(source);
  }
};

}  // namespace headroom
