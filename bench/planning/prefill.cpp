#include "bench/planning/prefill.hpp"

#include <algorithm>

#include "analysis/collect.hpp"

namespace headroom {

std::vector<Chunk> cut_into_chunks(const Problem& prompts, int64_t chunk_tokens) {
  std::vector<Chunk> chunks;
  int64_t token = 0;
  for (int64_t request = 0; request < prompts.batch; ++request) {
    for (int64_t left = prompts.length(request); left > 0;) {
      if (token % chunk_tokens == 0) chunks.push_back({request, 0, token, 0, prompts.length(request) - left});
      Chunk& chunk = chunks.back();
      const int64_t taken = std::min(left, chunk_tokens - chunk.tokens);
      ++chunk.requests;
      chunk.tokens += taken;
      token += taken;
      left -= taken;
    }
  }
  return chunks;
}

Problem prefill_problem(const Workload& workload, const Layers& layers) {
  const Problem& prompts = workload.prompts;
  const Problem& decode = layers.problem;
  const int64_t chunk_tokens = workload.network->chunk_rows;
  const int64_t requests = std::ranges::max(collect(chunks_of(workload), &Chunk::requests));
  // A prompt is run once for all its beams, over the 16-bit cache.
  Problem prefill = decode;
  prefill.batch = requests;
  prefill.context = decode.attention == Attention::cross ? decode.context : prompts.context;
  prefill.lengths.clear();
  prefill.lengths_vary = true;
  prefill.q_len = std::min(prompts.context, chunk_tokens);
  prefill.beams = 1;
  prefill.generated = 0;
  prefill.kv = {};
  prefill.reduce = Reduce::automatic;
  if (prefill.top_k > 0) {
    // A sparse plan has a unit for each query that its lengths add up to, which must be a whole chunk's.
    for (int64_t request = 0; request < requests; ++request)
      prefill.lengths.push_back(static_cast<int32_t>((chunk_tokens + request) / requests));
  }
  return prefill;
}

int64_t slice_tokens(const Workload& workload, const Defects& defects) {
  const int64_t most_cached = std::ranges::max(collect(chunks_of(workload), &Chunk::cached_tokens));
  return defects.contains(Defect::latent_prefix_unchunked)
             ? most_cached
             : std::min(most_cached, workload.network->chunk_rows);
}

std::vector<PrefillCall> prefill_calls(const Workload& workload, const Layers& layers,
                                       const Defects& defects) {
  const std::vector<Chunk> chunks = chunks_of(workload);
  std::vector<PrefillCall> calls{
      {layers.prefix + "prefill/", prefill_problem(workload, layers), std::ssize(chunks)}};
  if (!layers.decompresses()) return calls;

  Problem& own = calls.front().problem;
  const int64_t slice = slice_tokens(workload, defects);
  own.heads = {own.heads.q, own.heads.q, layers.plain_key_size()};
  own.value_channels = layers.compression->value_size;
  own.values = Values::own;
  own.scores.scale = static_cast<float>(layers.problem.scale());
  own.context = own.q_len;
  own.layout = Layout::packed;
  own.lse = slice > 0;
  if (slice == 0) return calls;

  PrefillCall cached{layers.prefix + "prefix/", own, 0};
  cached.problem.batch = 1;
  cached.problem.context = std::max(slice, own.q_len);
  cached.problem.mask = Mask::full;
  for (const Chunk& chunk : chunks) cached.count += ceil_div(chunk.cached_tokens, slice);
  calls.push_back(std::move(cached));
  return calls;
}

}  // namespace headroom
