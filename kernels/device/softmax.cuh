#pragma once

// Softmax over keys that arrive in parts. Scores are scaled by log2(e) / sqrt(head size), so that every
// exponential is one ex2 instruction.

#include <cmath>

#include "kernels/device/accumulator.cuh"

namespace headroom {

/// The maximum of a row that has seen no key. It is finite, so differences of maxima are never NaN and an
/// empty part needs no special case.
inline constexpr float kNoMax = -1e30f;

inline constexpr float kLog2E = 1.442695041f;

__device__ __forceinline__ float fast_exp2(float x) {
  float y;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
}

/// 1 / sum, or 0 for a row that saw no key.
__device__ __forceinline__ float normaliser(float sum) { return sum == 0.f ? 0.f : __fdividef(1.f, sum); }

/// What normalises a row: sum = Σ 2^(score - max) over the keys so far.
struct alignas(8) RowStats {
  float max = kNoMax;
  float sum = 0.f;

  struct Weights {
    float mine;
    float theirs;
  };

  /// The merge of two attention states, which every reduction uses. The merged unnormalised output is
  /// mine * (this output) + theirs * (the other's).
  __device__ __forceinline__ Weights merge(const RowStats& other) {
    const float merged_max = fmaxf(max, other.max);
    const Weights weights{fast_exp2(max - merged_max), fast_exp2(other.max - merged_max)};
    max = merged_max;
    sum = sum * weights.mine + other.sum * weights.theirs;
    return weights;
  }

  /// Ends a row that has all its keys. Its head's sink, which is a score that has no value, joins the
  /// denominator here and so only once. Returns what the unnormalised output is to be multiplied by.
  __device__ __forceinline__ float close(float sink) {
    const float weight = merge({sink, 1.f}).mine;
    return weight * normaliser(sum);
  }
  /// After `close`: the natural logarithm of the denominator.
  __device__ float log_sum() const { return max > kNoMax ? (max + __log2f(sum)) * (1 / kLog2E) : -INFINITY; }
};

/// For OnlineSoftmax::update. Weights of up to 2^8 lose nothing in either data type.
inline constexpr int kRescaleSlack = 8;

/// The largest scaled score of each of a lane's two rows.
struct RowMaxima {
  float x[2];
};

/// Over this lane's own columns.
template <int kTokens>
__device__ __forceinline__ RowMaxima lane_maxima(Accumulator<kTokens>& scores, float scale) {
  RowMaxima maxima;
#pragma unroll
  for (int half = 0; half < 2; ++half) {
    // Two chains hide each other's latency.
    float max[2] = {scores.x[0][2 * half], scores.x[0][2 * half + 1]};
#pragma unroll
    for (int i = 2; i < 2 * scores.kBlocks; ++i)
      max[i % 2] = fmaxf(max[i % 2], scores.x[i / 2][2 * half + i % 2]);
    maxima.x[half] = fmaxf(max[0], max[1]) * scale;
  }
  return maxima;
}

/// The same in half the instructions on Hopper, which finds the largest of three integers in one. Floats
/// compare as their bits do unless all are negative. With a whole warp.
template <int kTokens>
__device__ __forceinline__ RowMaxima lane_maxima_by_bits(Accumulator<kTokens>& scores, float scale) {
  int bits[2][2] = {{-1, -1}, {-1, -1}};
#pragma unroll
  for (int block = 0; block < scores.kBlocks; ++block) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      int& largest = bits[half][block % 2];
      largest = __vimax3_s32(largest, __float_as_int(scores.x[block][2 * half]),
                             __float_as_int(scores.x[block][2 * half + 1]));
    }
  }
  const int upper = max(bits[0][0], bits[0][1]);
  const int lower = max(bits[1][0], bits[1][1]);
  if (__any_sync(kAllLanes, (upper | lower) < 0)) return lane_maxima(scores, scale);
  return {__int_as_float(upper) * scale, __int_as_float(lower) * scale};
}

/// Over the four lanes that share a row.
__device__ __forceinline__ RowMaxima row_maxima(RowMaxima maxima) {
#pragma unroll
  for (float& max : maxima.x) {
    max = fmaxf(max, __shfl_xor_sync(kAllLanes, max, 1));
    max = fmaxf(max, __shfl_xor_sync(kAllLanes, max, 2));
  }
  return maxima;
}

template <int kTokens>
__device__ __forceinline__ RowMaxima row_maxima(Accumulator<kTokens>& scores, float scale) {
  return row_maxima(lane_maxima(scores, scale));
}

/// The running softmax of a lane's two rows. Until `finish`, a sum covers only this lane's columns.
struct OnlineSoftmax {
  RowStats rows[2];

  /// Turns raw scores into weights in place, and gives the factors for the output so far.
  ///
  /// Any reference serves in place of the maximum. With `kSlack` it moves only once a score passes it by that
  /// much, so weights reach 2^kSlack and the factors are nearly always 1.
  template <int kSlack = 0, int kTokens>
  __device__ __forceinline__ RowFactors update(Accumulator<kTokens>& scores, const RowMaxima& maxima,
                                               float scale) {
    const RowFactors rescale = raise<kSlack>(maxima);
    weigh(scores, scale);
    return rescale;
  }

