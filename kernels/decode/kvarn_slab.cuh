#pragma once

// Multiplying by one slab of a KVarN record (kv/kvarn_layout.hpp) without ever forming its values.
//
// One logic operation turns a pair of codes into fp16 numbers, each a power of two plus its code, and those
// go to the tensor cores as they are. Let x be a query or the weights, m the middle code, and y the product
// of x and s rounded to fp16. Then
//
//     Σ x (code * s + z) o  =  (Σ y (bias + code) - Σ y (bias + m) + Σ x z + m Σ x s) o.
//
// The last three sums are the same in every column, and take two more products for each 16 rows. Without m,
// the rounding of y would shift all the columns alike, which the rotation back gathers into one channel.

#include "kernels/decode/transposed_state.cuh"

namespace headroom::kvarn {

/// Calls `body.template operator()<bits>()`.
template <typename Body>
__device__ __forceinline__ void with_bits(int bits, Body body) {
  switch (bits) {
    case 2: return body.template operator()<2>();
    case 3: return body.template operator()<3>();
    case 4: return body.template operator()<4>();
    case 5: return body.template operator()<5>();
    case 6: return body.template operator()<6>();
    default: return body.template operator()<8>();
  }
}

/// A slab of K or of V in shared memory, and its record's scales. Its products are transposed.
template <int kBits, bool kIsValue>
class Slab {
 public:
  static constexpr int kRowBlocks = (kIsValue ? kSlabTokens : kSide) / 16;
  static constexpr int kColumnBlocks = (kIsValue ? kSide : kSlabTokens) / 16;

  /// A staged record is `slabs` of its slabs, and then its scales.
  __device__ __forceinline__ Slab(uint32_t record, int slabs, int slab, int first_token) {
    const uint32_t scales = record + slabs * slab_bytes(kBits);
    // Without `afresh`, each bit width and each block would keep an offset in a register of its own.
    const uint32_t lane = afresh(lane_in_warp());
    const uint32_t matrix = lane / 8;
    codes_ = record + slab * slab_bytes(kBits) + lane * kChunkBytes;
    s_ = afresh(scales + (kIsValue ? 2 * first_token : 0) + matrix % 2 * kVectorBytes +
                matrix / 2 * kChunkBytes);
    o_ = afresh(scales + 2 * kVectorBytes + (kIsValue ? 0 : 2 * first_token) +
                matrix % kColumnBlocks * kBlockBytes + lane % 2 * kChunkBytes);
  }

  /// scores += K Q^T. `query(octet, j)` is channels 16 j onward.
  template <int kOctets, typename Query>
  __device__ __forceinline__ void score(OctetSums<kSlabTokens> (&scores)[kOctets], Query query) {
    OctetSums<kSlabTokens> products[kOctets];
    Offsets offsets[kOctets];
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
      // Two octets leave no registers for all the scales, which ptxas would otherwise load first.
      if (kOctets > 1 && row % 2 == 0) __syncwarp();
      const Fragment scales = row_scales(row);
      const Fragment keys[] = {read_block(row, 0), read_block(row, 1)};
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) {
        const OctetOperand y = offsets[octet].scale(query(octet, row), scales);
#pragma unroll
        for (int column = 0; column < kColumnBlocks; ++column)
          mma(products[octet].x[column], keys[column], y);
      }
    }
    const Fragment o = column_scales(0);
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      scores[octet].for_each([&](float& sum, int token, int row) {
        sum += (products[octet].at(token, row) + offsets[octet].of(row)) *
               half_of(o.x[token / 16], token / 8 % 2);
      });
    }
  }

  /// sums += V^T P^T.
  template <int kOctets>
  __device__ __forceinline__ void accumulate(OctetSums<kSide> (&sums)[kOctets],
                                             OctetOperand (&weights)[kOctets][kRowBlocks]) {
    Offsets offsets[kOctets];
#pragma unroll
    for (int row = 0; row < kRowBlocks; ++row) {
      const Fragment scales = row_scales(row);
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet)
        weights[octet][row] = offsets[octet].scale(weights[octet][row], scales);
    }
    const Fragment o[2] = {column_scales(0), column_scales(4)};
