#pragma once

// Copying from global to shared memory with cp.async.

#include <cstddef>

#include "kernels/device/shared_tile.cuh"

namespace headroom {

// A Copy's targets are constant offsets from one address. `chunk` copies one, or writes zeros without reading
// if `valid` is false.

/// Of data that other blocks will read too.
class CachedCopy {
 public:
  __device__ explicit CachedCopy(uint32_t target) : target_(target) {}

  __device__ __forceinline__ void chunk(int offset, const void* source, bool valid = true) const {
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(target_ + offset),
                 "l"(source), "r"(valid ? kChunkBytes : 0)
                 : "memory");
  }

 private:
  uint32_t target_;
};

/// Of data that is read once, and so makes way in the L2 for everything else.
class StreamingCopy {
 public:
  /// The mask changes no address. It keeps ptxas 13.0 from holding part of one in a uniform register, where
  /// with a cache hint it emits an illegal instruction for sm_90.
  __device__ explicit StreamingCopy(uint32_t target) : target_(target & 0x7fff'ffff) {
    asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(policy_));
  }

  __device__ __forceinline__ void chunk(int offset, const void* source, bool valid = true) const {
    asm volatile(
        "cp.async.cg.shared.global.L2::cache_hint.L2::128B [%0], [%1], 16, %2, %3;" ::"r"(target_ + offset),
        "l"(source), "r"(valid ? kChunkBytes : 0), "l"(policy_)
        : "memory");
  }

 private:
  uint32_t target_;
  uint64_t policy_;
};

/// A lane's place in a warp's copy of four lines of 128 bytes. Its targets in the tile are then one XOR and
/// an immediate apart.
struct CopyLane {
  int row = threadIdx.x % 32 / 8;
  int chunk = threadIdx.x % 8;
};

/// Where a lane's chunk of a line comes from. One that is past the end of a narrow row does not exist.
struct ChunkSource {
  const std::byte* address;
  bool exists;

  // NOLINTNEXTLINE(google-explicit-constructor): an address alone is a chunk that exists
  __device__ ChunkSource(const std::byte* from, bool is_there = true) : address(from), exists(is_there) {}
};

/// A warp fills the first `kBytes` of `kRows` rows of a tile, from `first_row`. `next_rows(row)` is called
/// for every fourth row in turn, and gives a function from a line's first byte to this lane's ChunkSource.
/// Rows from `present` on become zeros: whatever their place in memory holds, even a weight of 0 would let a
/// NaN through.
template <typename Copy, int kRows, int kBytes, int kColumns, typename NextRows>
__device__ __forceinline__ void copy_rows(SharedTile<kColumns> target, int present, NextRows next_rows,
                                          int first_row = 0) {
  const CopyLane lane;
  // The swizzle repeats every eight rows, so only a copy of four can start between them.
  const uint32_t first = kRows < 8 ? target.address(first_row + lane.row, lane.chunk)
                                   : target.from_row(first_row).address(lane.row, lane.chunk);
#pragma unroll
  for (int row = 0; row < kRows; row += 4) {
    const auto source = next_rows(row);
    const Copy copy(first ^ row % 8 * kChunkBytes);
#pragma unroll
    for (int line = 0; line < kBytes; line += 128) {
      const ChunkSource chunk = source(line);
      copy.chunk(row * target.kRowBytes + line, chunk.address, chunk.exists && lane.row + row < present);
    }
  }
}

/// The same from a tensor whose rows have `row_bytes`: row `first_row`, and every `stride`th after it.
template <typename Copy, int kRows, int kRowBytes, int kBytes = kRowBytes, int kColumns>
__device__ __forceinline__ void copy_spaced_rows(SharedTile<kColumns> target, int present, const void* tensor,
                                                 int64_t first_row, int stride, int row_bytes = kRowBytes) {
  const CopyLane lane;
  const int byte = lane.chunk * kChunkBytes;
  const auto* source =
      static_cast<const std::byte*>(tensor) + (first_row + lane.row * stride) * row_bytes + byte;
  copy_rows<Copy, kRows, kBytes>(target, present, [&](int row) {
    if (row > 0) source += int64_t{stride} * 4 * row_bytes;
    return [=](int line) { return ChunkSource(source + line, byte + line < row_bytes); };
  });
}

__device__ __forceinline__ void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Returns once at most `kPending` of this thread's committed groups are in flight.
template <int kPending>
__device__ __forceinline__ void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}

/// Asks for the line at `address` to be brought into the L2. A bad address is ignored.
__device__ __forceinline__ void prefetch_line(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

}  // namespace headroom