  /// The first half of that: it moves the references.
  template <int kSlack>
  __device__ __forceinline__ RowFactors raise(const RowMaxima& maxima) {
    RowFactors rescale;
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const float max = maxima.x[half] > rows[half].max + kSlack ? maxima.x[half] : rows[half].max;
      rescale.x[half] = fast_exp2(rows[half].max - max);
      rows[half] = {max, rows[half].sum * rescale.x[half]};
    }
    return rescale;
  }

  /// The same for the rows' first scores, when there is no output so far.
  template <int kTokens>
  __device__ __forceinline__ void start(Accumulator<kTokens>& scores, const RowMaxima& maxima, float scale) {
    start(maxima);
    weigh(scores, scale);
  }
  __device__ __forceinline__ void start(const RowMaxima& maxima) {
#pragma unroll
    for (int half = 0; half < 2; ++half) rows[half] = {fmaxf(maxima.x[half], kNoMax), 0.f};
  }

  __device__ __forceinline__ void finish() {
#pragma unroll
    for (RowStats& row : rows) {
      row.sum += __shfl_xor_sync(kAllLanes, row.sum, 1);
      row.sum += __shfl_xor_sync(kAllLanes, row.sum, 2);
    }
  }
  /// After `finish`.
  __device__ RowFactors normalisers() const { return {normaliser(rows[0].sum), normaliser(rows[1].sum)}; }

  /// Turns raw scores into weights by the references that the rows have. With `kSums` it adds them up too.
  template <bool kSums = true, int kTokens>
  __device__ __forceinline__ void weigh(Accumulator<kTokens>& scores, float scale) {
    scores.for_each([&](float& value, int half, int) {
      value = fast_exp2(fmaf(value, scale, -rows[half].max));
      if constexpr (kSums) rows[half].sum += value;
    });
  }
};

/// Applies the factors of `update`, unless they are all 1: a new maximum soon becomes rare.
template <int kHeadSize>
__device__ __forceinline__ void rescale_output(Accumulator<kHeadSize>& output, const RowFactors& rescale) {
  if (__any_sync(kAllLanes, rescale.x[0] != 1.f || rescale.x[1] != 1.f)) output.scale_rows(rescale);
}

/// The keys that a row sees: from `begin` up to `end`.
struct KeyRange {
  int begin;
  int end;
};

/// For a query at `position` in a sequence of `length`, without chunks. Released programs may use it.
__device__ __forceinline__ KeyRange visible_keys(int position, int length, bool causal, int window) {
  return {window > 0 ? max(position + 1 - window, 0) : 0, causal ? min(position + 1, length) : length};
}

/// Hides the scores outside each row's range. The accumulator's column 0 is key `first_key`.
template <int kTokens>
__device__ __forceinline__ void mask(Accumulator<kTokens>& scores, int first_key,
                                     const KeyRange (&visible)[2]) {
  const int origin = first_key + scores.first_column();
  const int begin[2] = {visible[0].begin - origin, visible[1].begin - origin};
  const int end[2] = {visible[0].end - origin, visible[1].end - origin};
  scores.for_each([&](float& value, int half, int column) {
    if (column < begin[half] || column >= end[half]) value = -INFINITY;
  });
}

/// The same by a bit for each value, since one instruction turns seven of those into predicates. It takes
/// fewer instructions and more registers.
template <int kTokens>
__device__ __forceinline__ void mask_by_bits(Accumulator<kTokens>& scores, const KeyRange (&visible)[2]) {
  static_assert(kTokens <= 128);
  const auto values_before = [&](int key) {
    const int columns = min(max(key - scores.first_column(), 0), kTokens);
    return __funnelshift_lc(~0U, 0, columns / 8 * 2 + min(columns % 8, 2));
  };
  const uint32_t seen[2] = {values_before(visible[0].end) & ~values_before(visible[0].begin),
                            values_before(visible[1].end) & ~values_before(visible[1].begin)};
  scores.for_each([&](float& value, int half, int column) {
    if ((seen[half] & 1U << (column / 8 * 2 + column % 2)) == 0) value = -INFINITY;
  });
}

/// Which of a lane's values of up to 64 columns are seen. They are packed so that a byte gives eight
/// predicates.
struct SeenValues {
  uint32_t bits = ~0U;

  SeenValues() = default;
  /// From a bit for each column, for each of the lane's two rows.
  __device__ __forceinline__ SeenValues(uint64_t upper_row, uint64_t lower_row) {
    const auto own = [](uint64_t columns) {
      const auto pairs = [](uint32_t word) { return word >> Accumulator<8>::first_column() & 0x0303'0303; };
      return pairs(columns) | pairs(columns >> 32) << 2;
    };
    bits = own(upper_row) | own(lower_row) << 4;
  }

  template <int kTokens>
  __device__ __forceinline__ void mask(Accumulator<kTokens>& scores) const {
    scores.for_each([&](float& value, int half, int column) {
      if ((bits & 1U << (column % 32 + column / 32 * 2 + 4 * half)) == 0) value = -INFINITY;
    });
  }
};

}  // namespace headroom
