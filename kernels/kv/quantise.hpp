#pragma once

#include <cuda_runtime_api.h>

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// Stores the 16-bit cache `source` in `target` as E4M3, with `target`'s scales. The two have one layout.
void quantise_fp8(const Problem& problem, const KvCache& source, const KvCache& target, cudaStream_t stream);

/// Stores every token of the 16-bit cache `source` in the KVarN cache `target`, at the problem's bit widths.
void quantise_kvarn(const Problem& problem, const KvCache& source, const KvCache& target,
                    cudaStream_t stream);

}  // namespace headroom
