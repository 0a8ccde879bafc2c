#include <cuda_fp8.h>

#include "kernels/device/element.cuh"
#include "kernels/device/warp.cuh"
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
};

/// A thread takes two values of K and two of V.
__global__ void fp8_quantise(const Fp8Params p) {
  const int row_pairs = max(p.key_pairs, p.value_pairs);
  const int column = thread_in_grid() % row_pairs;
  int64_t row = thread_in_grid() / row_pairs;
  if (row >= p.rows) return;
  if (p.newest > 0) {
    const int sequence = row / p.kv_heads / p.newest;
    const int token = p.source.lengths[sequence / p.beams] - 1 - row / p.kv_heads % p.newest;
    row = p.source.row_of(sequence, row % p.kv_heads, token);
  }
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
  static const Kernels kernels{{"fp8_quantise", fp8_quantise}};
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
  launch(elementwise_step(kernels.front().name, rows * std::max(params.key_pairs, params.value_pairs)),
         kernels, &params, stream);
}

}  // namespace headroom
