#pragma once

// The arithmetic of the norm, the activation and the rotary embedding, each of which several kernels do.

#include "kernels/device/element.cuh"
#include "kernels/model/layer_ops.hpp"

namespace headroom {

/// Eight elements, which a thread moves at once.
struct alignas(16) Octet {
  uint16_t x[8];
};

/// `combine` of each two elements.
template <typename Combine>
__device__ Octet zip(DType dtype, Octet a, Octet b, Combine combine) {
#pragma unroll
  for (int i = 0; i < 8; ++i)
    a.x[i] = to_element(dtype, combine(to_float(dtype, a.x[i]), to_float(dtype, b.x[i])));
  return a;
}

__device__ inline float sum_of_squares(DType dtype, Octet octet) {
  float sum = 0;
  for (const uint16_t bits : octet.x) sum += to_float(dtype, bits) * to_float(dtype, bits);
  return sum;
}

/// One over the root mean square of a row, from the sum of its squares.
__device__ inline float norm_scale(float squares, int row_octets) {
  return rsqrtf(squares / (8 * row_octets) + kNormEpsilon);
}

__device__ inline Octet normed(DType dtype, Octet values, float scale, Octet gains) {
  return zip(dtype, values, gains, [&](float value, float gain) { return value * scale * (1 + gain); });
}

/// silu(gate) * up.
__device__ inline float gated(float gate, float up) { return __fdividef(gate, 1 + __expf(-gate)) * up; }

/// Turns channel `channel` and the one `half` after it by their token's position.
__device__ __forceinline__ float2 rotated(float low, float high, int position, int channel, int half) {
  float sine, cosine;
  sincospif(position * exp2f(-log2f(kRotaryBase) * channel / half) * M_1_PIf, &sine, &cosine);
  return {low * cosine - high * sine, high * cosine + low * sine};
}

}  // namespace headroom
