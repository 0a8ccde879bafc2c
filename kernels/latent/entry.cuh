#pragma once

// Bringing the entries of a latent cache (kv/latent_layout.hpp) into shared memory with cp.async. There an
// entry is nine *lines* of 64 16-bit channels: two for each group of latent channels, and then the rotary
// one.
//
// Eight lanes take an entry. An FP8 group lands
// in its own two lines, the codes in the first and the scales in the second, and is widened where it lies.

#include "kernels/decode/decode_params.hpp"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/fp8.cuh"
#include "kernels/device/warp.cuh"

namespace headroom::latent {

inline constexpr int kLineBytes = 128;
inline constexpr int kRotaryLine = 2 * kGroups;

__device__ __forceinline__ uint32_t entry_bytes(const DecodeParams& p, bool is_fp8) {
  return is_fp8 ? kFp8RotaryOffset + 2 * (p.key_size - kChannels) : 2 * p.key_size;
}

/// A lane's part in copying one entry. One that does not exist becomes zeros.
template <bool kFp8, int kLinePitch>
class EntryCopy {
 public:
  /// `target` is the place of the lane's chunk of the first line, and the next line's is `kLinePitch` on.
  __device__ __forceinline__ EntryCopy(const DecodeParams& p, CopyLane lane, uint32_t cache_row, bool exists,
                                       uint32_t target)
      : p_(p),
        lane_byte_(lane.chunk * kChunkBytes),
        cache_row_(cache_row),
        exists_(exists),
        target_(target) {}

  __device__ __forceinline__ void group(int group) const {
    const uint32_t byte = group * kGroupChannels * (kFp8 ? 1 : 2);
    const std::byte* first = source(byte);
    copy(2 * group, first, kFp8 || has(byte));
    kFp8 ? copy(2 * group + 1, source(kChannels), lane_byte_ == 0)
         : copy(2 * group + 1, first + kLineBytes, has(byte + kLineBytes));
  }
  __device__ __forceinline__ void rotary() const {
    constexpr uint32_t kByte = kFp8 ? kFp8RotaryOffset : kRotaryLine * kLineBytes;
    copy(kRotaryLine, source(kByte), has(kByte));
  }

 private:
  __device__ bool has(uint32_t byte) const { return byte + lane_byte_ < entry_bytes(p_, kFp8); }
  __device__ const std::byte* source(uint32_t byte) const {
    // Left to itself, the compiler adds the cache's address last, which costs two instructions an entry.
    const std::byte* address = static_cast<const std::byte*>(p_.kv.k) + (byte + lane_byte_);
    asm("mad.wide.u32 %0, %1, %2, %0;" : "+l"(address) : "r"(cache_row_), "r"(entry_bytes(p_, kFp8)));
    return address;
  }
  __device__ __forceinline__ void copy(int line, const std::byte* from, bool is_there) const {
    CachedCopy(target_).chunk(line * kLinePitch, from, exists_ && is_there);
  }

  const DecodeParams& p_;
  uint32_t lane_byte_;
  uint32_t cache_row_;
  bool exists_;
  uint32_t target_;
};

/// With a whole warp, once the copies have landed: turns one group of eight rows from FP8 into T.
/// `place(line, row, chunk)` says where the kernel keeps them.
template <typename T, typename Place>
__device__ __forceinline__ void widen(int group, int first_row, CopyLane lane, Place place) {
#pragma unroll
  for (int pass = 0; pass < 2; ++pass) {
    // The two rows of a half-warp are four apart, so the swizzle puts their reads in different banks.
    const int row = first_row + lane.row % 2 * 4 + lane.row / 2 + 2 * pass;
    const uint32_t scales =
        biased_scales<T>(shared_at<float>(place(2 * group + 1, row, 0) + group * sizeof(float)));
    uint2 codes[2];
#pragma unroll
    for (int line = 0; line < 2; ++line)
      codes[line] = shared_at<uint2>(place(2 * group, row, 4 * line + lane.chunk / 2) + lane.chunk % 2 * 8);
    __syncwarp();
#pragma unroll
    for (int line = 0; line < 2; ++line) {
      const auto [low, high] = codes[line];
      shared_at<uint4>(place(2 * group + line, row, lane.chunk)) = {
          widen_pair<T, 0>(low, scales), widen_pair<T, 1>(low, scales), widen_pair<T, 0>(high, scales),
          widen_pair<T, 1>(high, scales)};
    }
  }
}

}  // namespace headroom::latent
