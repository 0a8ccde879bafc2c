#pragma once

#include "kernels/device/softmax.cuh"

namespace headroom {

/// The high bits of a warp's FP8 output, kept in shared memory.
///
/// An FP8 product keeps about 14 bits of a sum, so a large sum loses its small terms, and a long row's output
/// would shrink. `take` therefore moves the sum here as bf16. What that rounds off stays in the accumulator,
/// so nothing is lost, and the products start again from nearly zero.
template <int kChannels>
class CarriedOutput {
 public:
  static constexpr int kEveryTiles = 32;

  /// `place` is the warp's own 16 x kChannels elements.
  template <int kColumns>
  __device__ __forceinline__ void take(Accumulator<kColumns>& output, const OnlineSoftmax& softmax,
                                       uint32_t place) {
    give_back(output, softmax, place);
#pragma unroll
    for (int j = 0; j < kChannels / 16; ++j) {
      const Fragment high = output.template as_operand<bf16>(j);
      own(place, j) = {high.x[0], high.x[1], high.x[2], high.x[3]};
      add(output, j, high, {-1.f, -1.f});
    }
    references_ = {softmax.rows[0].max, softmax.rows[1].max};
    is_empty_ = false;
  }

  /// Makes `output` the whole sum again, and leaves `place` free.
  template <int kColumns>
  __device__ __forceinline__ void give_back(Accumulator<kColumns>& output, const OnlineSoftmax& softmax,
                                            uint32_t place) {
    if (is_empty_) return;
    const RowFactors rescale{fast_exp2(references_.x[0] - softmax.rows[0].max),
                             fast_exp2(references_.x[1] - softmax.rows[1].max)};
#pragma unroll
    for (int j = 0; j < kChannels / 16; ++j) {
      const uint4 high = own(place, j);
      add(output, j, {high.x, high.y, high.z, high.w}, rescale);
    }
    __syncwarp();
    is_empty_ = true;
  }

 private:
  __device__ static uint4& own(uint32_t place, int j) {
    return shared_at<uint4>(place + (j * kWarpThreads + lane_in_warp()) * kChunkBytes);
  }

  /// `high` is laid out as Accumulator::as_operand gives it.
  template <int kColumns>
  __device__ __forceinline__ static void add(Accumulator<kColumns>& output, int j, const Fragment& high,
                                             const RowFactors& factors) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      const uint32_t pair = high.x[i / 2];
      const float carried = to_float(DType::bf16, i % 2 == 0 ? pair : pair >> 16);
      output.x[2 * j + i / 4][i % 4] += factors.x[i / 2 % 2] * carried;
    }
  }

  RowMaxima references_;  ///< The softmax's, when the sum was taken.
  bool is_empty_ = true;
};

}  // namespace headroom
