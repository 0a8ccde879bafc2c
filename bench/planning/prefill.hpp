#pragma once

// Prefill as a server does it: the batch's prompts lie end to end, and are cut into chunks of so many tokens.

#include <vector>

#include "bench/planning/defects.hpp"
#include "bench/planning/workload.hpp"

namespace headroom {

/// One pass through the layers.
struct Chunk {
  int64_t first_request;
  int64_t requests;     ///< That have a token in it.
  int64_t first_token;  ///< In the whole batch.
  int64_t tokens;
  int64_t cached_tokens;  ///< Of its first request. The others start in it.
};

std::vector<Chunk> cut_into_chunks(const Problem& prompts, int64_t chunk_tokens);
/// Of a workload that prefills. There is at least one.
inline std::vector<Chunk> chunks_of(const Workload& workload) {
  return cut_into_chunks(workload.prompts, workload.network->chunk_rows);
}

/// One FMHA problem that serves every chunk of a group of layers. The lengths on the device say which tokens
/// a call has. Its batch is as many requests as a chunk can touch.
Problem prefill_problem(const Workload& workload, const Layers& layers);

/// The most cached tokens that a latent layer decompresses at once.
int64_t slice_tokens(const Workload& workload, const Defects& defects);

/// One of the attention calls of a group's prefill.
struct PrefillCall {
  std::string prefix;  ///< Of the names of its prepared regions.
  Problem problem;
  int64_t count;  ///< In each layer, over all the chunks.
};

/// The call over each chunk. Where that decompresses, it sees only the chunk's own tokens, and there is a
/// second call over each slice of those that are cached, if any are.
std::vector<PrefillCall> prefill_calls(const Workload& workload, const Layers& layers,
                                       const Defects& defects);

/// What `plan` makes of such a call. If it `falls_back`, it is planned again for the whole batch: the unfused
/// path pads every request, in the chunk or not, as upstream's does.
template <typename Planner, typename FallsBack>
auto plan_prefill(const Workload& workload, Problem problem, Planner plan, FallsBack falls_back) {
  if (auto planned = plan(problem); !falls_back(planned) || problem.layout == Layout::packed) return planned;
  problem.batch = workload.prompts.batch;
  return plan(problem);
}

}  // namespace headroom
