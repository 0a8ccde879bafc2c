// A search's best continuations are among each of its beams' own best, so a block first ranks one beam's
// vocabulary, and a warp then merges a search's sorted lists.

#include <cub/block/block_reduce.cuh>

#include "kernels/device/warp.cuh"
#include "kernels/model/token_choice.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

struct ChoiceParams : BeamSearches {
  bool first;
  KvCache kv;
};

namespace {

constexpr int kRankThreads = 1024;
constexpr int kFollowThreads = 256;

__device__ bool before(Candidate a, Candidate b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
}
__device__ Candidate better(Candidate a, Candidate b) { return before(b, a) ? b : a; }

struct RankStorage {
  using Best = cub::BlockReduce<Candidate, kRankThreads>;
  using Sum = cub::BlockReduce<float, kRankThreads>;
  Best::TempStorage best;
  Sum::TempStorage sum;
  Candidate winner;
};

/// The block's best logit after `last`. Token 0 stands in where there is none, as among NaNs.
__device__ Candidate next_best(const float* logits, int vocabulary, Candidate last, RankStorage& shared) {
  Candidate best{-INFINITY, 0};
#pragma unroll 8
  for (int token = threadIdx.x; token < vocabulary; token += kRankThreads) {
    const Candidate candidate{logits[token], token};
    if (before(last, candidate)) best = better(best, candidate);
  }
  __syncthreads();
  best = RankStorage::Best(shared.best).Reduce(best, [](Candidate a, Candidate b) { return better(a, b); });
  if (threadIdx.x == 0) shared.winner = best;
  __syncthreads();
  return shared.winner;
}

}  // namespace

__global__ __launch_bounds__(kRankThreads) void model_rank(const ChoiceParams p) {
  extern __shared__ RankStorage rank_storage[];
  const float* logits = p.logits + int64_t{blockIdx.x} * p.vocabulary;
  Candidate best = next_best(logits, p.vocabulary, {INFINITY, -1}, *rank_storage);

  float sum = 0;
#pragma unroll 8
  for (int token = threadIdx.x; token < p.vocabulary; token += kRankThreads)
    sum += __expf(logits[token] - best.score);
  sum = RankStorage::Sum(rank_storage->sum).Sum(sum);  // In thread 0.
  const float so_far = !p.first ? p.scores[blockIdx.x] : blockIdx.x % p.beams == 0 ? 0.f : -INFINITY;
  const float offset = so_far - best.score - __logf(sum);

  for (int rank = 0; rank < p.beams; ++rank) {
    if (rank > 0) best = next_best(logits, p.vocabulary, best, *rank_storage);
    if (threadIdx.x == 0)
      p.candidates[int64_t{blockIdx.x} * p.beams + rank] = {best.score + offset, best.token};
  }
}

/// A lane holds the head of one beam's list.
__global__ void model_select(const ChoiceParams p) {
  const int64_t first_row = int64_t{blockIdx.x} * p.beams;
  const int lane = threadIdx.x;
  const Candidate* head = p.candidates + (first_row + lane) * p.beams;
  for (int64_t row = first_row; row < first_row + p.beams; ++row) {
    const float score =
        lane < p.beams ? fmaxf(head->score, -INFINITY) : -INFINITY;  // No NaN, so lanes agree.
    const Candidate best = reduce_warp(Candidate{score, lane}, better);
    if (best.token != lane) continue;
    p.scores[row] = head->score;
    p.tokens[row] = head->token;
    p.parents[row] = lane;
    ++head;
  }
}

/// A lane is a beam, and a warp takes a column of the table at a time.
__global__ void model_follow(const ChoiceParams p) {
  const int beam = min(static_cast<int>(threadIdx.x % kWarpThreads), p.beams - 1);
  const int64_t row = int64_t{blockIdx.x} * p.beams + beam;
  const int newest = p.kv.lengths[blockIdx.x] - p.kv.prompt_lengths[blockIdx.x] - 1;
  int* sources = const_cast<int*>(p.kv.beam_sources) + row * p.kv.beam_sources_stride;
  for (int token = threadIdx.x / kWarpThreads; token <= newest; token += kFollowThreads / kWarpThreads) {
    const int inherited = __shfl_sync(kAllLanes, sources[token], p.parents[row]);
    if (threadIdx.x % kWarpThreads < p.beams) sources[token] = token == newest ? beam : inherited;
  }
}

void choose_tokens(const BeamSearches& searches, bool first, cudaStream_t stream) {
  const ChoiceParams params{searches, first, {}};
  const int64_t rows = int64_t{searches.searches} * searches.beams;
  launch(launch_step("model_rank", rows, kRankThreads, sizeof(RankStorage)), model_rank, params, stream);
  launch(launch_step("model_select", searches.searches, kWarpThreads), model_select, params, stream);
}

void follow_parents(const BeamSearches& searches, const KvCache& kv, cudaStream_t stream) {
  const ChoiceParams params{searches, false, kv};
  launch(launch_step("model_follow", searches.searches, kFollowThreads), model_follow, params, stream);
}

}  // namespace headroom
