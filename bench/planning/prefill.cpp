#include "bench/planning/prefill.hpp"

#include <algorithm>

namespace headroom {

std::vector<Chunk> cut_into_chunks(const Problem& prompts, int64_t chunk_tokens) {
  std::vector<Chunk> chunks;
  int64_t token = 0;
  for (int64_t request = 0; request < prompts.batch; ++request) {
    for (int64_t left = prompts.length(request); left > 0;) {
      if (token % chunk_tokens == 0) chunks.push_back({request, 0, token, 0});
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
  int64_t requests = 1;
  for (const Chunk& chunk : cut_into_chunks(prompts, chunk_tokens))
    requests = std::max(requests, chunk.requests);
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
  return prefill;
}

}  // namespace headroom
