#include <cuda_fp8.h>

#include "kernels/device/element.cuh"
#include "kernels/kv/quantise.hpp"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

struct Fp8Params {
  const uint32_t* source;
  uint16_t* target;
  int64_t pairs;
  float scale;
  DType dtype;
};

__global__ void fp8_quantise(const Fp8Params p) {
  const int64_t pair = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (pair >= p.pairs) return;
  const uint32_t bits = p.source[pair];
  p.target[pair] =
      __nv_cvt_float2_to_fp8x2({to_float(p.dtype, bits) / p.scale, to_float(p.dtype, bits >> 16) / p.scale},
                               __NV_SATFINITE, __NV_E4M3);
}

void quantise_fp8(const Problem& problem, const KvCache& source, const KvCache& target, cudaStream_t stream) {
  static const Kernels kernels{{"fp8_quantise", fp8_quantise}};
  const int64_t pairs = cache_rows(problem) * problem.heads.size / 2;
  const Step step =
      launch_step(kernels.front().name, ceil_div<int64_t>(pairs, kElementwiseThreads), kElementwiseThreads);
  const auto convert = [&](const void* from, void* to, float scale) {
    const Fp8Params params{static_cast<const uint32_t*>(from), static_cast<uint16_t*>(to), pairs, scale,
                           problem.dtype};
    launch(step, kernels, &params, stream);
  };
  convert(source.k, target.k, target.k_scale);
  convert(source.v, target.v, target.v_scale);
}

}  // namespace headroom
