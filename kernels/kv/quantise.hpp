#pragma once

#include <cuda_runtime_api.h>

#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

enum class Tokens {
  all,
  newest,  ///< Each sequence's last `q_len`. The target holds all the others already.
};

/// Stores tokens of the 16-bit cache `source` in `target` as E4M3, with `target`'s scales.
/// The two have one layout. A latent cache's entries carry their own scales (latent_layout.hpp).
void quantise_fp8(const Problem& problem, Tokens tokens, const KvCache& source, const KvCache& target,
                  cudaStream_t stream);

/// The same for a KVarN cache, at the problem's bit widths. A group is packed when its last token arrives.
void quantise_kvarn(const Problem& problem, Tokens tokens, const KvCache& source, const KvCache& target,
                    cudaStream_t stream);

}  // namespace headroom
