#pragma once

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"
#include "kernels/runtime/buffer.hpp"

namespace headroom {

/// The values that a quantised cache stands for, as floats, and for KVarN rotated back.
struct FloatCache {
  Buffer memory;
  KvCache view;
};

FloatCache dequantise(const Problem& problem, const KvCache& cache, cudaStream_t stream);

}  // namespace headroom
