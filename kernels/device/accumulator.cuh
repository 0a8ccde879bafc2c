#pragma once

#include "kernels/device/element.cuh"
#include "kernels/device/shared_tile.cuh"
#include "kernels/device/warp.cuh"

namespace headroom {

/// One for each of a lane's two rows.
struct RowFactors {
  float x[2];
};

/// A warp's 16 x kColumns floats, as mma and wgmma lay them out. A lane holds two rows, lane / 4 and eight
/// below it (its two *halves*), and of every eight columns the two from 2 * (lane % 4).
template <int kColumns>
struct Accumulator {
  static constexpr int kBlocks = kColumns / 8;

  float x[kBlocks][4];

  __device__ static int row(int half) { return threadIdx.x % 32 / 4 + 8 * half; }
  __device__ static int first_column() { return threadIdx.x % 4 * 2; }

  /// Calls `visit(value, half, column)` on each of this lane's values. `column` counts from first_column(),
  /// so it is a constant.
  template <typename Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int block = 0; block < kBlocks; ++block) {
#pragma unroll
      for (int i = 0; i < 4; ++i) visit(x[block][i], i / 2, 8 * block + i % 2);
    }
  }

  __device__ __forceinline__ void clear() {
    for_each([](float& value, int, int) { value = 0.f; });
  }
  /// Adds to this lane's four values of a block.
  __device__ __forceinline__ void add(int block, const float4& more) {
    x[block][0] += more.x;
    x[block][1] += more.y;
    x[block][2] += more.z;
    x[block][3] += more.w;
  }
  __device__ __forceinline__ void scale_rows(const RowFactors& factors) {
    for_each([&](float& value, int half, int) { value *= factors.x[half]; });
  }

  /// This lane's two neighbouring values of a block, rounded.
  template <typename T>
  __device__ __forceinline__ uint32_t packed(int block, int half) const {
    return pack<T>(x[block][2 * half], x[block][2 * half + 1]);
  }
  /// The `j`th A operand that the columns make. In 16 bits the layouts agree, so P never leaves its
  /// registers. In FP8 a lane's four neighbours come from two blocks, so B's rows must be in that order too.
  template <typename T>
  __device__ __forceinline__ Fragment as_operand(int j) const {
    if constexpr (kIsFp8<T>) {
      const auto four = [&](int block, int i) {
        return pack_e4m3(x[block][i], x[block][i + 1], x[block + 1][i], x[block + 1][i + 1]);
      };
      return {four(4 * j, 0), four(4 * j, 2), four(4 * j + 2, 0), four(4 * j + 2, 2)};
    } else {
      return {packed<T>(2 * j, 0), packed<T>(2 * j, 1), packed<T>(2 * j + 1, 0), packed<T>(2 * j + 1, 1)};
    }
  }

  /// With a whole warp. The four lanes of a row transpose every four blocks, so that each stores 16 bytes.
  /// Only the first `columns` are stored, which is a multiple of 8.
  template <typename T>
  __device__ __forceinline__ void store_row(int half, void* row, bool exists, int columns = kColumns) const {
    const int blocks = exists ? columns / 8 - static_cast<int>(threadIdx.x % 4) : 0;
#pragma unroll
    for (int block = 0; block + 4 <= kBlocks; block += 4) {
      uint32_t words[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) words[i] = packed<T>(block + i, half);
#pragma unroll
      for (int bit = 1; bit <= 2; ++bit) {
        const bool upper = (threadIdx.x & bit) != 0;
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          if ((i & bit) != 0) continue;
          const uint32_t theirs = __shfl_xor_sync(kAllLanes, upper ? words[i] : words[i | bit], bit);
          words[i] = upper ? theirs : words[i];
          words[i | bit] = upper ? words[i | bit] : theirs;
        }
      }
      if (block < blocks)
        static_cast<uint4*>(row)[block + threadIdx.x % 4] = {words[0], words[1], words[2], words[3]};
    }
  }
};

}  // namespace headroom
