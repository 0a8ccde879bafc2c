#pragma once

#include "kernels/device/softmax.cuh"

namespace headroom {

/// Eight channels of a row's attention, merged from finished outputs over keys that do not overlap.
class FinishedState {
 public:
  __device__ explicit FinishedState(DType dtype) : dtype_(dtype) {}

  __device__ __forceinline__ void merge(const uint4& output, float log_sum) {
    const auto [mine, theirs] = stats_.merge({fmaxf(log_sum * kLog2E, kNoMax), 1.f});
    const uint32_t words[] = {output.x, output.y, output.z, output.w};
#pragma unroll
    for (int i = 0; i < 8; ++i)
      sums_[i] = sums_[i] * mine + to_float(dtype_, words[i / 2] >> i % 2 * 16) * theirs;
  }

  __device__ __forceinline__ uint4 output() const {
    const float scale = 1 / stats_.sum;
    const auto pair = [&](int i) { return pack(dtype_, sums_[2 * i] * scale, sums_[2 * i + 1] * scale); };
    return {pair(0), pair(1), pair(2), pair(3)};
  }
  __device__ float log_sum() const { return stats_.log_sum(); }

 private:
  DType dtype_;
  RowStats stats_;
  float sums_[8] = {};
};

}  // namespace headroom
