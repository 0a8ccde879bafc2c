#pragma once

// A warp's attention with both products transposed: K Q^T and V^T P^T. The cache is then mma's A operand and
// the queries are its 8 columns, so 8 query rows take half as many instructions as 16.

#include "kernels/decode/warp_state.cuh"
#include "kernels/device/mma.cuh"

namespace headroom {

/// Transposes an 8 x 8 matrix of 16-bit values, of which each lane has two.
__device__ __forceinline__ uint32_t transposed(uint32_t matrix) {
  asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(matrix));
  return matrix;
}

/// Floats for `kLines` tokens or channels, by an *octet* of query rows. A lane has rows 2 * (lane % 4) and
/// the next, and of every eight lines the one at lane / 4.
template <int kLines>
struct OctetSums {
  static constexpr int kBlocks = kLines / 16;

  float x[kBlocks][4] = {};

  /// Calls `visit(value, line, row)` on each of this lane's values. Both count from the lane's first.
  template <typename Visit>
  __device__ __forceinline__ void for_each(Visit visit) {
#pragma unroll
    for (int i = 0; i < 4 * kBlocks; ++i) visit(x[i / 4][i % 4], i / 2 * 8, i % 2);
  }
  __device__ float at(int line, int row) const { return x[line / 16][line / 8 % 2 * 2 + row]; }
};

/// An octet's 16 channels of the queries, or its 16 weights, as mma's B operand.
struct OctetOperand {
  uint32_t x[2];
};

/// The state for `kOctets` octets of rows, in fp16. Its mask has no windows, chunks or beams.
template <DecodeConfig kConfig, int kOctets>
struct TransposedState : WarpState<kConfig> {
  OctetSums<kConfig.warp_channels()> sums[kOctets];
  RowStats stats[kOctets][2];  ///< A sum covers only this lane's tokens.

  __device__ OctetOperand query_of(int octet, int block) const {
    return {this->query[block].x[octet], this->query[block].x[octet + 2]};
  }

  /// Turns this warp's products of a tile into weights, of which a row's largest so far is 2^`gain`.
  template <int kBlocks>
  __device__ __forceinline__ void weigh_tile(const DecodeParams& p, const UnitKeys& unit,
                                             const TileKeys& keys, OctetSums<16 * kBlocks> (&scores)[kOctets],
                                             float gain, OctetOperand (&weights)[kOctets][kBlocks]) {
    const ScoreOptions options(p.scoring, p.score_scale);
    const bool sees_all = unit.sees_all(p, keys, 16 * kBlocks * kConfig.token_warps());
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
      auto& own = scores[octet];
      if (options.caps()) own.for_each([&](float& score, int, int) { score = options(score); });
      if (!sees_all) hide_unseen(octet, keys, own);
      raise_references(octet, own, options.scale(), gain);
      own.for_each([&](float& score, int, int row) {
        score = fast_exp2(fmaf(score, options.scale(), -stats[octet][row].max));
        stats[octet][row].sum += score;
      });
#pragma unroll
      for (int i = 0; i < 2 * kBlocks; ++i)
        weights[octet][i / 2].x[i % 2] = transposed(pack<fp16>(own.at(8 * i, 0), own.at(8 * i, 1)));
    }
  }

  /// Ends a piece by moving the sums and statistics to WarpState's `output` and `softmax`.
  __device__ __forceinline__ void transpose_back() {
    auto& output = this->output[0];
    output.clear();
#pragma unroll
    for (int octet = 0; octet < kOctets; ++octet) {
#pragma unroll
      for (int block = 0; block < output.kBlocks; ++block) {
        const uint32_t first = __float_as_uint(sums[octet].at(8 * block, 0));
        const uint32_t second = __float_as_uint(sums[octet].at(8 * block, 1));
        const uint32_t low = transposed(__byte_perm(first, second, kLowHalves));
        const uint32_t high = transposed(__byte_perm(first, second, kHighHalves));
        output.x[block][2 * octet] = __uint_as_float(__byte_perm(low, high, kLowHalves));
        output.x[block][2 * octet + 1] = __uint_as_float(__byte_perm(low, high, kHighHalves));
      }
#pragma unroll
      for (int row = 0; row < 2; ++row) {
        const float total = sum_over_warp(stats[octet][row].sum, kRowStride);
        const int holder = output.row(0) / 2;
        // OnlineSoftmax::finish adds up the four lanes of a row.
        const RowStats moved{__shfl_sync(kAllLanes, stats[octet][row].max, holder),
                             __shfl_sync(kAllLanes, total, holder) / 4};
        if (output.row(0) % 2 == row) this->softmax.rows[octet] = moved;
      }
    }
  }

 private:
  static constexpr uint32_t kLowHalves = 0x5410;
  static constexpr uint32_t kHighHalves = 0x7632;
  static constexpr int kRowStride = 4;  ///< Between the eight lanes that share a row.

  template <int kTokens>
  __device__ __forceinline__ void hide_unseen(int octet, const TileKeys& keys,
                                              OctetSums<kTokens>& scores) const {
    const int first_key = keys.first + this->token_warp() * kTokens + lane_in_warp() / 4;
    const int seen_end = min(this->visible[octet].end, keys.end);
    const int holder = lane_in_warp() % 4 * 8;
    const int ends[2] = {__shfl_sync(kAllLanes, seen_end, holder),
                         __shfl_sync(kAllLanes, seen_end, holder + 4)};
    scores.for_each([&](float& score, int token, int row) {
      if (first_key + token >= ends[row]) score = -INFINITY;
    });
  }

  /// A new maximum soon becomes rare, and a tile without one needs only a vote.
  template <int kTokens>
  __device__ __forceinline__ void raise_references(int octet, OctetSums<kTokens>& scores, float scale,
                                                   float gain) {
    float maxima[2] = {scores.at(0, 0), scores.at(0, 1)};
    scores.for_each([&](float& score, int token, int row) {
      if (token > 0) maxima[row] = fmaxf(maxima[row], score);
    });
    for (float& max : maxima) max = fmaf(max, scale, -gain);
    if (!__any_sync(kAllLanes, maxima[0] > stats[octet][0].max || maxima[1] > stats[octet][1].max)) return;
    float factors[2];
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      const float max = reduce_warp(
          maxima[row], [](float a, float b) { return fmaxf(a, b); }, kRowStride);
      factors[row] = stats[octet][row].merge({max, 0.f}).mine;
    }
    sums[octet].for_each([&](float& sum, int, int row) { sum *= factors[row]; });
  }
};

/// d += a b.
__device__ __forceinline__ void mma(float (&d)[4], const Fragment& a, const OctetOperand& b) {
  mma<fp16>(d, a, b.x[0], b.x[1]);
}

}  // namespace headroom
