#pragma once

#include "bench/measure/tpot/latent_pass.hpp"
#include "bench/planning/own_plan.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

/// Dense prefill of a latent layer. The chunk's own entries are decompressed and attended to. The cached ones
/// then follow a slice at a time, through the same buffers, and each slice's state is merged into the output.
class DecompressedPrefill {
 public:
  /// Runs the first or the second of the group's `prefill_calls`, which has `tokens` queries.
  using Attend = std::function<void(std::size_t call, const AttentionTensors& tensors, int64_t tokens)>;

  DecompressedPrefill(const Workload& workload, const Layers& layers, const Defects& defects);

  /// The tensors of a chunk's first call. `cache` is the chunk's view of the layer's latent cache.
  [[nodiscard]] AttentionTensors own_tensors(std::size_t chunk, const AttentionTensors& cache,
                                             const Workspace& workspace, void* output) const;

  /// `entries` are the chunk's own, and `whole` is the latent cache as decode has it.
  void run(std::size_t chunk, const LatentPass& pass, const void* entries, const AttentionTensors& own,
           const KvCache& whole, const Workspace& workspace, const Attend& attend, cudaStream_t stream) const;

 private:
  /// A chunk's table has these, and then the new tokens of each request of the call.
  enum Word { kZero, kFirstRequestTokens, kSliceTokens, kLastSliceTokens, kWords };

  [[nodiscard]] int* table_of(std::size_t chunk) const {
    return tables_.data<int>() + chunk * (kWords + requests_);
  }

  Problem absorbed_;
  int64_t requests_;
  int64_t value_size_;
  int64_t slice_tokens_;
  std::vector<Chunk> chunks_;
  std::vector<int64_t> first_request_tokens_;
  Buffer tables_;
};

}  // namespace headroom
