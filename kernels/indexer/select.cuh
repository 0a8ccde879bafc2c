#pragma once

// The best k of a row of scores, by one block. A radix selection finds the k-th best score in three passes,
// each with a histogram of one digit. Two more passes count and write the entries that reach it, in order.

#include "kernels/device/warp.cuh"
#include "kernels/plan/indexer_plan.hpp"

namespace headroom {

class Selection {
  static constexpr int kBins = 1 << kIndexDigitBits;
  static constexpr int kWarps = kIndexSelectThreads / kWarpThreads;

 public:
  struct Storage {
    int histogram[kBins];
    int2 counts[kWarps];  ///< Of a warp's stretch: the scores above the threshold, and those on it.
    uint32_t threshold;   ///< Its digits so far.
    int wanted;           ///< How many of the scores with those digits are among the best.
  };
  static_assert(sizeof(Storage) <= kIndexSelectSharedBytes);

  __device__ Selection(const float* scores, int stride, int count, Storage& shared)
      : scores_(scores), stride_(stride), count_(count), shared_(shared) {}

  /// There must be more than `k` scores.
  __device__ void write_best(int k, int* list) const {
    if (threadIdx.x == 0) shared_.threshold = 0;
    if (threadIdx.x == 0) shared_.wanted = k;
    for (int known = 32; known > 0; known -= kIndexDigitBits)
      find_digit(max(known - kIndexDigitBits, 0), known);

    int2 counts{};
    for_each_of_warp([&](int, unsigned above, unsigned equal) {
      counts = {counts.x + __popc(above), counts.y + __popc(equal)};
    });
    if (lane_in_warp() == 0) shared_.counts[warp()] = counts;
    __syncthreads();

    const int2 theirs = lane_in_warp() < warp() ? shared_.counts[lane_in_warp()] : int2{};
    int2 before{sum_over_warp(theirs.x), sum_over_warp(theirs.y)};
    for_each_of_warp([&](int entry, unsigned above, unsigned equal) {
      const unsigned lane = 1U << lane_in_warp();
      const int ties = before.y + __popc(equal & (lane - 1));
      if ((above & lane) != 0 || ((equal & lane) != 0 && ties < shared_.wanted))
        list[before.x + __popc(above & (lane - 1)) + min(ties, shared_.wanted)] = entry;
      before = {before.x + __popc(above), before.y + __popc(equal)};
    });
  }

 private:
  /// An integer that sorts as the score does.
  __device__ uint32_t key(int entry) const {
    const uint32_t bits = __float_as_uint(scores_[int64_t{entry} * stride_]);
    return bits >> 31 != 0 ? ~bits : bits | 1U << 31;
  }

  /// Finds the threshold's bits from `low` up to `known`.
  __device__ void find_digit(int low, int known) const {
    for (int bin = threadIdx.x; bin < kBins; bin += kIndexSelectThreads) shared_.histogram[bin] = 0;
    __syncthreads();
    const uint32_t prefix = shared_.threshold >> low;
    const int wanted = shared_.wanted;
#pragma unroll 4
    for (int entry = threadIdx.x; entry < count_; entry += kIndexSelectThreads) {
      const uint32_t digit = (key(entry) >> low) - prefix;
      if (digit < 1U << (known - low)) atomicAdd(shared_.histogram + digit, 1);
    }
    __syncthreads();

    // A thread takes two bins, the highest first, and learns how many scores lie above them.
    static_assert(kBins == 2 * kIndexSelectThreads);
    const int upper = kBins - 1 - 2 * threadIdx.x;
    const int own = shared_.histogram[upper] + shared_.histogram[upper - 1];
    int through = own;
    for (int lanes = 1; lanes < kWarpThreads; lanes *= 2) {
      const int earlier = __shfl_up_sync(kAllLanes, through, lanes);
      through += lane_in_warp() >= lanes ? earlier : 0;
    }
    if (lane_in_warp() == kWarpThreads - 1) shared_.counts[warp()].x = through;
    __syncthreads();
    int above = through - own + sum_over_warp(lane_in_warp() < warp() ? shared_.counts[lane_in_warp()].x : 0);
    for (int bin = upper; bin > upper - 2; above += shared_.histogram[bin--]) {
      if (above >= wanted || above + shared_.histogram[bin] < wanted) continue;
      shared_.threshold = (prefix + bin) << low;
      shared_.wanted = wanted - above;
    }
    __syncthreads();
  }

  /// Calls `visit(this lane's entry, the lanes above the threshold, those on it)` along the warp's own
  /// stretch.
  template <typename Visit>
  __device__ void for_each_of_warp(Visit visit) const {
    const int stretch = ceil_div(count_, int{kIndexSelectThreads}) * kWarpThreads;
    const uint32_t threshold = shared_.threshold;
#pragma unroll 4
    for (int i = 0; i < stretch; i += kWarpThreads) {
      const int entry = warp() * stretch + i + lane_in_warp();
      const uint32_t own = key(min(entry, count_ - 1));
      visit(entry, __ballot_sync(kAllLanes, entry < count_ && own > threshold),
            __ballot_sync(kAllLanes, entry < count_ && own == threshold));
    }
  }

  __device__ static int warp() { return threadIdx.x / kWarpThreads; }

  const float* scores_;
  int stride_;
  int count_;
  Storage& shared_;
};

}  // namespace headroom
