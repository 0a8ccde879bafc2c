#include "kernels/plan/indexer_plan.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/plan/decode_choice.hpp"
#include "kernels/plan/tensor_sizes.hpp"

namespace headroom {
namespace {

/// A warp loads its queries once, so a block scores at least this many tokens.
constexpr int64_t kFewestBlockTokens = 512;
constexpr int64_t kIndexBlocksPerSm = 8;

}  // namespace

Planned<IndexerPlan> plan_indexer(const Problem& problem, const Indexer& indexer, Phase phase,
                                  const GpuLimits& gpu, int64_t most_score_bytes) {
  if (problem.top_k == 0) return Refusal{"an indexer needs a top_k"};
  if (auto refusal = unsupported_decode(problem, phase, gpu)) return *refusal;
  if (indexer.heads < 1 || indexer.heads > Indexer::kMostHeads)
    return Refusal{fmt::format("the indexer takes from 1 to {} heads for each list", Indexer::kMostHeads)};
  if (problem.layout == Layout::packed) return Refusal{"the indexer's cache is paged or contiguous"};

  const int64_t queries = std::max<int64_t>(query_count(problem, phase), 1);
  const int64_t pitch = round_up<int64_t>(problem.context, kWarpThreads);
  const int64_t query_bytes = checked_product({problem.heads.kv, pitch, sizeof(float)});
  const int64_t passes = ceil_div(queries, std::max<int64_t>(most_score_bytes / query_bytes, 1));
  const int64_t pass_queries = ceil_div(queries, passes);
  const int64_t lists = pass_queries * problem.heads.kv;
  const int64_t block_tokens = round_up<int64_t>(
      std::max(ceil_div(pitch, ceil_div(kIndexBlocksPerSm * gpu.sm_count, lists)), kFewestBlockTokens),
      kIndexScoreThreads);

  IndexerPlan plan;
  plan.geometry = {.listing = lists_of(problem, phase),
                   .dtype = problem.dtype,
                   .cache_per_beam = problem.has_beam_tokens(),
                   .heads = static_cast<int>(indexer.heads),
                   .input_width = static_cast<int>(indexer.input_width(problem.heads.kv)),
                   .queries = static_cast<int>(queries),
                   .pass_queries = static_cast<int>(pass_queries),
                   .score_pitch = static_cast<int>(pitch),
                   .block_tokens = static_cast<int>(block_tokens)};
  plan.workspace.add(kIndexScoresRegion, checked_product({pass_queries, query_bytes}));
  plan.steps = {elementwise_step(kIndexAppend, queries * kWarpThreads),
                launch_step(std::string(kIndexScores), lists, kIndexScoreThreads),
                launch_step(std::string(kIndexSelect), lists, kIndexSelectThreads, kIndexSelectSharedBytes)};
  plan.steps[1].shape.grid.y = ceil_div(pitch, block_tokens);
  return plan;
}

int64_t index_cache_tokens(const Problem& problem) { return cache_rows(problem) / problem.heads.kv; }

}  // namespace headroom
