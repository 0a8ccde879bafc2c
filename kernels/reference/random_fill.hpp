#pragma once

#include <cuda_runtime_api.h>

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// Seeded normal values around zero.
struct RandomValues {
  DType dtype = DType::bf16;
  uint64_t seed = 0;
  float deviation = 1;
};

/// Fills `runs` runs of `run_elements`, which start `stride_elements` apart.
void fill_runs(void* tensor, int64_t runs, int64_t run_elements, int64_t stride_elements, RandomValues values,
               cudaStream_t stream);

/// Fills the slots that hold a token at the lengths now on the device, and no others.
void fill_cache(const Problem& problem, const KvCache& cache, RandomValues values, cudaStream_t stream);

}  // namespace headroom
