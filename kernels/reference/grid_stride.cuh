#pragma once

#include "kernels/device/warp.cuh"
#include "kernels/kv/kv_cache.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/runtime/cuda_error.hpp"

namespace headroom {

// The checking kernels have no plans: each runs one fixed grid that strides over its work.
inline constexpr int kStrideBlocks = 1024;
inline constexpr int kStrideThreads = 256;

/// Launches `kernel` on that grid. Throws CudaError, which names `doing`, if that fails.
template <typename... Params>
void launch_strided(const char* doing, cudaStream_t stream, void (*kernel)(Params...),
                    std::type_identity_t<Params>... arguments) {
  kernel<<<kStrideBlocks, kStrideThreads, 0, stream>>>(arguments...);
  check(cudaGetLastError(), doing);
}

/// A cache's slots, numbered as [sequence][kv_head][context].
class CacheSlots {
 public:
  explicit CacheSlots(const Problem& problem)
      : sequences_(cached_sequences(problem)),
        beams_(sequences_ / problem.batch),
        kv_heads_(problem.heads.kv),
        context_(problem.context),
        prefix_(problem.prefix),
        ring_tokens_(problem.layout == Layout::paged ? ring_pages(problem) * problem.page_tokens
                                                     : problem.context) {}

  /// Calls `visit(slot, token, row of the cache)`, with a whole warp, for each that holds a token now. A
  /// token of the prefix has the first sequence's slot number in every sequence.
  template <typename Visit>
  __device__ void for_each_held(const KvCache& cache, Visit visit) const {
    for (int64_t slot = warp_in_grid(); slot < sequences_ * kv_heads_ * context_; slot += warps_in_grid()) {
      const int token = slot % context_;
      const int sequence = slot / context_ / kv_heads_;
      if (cache.holds(sequence, beams_, token) && !is_overwritten(cache, sequence / beams_, token))
        visit(token < prefix_ ? slot % (int64_t{kv_heads_} * context_) : slot, token,
              cache.row_of(sequence, slot / context_ % kv_heads_, token));
    }
  }

 private:
  /// Whether a later token has taken its slot in the ring of shared pages.
  __device__ bool is_overwritten(const KvCache& cache, int request, int token) const {
    const int shared = beams_ > 1 ? cache.prompt_lengths[request] / cache.page_tokens * cache.page_tokens
                                  : cache.lengths[request];
    return token + ring_tokens_ < shared;
  }

  int64_t sequences_;
  int beams_;
  int kv_heads_;
  int context_;
  int prefix_;
  int64_t ring_tokens_;
};

}  // namespace headroom
