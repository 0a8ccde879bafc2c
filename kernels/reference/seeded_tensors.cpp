#include "kernels/reference/seeded_tensors.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/random_fill.hpp"

namespace headroom {
namespace {

/// With unit keys this is also the scores' deviation: a few keys of thousands then carry most of a row's
/// weight.
constexpr float kQueryDeviation = 2.5F;

}  // namespace

SeededTensors::SeededTensors(const BatchTables& tables, uint64_t seed, cudaStream_t stream)
    : tables_(&tables), view_(tables.on_device()) {
  const Problem& problem = tables.problem();
  const Heads& heads = problem.heads;
  const int64_t row_bytes = heads.size * kElementBytes;
  const int64_t queries = tables.first_query(problem.batch);
  const int64_t query_bytes = queries * heads.q * row_bytes;

  // Packed, a token is [Q heads, if they are here][K heads][V heads]. Otherwise all of V follows all of K.
  const bool one_tensor = tables.packs_queries();
  cache_ = Buffer(cache_bytes(problem) + (one_tensor ? query_bytes : 0));
  queries_ = Buffer(one_tensor ? 0 : query_bytes);
  output_ = Buffer(query_bytes);
  std::byte* q = one_tensor ? cache_.data() : queries_.data();
  std::byte* k = cache_.data() + (one_tensor ? heads.q * row_bytes : 0);
  view_.q = q;
  view_.kv.k = k;
  view_.kv.v = k + (problem.layout == Layout::packed ? heads.kv : cache_rows(problem)) * row_bytes;
  view_.out = output_.data();

  cache_.fill(kNanByte, stream);
  fill_cache(problem, view_.kv, {problem.dtype, 2 * seed}, stream);
  fill_runs(q, queries, heads.q * heads.size, view_.q_token_stride * heads.size,
            {problem.dtype, 2 * seed + 1, kQueryDeviation}, stream);
  poison_output(stream);
}

int64_t SeededTensors::needle_offset_bytes(int64_t token) const {
  const Problem& problem = tables_->problem();
  const KvCache kv = tables_->on_host();
  const int64_t generated = token - (problem.length(0) - problem.own_tokens(problem.length(0)));
  const int beam = generated >= 0 ? kv.beam_sources[generated] : 0;
  return kv.row_of(beam, 0, static_cast<int>(token)) * problem.heads.size * kElementBytes;
}

void SeededTensors::plant_needle(int64_t token, cudaStream_t stream) const {
  check(cudaMemcpyAsync(static_cast<std::byte*>(view_.kv.k) + needle_offset_bytes(token), view_.q,
                        tables_->problem().heads.size * kElementBytes, cudaMemcpyDeviceToDevice, stream),
        "planting the needle");
}

bool SeededTensors::needle_retrieved(int64_t token, cudaStream_t stream) const {
  const Problem& problem = tables_->problem();
  const auto first_row = [&](const void* tensor) {
    return read_rows(tensor, problem.dtype, problem.heads.size, {0}, stream);
  };
  const std::vector<float> value =
      first_row(static_cast<std::byte*>(view_.kv.v) + needle_offset_bytes(token));
  const std::vector<float> output = first_row(view_.out);
  // Values have unit deviation, so any other token's would differ by far more.
  return std::equal(value.begin(), value.end(), output.begin(),
                    [](float a, float b) { return std::abs(a - b) < 0.02F; });
}

}  // namespace headroom