#pragma unroll
    for (int column = 0; column < kColumnBlocks; ++column) {
      const Fragment values[] = {read_block(0, column), read_block(1, column)};
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) {
        const Offsets& first = offsets[octet];
        float product[4] = {first.of(0), first.of(1), first.of(0), first.of(1)};
#pragma unroll
        for (int row = 0; row < kRowBlocks; ++row) mma(product, values[row], weights[octet][row]);
#pragma unroll
        for (int i = 0; i < 4; ++i)
          sums[octet].x[column][i] += product[i] * half_of(o[column / 4].x[column % 4], i / 2);
      }
    }
  }

 private:
  static constexpr int kLow = low_plane_bits(kBits);
  static constexpr int kVectorBytes = kScaleBytes / 3;
  static constexpr int kBlockBytes = 2 * kChunkBytes;  ///< Of one block's scales.
  static constexpr uint32_t kMiddle = 1U << (kBits - 1);
  static constexpr uint32_t kBothHalves = 0x1'0001;

  __device__ static __half2 as_pair(uint32_t bits) { return reinterpret_cast<const __half2&>(bits); }
  __device__ static float half_of(uint32_t pair, int half) {
    return half == 0 ? __low2float(as_pair(pair)) : __high2float(as_pair(pair));
  }

  /// The sums that are the same in every column, for an octet of query rows.
  class Offsets {
   public:
    /// Takes in one block of x, and gives its y.
    __device__ __forceinline__ OctetOperand scale(const OctetOperand& x, const Fragment& scales) {
      const auto minus_middle = [](int half) {
        return bias(half) | (0x8000 | kMiddle << first_bit(half)) * kBothHalves;
      };
      OctetOperand y;
#pragma unroll
      for (int half = 0; half < 2; ++half)
        reinterpret_cast<__half2&>(y.x[half]) = __hmul2(as_pair(x.x[half]), as_pair(scales.x[2 * half]));
      mma(sums_, scales, x);
      mma(sums_, {0, minus_middle(0), 0, minus_middle(1)}, y);
      return y;
    }
    /// For one of the lane's two query rows.
    __device__ float of(int row) const { return fmaf(kMiddle, sums_[row], sums_[2 + row]); }

   private:
    float sums_[4] = {};  ///< Σ x s for each row, and then Σ x z - Σ y (bias + m).
  };

  /// An A operand whose first eight lines are all a block's s, and whose others are its z.
  __device__ Fragment row_scales(int block) const { return load_matrices<false>(s_ + block * kBlockBytes); }
  /// For each of four blocks, the o of this lane's two columns.
  __device__ Fragment column_scales(int first) const { return load_matrices<true>(o_ + first * kBlockBytes); }

  // Under an exponent of 10 - n, bit n of the mantissa counts ones. Where two fields share a byte, the one
  // for the second eight rows of a block therefore needs no shift of its own. The tensor cores cut their sums
  // short at a fixed distance below the bias, which moves all columns alike, so codes sit as high as they
  // cheaply can. For 4 bits that costs a shift, which only V needs.
  static constexpr int kLowestBit = kBits == 8 ? 0 : kBits != 4 ? 4 : kIsValue ? 2 : 0;
  __device__ static constexpr int first_bit(int half) {
    return kLowestBit + (kBits == kLow ? half * kLow % 8 : 0);
  }
  __device__ static constexpr uint32_t bias(int half) {
    return (15 + 10 - first_bit(half)) * kBothHalves << 10;
  }

  /// The transpose of a block of biased codes, as an A operand. A vector of codes is loaded with the first
  /// block that it holds, so that block must be read first.
  __device__ __forceinline__ Fragment read_block(int row, int column) {
    const int first = 4 * (row * kColumnBlocks + column);
    Fragment block;
#pragma unroll
    for (int i = 0; i < 4; ++i) block.x[i % 2 * 2 + i / 2] = biased(first + i);
    return block;
  }

  __device__ __forceinline__ uint32_t biased(int pair) {
    const uint32_t low = plane<0, kLow>(pair, first_bit(pair % 2), bias(pair % 2));
    if constexpr (kBits > kLow) return plane<kLow, kBits - kLow>(pair, kLowestBit + kLow, low);
    return low;
  }

  /// `others`, and from bit `to` of each half a pair's fields of the plane that starts at bit `kFirst`.
  template <int kFirst, int kWidth>
  __device__ __forceinline__ uint32_t plane(int pair, int to, uint32_t others) {
    const Field field = field_of(kWidth, 0, pair);
    const int vector = kFirst + field.word / (4 * kWarpThreads);
    uint32_t(&words)[4] = vectors_[vector];
    if (field.word % 4 == 0 && field.shift == 0) {
      // The compiler would read each word by itself, with bank conflicts.
      asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];"
                   : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                   : "r"(codes_ + vector * kWarpThreads * kChunkBytes));
    }
    uint32_t word = words[field.word % 4];
    word = field.shift >= to ? word >> (field.shift - to) : word << (to - field.shift);
    // Left to itself, the compiler spends an instruction on each constant.
    asm("lop3.b32 %0, %0, %1, %2, 0xEA;"
        : "+r"(word)
        : "r"(((1U << kWidth) - 1) * kBothHalves << to), "r"(others));
    return word;
  }

  // The addresses that this lane gives for the first codes and scales.
  uint32_t codes_;
  uint32_t s_;
  uint32_t o_;
  uint32_t vectors_[kBits][4];
};

}  // namespace headroom::kvarn
