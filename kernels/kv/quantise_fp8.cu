#include <cuda_fp8.h>

#include "kernels/device/element.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/kv/fp8_range.hpp"
#include "kernels/kv/latent_layout.hpp"
#include "kernels/kv/quantise.hpp"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

struct Fp8Params {
  KvCache source;
  KvCache target;
  int64_t rows;
  int newest;  ///< 0 converts every row of the cache.
  int beams;
  int kv_heads;
  int key_pairs;
  int value_pairs;
  DType dtype;

  /// The row of the cache for each of the `rows` that are converted.
  __device__ int64_t cache_row(int64_t row) const {
    if (newest == 0) return row;
    const int sequence = row / kv_heads / newest;
    const int token = source.lengths[sequence / beams] - 1 - row / kv_heads % newest;
    return source.row_of(sequence, row % kv_heads, token);
  }
};

/// A warp takes an entry of a latent cache, and eight lanes a group. Each scale is a power of two, as
/// DeepSeek's are, so a code times its scale is exact in 16 bits.
__global__ void fp8_quantise_latent(const Fp8Params p) {
  constexpr int kLanePairs = latent::kChannels / 2 / kWarpThreads;
  if (warp_in_grid() >= p.rows) return;
  const int64_t row = p.cache_row(warp_in_grid());
  const int lane = lane_in_warp();
  const uint32_t* pairs = static_cast<const uint32_t*>(p.source.k) + row * p.key_pairs;
  std::byte* entry =
      static_cast<std::byte*>(p.target.k) + row * latent::fp8_entry_bytes(2 * p.key_pairs, latent::kChannels);

  float2 values[kLanePairs];
  float largest = 0x1p-8f;
#pragma unroll
  for (int i = 0; i < kLanePairs; ++i) {
    const uint32_t bits = pairs[lane * kLanePairs + i];
    values[i] = {to_float(p.dtype, bits), to_float(p.dtype, bits >> 16)};
    largest = fmaxf(largest, fmaxf(fabsf(values[i].x), fabsf(values[i].y)));
  }
  for (int lanes = 1; lanes < 8; lanes *= 2) largest = fmaxf(largest, from_lane_xor(largest, lanes));
  const float scale = isnan(values[0].x) ? NAN : ldexpf(1.f, ilogbf(largest / kLargestFp8) + 1);
#pragma unroll
  for (int i = 0; i < kLanePairs; ++i) {
    reinterpret_cast<uint16_t*>(entry)[lane * kLanePairs + i] =
        __nv_cvt_float2_to_fp8x2({values[i].x / scale, values[i].y / scale}, __NV_SATFINITE, __NV_E4M3);
  }
  if (lane % 8 == 0) reinterpret_cast<float*>(entry + latent::kChannels)[lane / 8] = scale;
  if (p.value_pairs + lane < p.key_pairs)
    reinterpret_cast<uint32_t*>(entry + latent::kFp8RotaryOffset)[lane] = pairs[p.value_pairs + lane];
}

/// A thread takes two values of K and two of V.
__global__ void fp8_quantise(const Fp8Params p) {
  const int row_pairs = max(p.key_pairs, p.value_pairs);
  const int column = thread_in_grid() % row_pairs;
  if (thread_in_grid() / row_pairs >= p.rows) return;
  const int64_t row = p.cache_row(thread_in_grid() / row_pairs);
  const auto convert = [&](const void* from, void* to, int pairs, float scale) {
    if (column >= pairs) return;
    const int64_t pair = row * pairs + column;
    const uint32_t bits = static_cast<const uint32_t*>(from)[pair];
    static_cast<uint16_t*>(to)[pair] = __nv_cvt_float2_to_fp8x2(
        {to_float(p.dtype, bits) / scale, to_float(p.dtype, bits >> 16) / scale}, __NV_SATFINITE, __NV_E4M3);
  };
  convert(p.source.k, p.target.k, p.key_pairs, p.target.k_scale);
  convert(p.source.v, p.target.v, p.value_pairs, p.target.v_scale);
}

void quantise_fp8(const Problem& problem, Tokens tokens, const KvCache& source, const KvCache& target,
                  cudaStream_t stream) {
  static const Kernels kernels{{"fp8_quantise", fp8_quantise}, {"fp8_quantise_latent", fp8_quantise_latent}};
  const int64_t newest = tokens == Tokens::newest ? problem.q_len : 0;
  const int64_t rows = newest > 0 ? problem.sequences() * newest * problem.heads.kv : cache_rows(problem);
  const Fp8Params params{source,
                         target,
                         rows,
                         static_cast<int>(newest),
                         static_cast<int>(problem.beams),
                         static_cast<int>(problem.heads.kv),
                         static_cast<int>(problem.key_size() / 2),
                         static_cast<int>(problem.value_size() / 2),
                         problem.dtype};
  const bool is_latent = problem.values == Values::latent;
  const int row_threads = is_latent ? kWarpThreads : std::max(params.key_pairs, params.value_pairs);
  launch(elementwise_step(kernels[is_latent ? 1 : 0].name, rows * row_threads), kernels, &params, stream);
}

}  // namespace headroom
