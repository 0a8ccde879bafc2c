#include "kernels/reference/seeded_tensors.hpp"

#include <cmath>
#include <numeric>
#include <utility>

#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/random_fill.hpp"
#include "kernels/reference/sparse_pattern.hpp"

namespace headroom {
namespace {

/// With unit keys this is also the scores' deviation:
/// a few keys of thousands then carry most of a row's weight.
constexpr float kQueryDeviation = 2.5F;

// FP8's scales. No seeded value is past six deviations, and a needle is a key as wide as a query.
constexpr float kLargestFp8 = 448;
constexpr float kLargestValue = 6;
constexpr float kLargestKey = kLargestValue * kQueryDeviation;

}  // namespace

SeededTensors::SeededTensors(const BatchTables& tables, const Seeding& seeding, cudaStream_t stream)
    : tables_(&tables), seeding_(seeding), view_(tables.on_device()) {
  const Problem& problem = tables.problem();
  const Heads& heads = problem.heads;
  const int64_t row_bytes = heads.size * kElementBytes;
  const int64_t queries = tables.first_query(problem.batch);
  const int64_t query_bytes = queries * heads.q * row_bytes;

  // Packed, a token is [Q heads, if they are here][K heads][V heads]. Otherwise all of V follows all of K.
  const bool one_tensor = tables.packs_queries();
  cache_ = Buffer(2 * cache_rows(problem) * row_bytes + (one_tensor ? query_bytes : 0));
  queries_ = Buffer(one_tensor ? 0 : query_bytes);
  output_ = Buffer(query_bytes);
  std::byte* q = one_tensor ? cache_.data() : queries_.data();
  std::byte* k = cache_.data() + (one_tensor ? heads.q * row_bytes : 0);
  view_.q = q;
  view_.kv.k = k;
  view_.kv.v = k + (problem.layout == Layout::packed ? heads.kv : cache_rows(problem)) * row_bytes;
  view_.out = output_.data();

  unquantised_ = view_;
  if (problem.kv.quantised()) lay_out_quantised_cache(stream);
  reseed(seeding.seed, stream);
}

void SeededTensors::reseed(uint64_t seed, cudaStream_t stream) const {
  const Problem& problem = tables_->problem();
  const Heads& heads = problem.heads;
  void* q = const_cast<void*>(unquantised_.q);
  cache_.fill(kNanByte, stream);
  fill_cache(problem, unquantised_.kv, {problem.dtype, 2 * seed}, stream);
  fill_runs(q, tables_->first_query(problem.batch), heads.q * heads.size,
            unquantised_.q_token_stride * heads.size, {problem.dtype, 2 * seed + 1, kQueryDeviation}, stream);
  if (seeding_.pattern == Pattern::sparse)
    impose_sparse_pattern(*tables_, unquantised_, kQueryDeviation, stream);
  if (const auto needle = seeding_.needle) {
    check(cudaMemcpyAsync(static_cast<std::byte*>(unquantised_.kv.k) + needle_offset_bytes(*needle), q,
                          heads.size * kElementBytes, cudaMemcpyDeviceToDevice, stream),
          "planting the needle");
  }
  poison_output(stream);
  quantise(Tokens::all, stream);
}

uint64_t SeededTensors::input_digest(cudaStream_t stream) const {
  std::vector<const Buffer*> inputs = tables_->device_tables();
  inputs.insert(inputs.end(), {&queries_, &cache_, &quantised_cache_});
  return digest_of(inputs, stream);
}

void SeededTensors::quantise(Tokens tokens, cudaStream_t stream) const {
  const Problem& problem = tables_->problem();
  if (!problem.kv.quantised()) return;
  (problem.kv.kind == KvFormat::Kind::fp8 ? quantise_fp8 : quantise_kvarn)(problem, tokens, unquantised_.kv,
                                                                           view_.kv, stream);
}

void SeededTensors::lay_out_quantised_cache(cudaStream_t stream) {
  const Problem& problem = tables_->problem();
  quantised_cache_ = Buffer(cache_bytes(problem));
  quantised_cache_.fill(kNanByte, stream);
  std::byte* next = quantised_cache_.data();
  const auto take = [&](int64_t bytes) { return std::exchange(next, next + bytes); };
  KvCache& kv = view_.kv;
  if (problem.kv.kind == KvFormat::Kind::fp8) {
    kv.k = take(quantised_cache_.bytes() / 2);
    kv.v = next;
    kv.k_scale = kLargestKey / kLargestFp8;
    kv.v_scale = kLargestValue / kLargestFp8;
    return;
  }
  kv = tables_->kvarn_on_device();
  kv.k = take(kvarn_record_bytes(problem, problem.kv.k_bits));
  kv.v = take(kvarn_record_bytes(problem, problem.kv.v_bits));
  kv.unpacked_k = take(kvarn_unpacked_bytes(problem));
  kv.unpacked_v = next;
}

int64_t SeededTensors::needle_offset_bytes(int64_t token) const {
  const Problem& problem = tables_->problem();
  const KvCache kv = tables_->on_host();
  const int64_t generated = token - (problem.length(0) - problem.own_tokens(problem.length(0)));
  const int beam = generated >= 0 ? kv.beam_sources[generated] : 0;
  return kv.row_of(beam, 0, static_cast<int>(token)) * problem.heads.size * kElementBytes;
}

bool SeededTensors::needle_retrieved(int64_t token, cudaStream_t stream) const {
  const Problem& problem = tables_->problem();
  const auto first_row = [&](const void* tensor) {
    return read_rows(tensor, problem.dtype, problem.heads.size, {0}, stream);
  };
  const std::vector<float> value =
      first_row(static_cast<std::byte*>(unquantised_.kv.v) + needle_offset_bytes(token));
  const std::vector<float> output = first_row(view_.out);
  // By angle, which survives quantisation: any other token's value is at about a right angle to this one.
  const auto dot = [](const std::vector<float>& a, const std::vector<float>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  return dot(value, output) >
         (problem.kv.quantised() ? 0.8 : 0.999) * std::sqrt(dot(value, value) * dot(output, output));
}

}  // namespace headroom
