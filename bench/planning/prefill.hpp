#pragma once

// Prefill as a server does it: the batch's prompts lie end to end, and are cut into chunks of so many tokens.

#include <vector>

#include "bench/planning/workload.hpp"

namespace headroom {

/// One pass through the layers.
struct Chunk {
  int64_t first_request;
  int64_t requests;     ///< That have a token in it.
  int64_t first_token;  ///< In the whole batch.
  int64_t tokens;
};

std::vector<Chunk> cut_into_chunks(const Problem& prompts, int64_t chunk_tokens);

/// One FMHA problem that serves every chunk of a group of layers. The lengths on the device say which tokens
/// a call has. Its batch is as many requests as a chunk can touch.
Problem prefill_problem(const Workload& workload, const Layers& layers);

/// What `plan` makes of that problem. If it `falls_back`, it is planned again for the whole batch: the
/// unfused path pads every request, in the chunk or not, as upstream's does.
template <typename Planner, typename FallsBack>
auto plan_prefill(const Workload& workload, const Layers& layers, Planner plan, FallsBack falls_back) {
  Problem problem = prefill_problem(workload, layers);
  if (auto planned = plan(problem); !falls_back(planned)) return planned;
  problem.batch = workload.prompts.batch;
  return plan(problem);
}

}  // namespace headroom
