#include "bench/measure/tpot/decompressed_prefill.hpp"

#include <limits>

#include "bench/measure/tpot/prompt_tables.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "profiles/nvtx_range.hpp"

namespace headroom {

DecompressedPrefill::DecompressedPrefill(const Workload& workload, const Layers& layers,
                                         const Defects& defects)
    : absorbed_(layers.problem),
      requests_(prefill_problem(workload, layers).batch),
      value_size_(layers.compression->value_size),
      slice_tokens_(slice_tokens(workload, defects)),
      chunks_(chunks_of(workload)) {
  const Problem& prompts = workload.prompts;
  std::vector<int> tables;
  for (const Chunk& chunk : chunks_) {
    std::vector<int64_t> words(kWords + requests_);
    auto next =
        words.begin() + kWords + chunk.first_request - first_request_of_call(prompts, chunk, requests_);
    for (int64_t i = 0, left = chunk.tokens; i < chunk.requests; ++i, left -= *next++) {
      *next = std::min(left, prompts.length(chunk.first_request + i) - (i == 0 ? chunk.cached_tokens : 0));
      if (i == 0) words[kFirstRequestTokens] = first_request_tokens_.emplace_back(*next);
    }
    words[kSliceTokens] = slice_tokens_;
    words[kLastSliceTokens] = slice_tokens_ > 0 ? chunk.cached_tokens % slice_tokens_ : 0;
    for (const int64_t word : words) tables.push_back(static_cast<int>(word));
  }
  tables_ = Buffer::from(tables);
}

AttentionTensors DecompressedPrefill::own_tensors(std::size_t chunk, const AttentionTensors& cache,
                                                  const Workspace& workspace, void* output) const {
  const int64_t heads = absorbed_.heads.q;
  return {.q = workspace.region(own_region::kStagedQueries),
          .out = output,
          .q_token_stride = heads,
          .first_query = cache.first_query,
          .kv = {.k = workspace.region(own_region::kKeys),
                 .v = workspace.region(own_region::kValues),
                 .page_stride = heads,
                 .head_stride = 1,
                 .token_stride = static_cast<int>(heads),
                 .page_tokens = std::numeric_limits<int>::max(),
                 .pages_per_sequence = 1,
                 .first_token = cache.first_query,
                 .lengths = table_of(chunk) + kWords},
          .lse = workspace.region<float>(own_region::kLogSums)};
}

void DecompressedPrefill::run(std::size_t chunk, const LatentPass& pass, const void* entries,
                              const AttentionTensors& own, const KvCache& whole, const Workspace& workspace,
                              const Attend& attend, cudaStream_t stream) const {
  const auto [request, requests, first_token, tokens, cached_tokens] = chunks_[chunk];
  pass.decompress(entries, tokens, own.kv);
  attend(0, own, tokens);

  AttentionTensors slice = own;
  slice.out = workspace.region(own_region::kSliceOutput);
  slice.lse = workspace.region<float>(own_region::kSliceLogSums);
  slice.first_query = slice.kv.first_token = table_of(chunk) + kZero;
  void* gathered = workspace.region(own_region::kEntries);
  const int64_t queries = first_request_tokens_[chunk];
  for (int64_t first = 0; first < cached_tokens; first += slice_tokens_) {
    const NvtxRange range("prefix slice");
    const int64_t count = std::min(slice_tokens_, cached_tokens - first);
    slice.kv.lengths = table_of(chunk) + (count == slice_tokens_ ? kSliceTokens : kLastSliceTokens);
    gather_entries(absorbed_, whole, request * cached_sequences(absorbed_) / absorbed_.batch, first, count,
                   gathered, stream);
    pass.decompress(gathered, count, slice.kv);
    attend(1, slice, queries);
    merge_states({queries * absorbed_.heads.q, value_size_, absorbed_.dtype}, {own.out, own.lse},
                 {slice.out, slice.lse}, stream);
  }
}

}  // namespace headroom
