#include "kernels/reference/seeded_tensors.hpp"

#include <cmath>
#include <numeric>
#include <random>
#include <utility>

#include "kernels/kv/fp8_range.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/random_fill.hpp"
#include "kernels/reference/seeded_lists.hpp"
#include "kernels/reference/sparse_pattern.hpp"

namespace headroom {
namespace {

/// With unit keys this is also the scores' deviation:
/// a few keys of thousands then carry most of a row's weight.
constexpr float kQueryDeviation = 2.5F;

// FP8's scales. No seeded value is past six deviations, and a needle is a key as wide as a query.
constexpr float kLargestValue = 6;
constexpr float kLargestKey = kLargestValue * kQueryDeviation;

/// A model with a scale of its own has queries to match, so its scores are spread like any other's.
float query_deviation(const Problem& problem, const Seeding& seeding) {
  const bool is_plain = seeding.pattern == Pattern::random && !seeding.needle;
  if (problem.scores.scale == 0 || !is_plain) return kQueryDeviation;
  return kQueryDeviation / (problem.scores.scale * std::sqrt(static_cast<float>(problem.key_size())));
}

/// At any context, a sink takes from a hundredth to most of a full row's weight. They are multiples of 1/8,
/// which a backend can hold in bf16.
std::vector<float> draw_sinks(const Problem& problem, uint64_t seed) {
  std::mt19937_64 random(seed);
  const float lowest = std::round(std::log(static_cast<float>(problem.most_attended_tokens()))) - 2;
  std::vector<float> sinks(problem.scores.sinks ? problem.heads.q : 0);
  for (float& sink : sinks) sink = lowest + static_cast<float>(random() % 56) / 8;
  return sinks;
}

}  // namespace

SeededTensors::SeededTensors(const BatchTables& tables, const Seeding& seeding, cudaStream_t stream)
    : tables_(&tables), seeding_(seeding), view_(tables.on_device()) {
  const Problem& problem = tables.problem();
  const Heads& heads = problem.heads;
  const int64_t key_bytes = problem.key_size() * kElementBytes;
  const int64_t query_rows = tables.first_query(problem.batch) * heads.q;
  const int64_t rows = cache_rows(problem);

  // Packed, a token is [Q heads, if they are here][K heads][V heads]. Otherwise all of V follows all of K.
  const bool one_tensor = tables.packs_queries();
  cache_ = Buffer((rows + (one_tensor ? query_rows : 0)) * key_bytes +
                  rows * problem.stored_value_size() * kElementBytes);
  queries_ = Buffer(one_tensor ? 0 : query_rows * key_bytes);
  output_ = Buffer(query_rows * problem.value_size() * kElementBytes);
  sinks_ = Buffer::from(draw_sinks(problem, seeding.seed));
  log_sums_ = Buffer(problem.lse ? query_rows * int64_t{sizeof(float)} : 0);
  std::byte* k = cache_.data() + (one_tensor ? heads.q * key_bytes : 0);
  view_.q = one_tensor ? cache_.data() : queries_.data();
  view_.kv.k = k;
  view_.kv.v =
      problem.values == Values::latent ? k : k + (tables.packs_values() ? heads.kv : rows) * key_bytes;
  view_.out = output_.data();
  view_.sinks = sinks_.data<float>();
  view_.lse = log_sums_.data<float>();
  lists_ = Buffer(list_bytes(problem, tables.phase()));
  view_.lists = lists();

  unquantised_ = view_;
  if (problem.kv.quantised()) lay_out_quantised_cache(stream);
  if (problem.fp8_inputs) lay_out_fp8_inputs(stream);
  reseed(seeding.seed, stream);
}

void SeededTensors::reseed(uint64_t seed, cudaStream_t stream) const {
  const Problem& problem = tables_->problem();
  const Heads& heads = problem.heads;
  void* q = const_cast<void*>(unquantised_.q);
  cache_.fill(kNanByte, stream);
  fill_cache(problem, unquantised_.kv, {problem.dtype, 2 * seed}, stream);
  fill_runs(q, tables_->first_query(problem.batch), heads.q * heads.size,
            unquantised_.q_token_stride * heads.size,
            {problem.dtype, 2 * seed + 1, query_deviation(problem, seeding_)}, stream);
  if (problem.top_k > 0) fill_lists(*tables_, lists(), seeding_.seed, stream);
  if (seeding_.pattern == Pattern::sparse)
    impose_sparse_pattern(*tables_, unquantised_, kQueryDeviation, stream);
  if (const auto needle = seeding_.needle) {
    const int64_t key_bytes = problem.key_size() * kElementBytes;
    check(cudaMemcpyAsync(static_cast<std::byte*>(unquantised_.kv.k) + needle_row(*needle) * key_bytes, q,
                          key_bytes, cudaMemcpyDeviceToDevice, stream),
          "planting the needle");
  }
  poison_output(stream);
  quantise(Tokens::all, stream);
  if (problem.fp8_inputs) quantise_inputs(*tables_, seeding_.fp8, unquantised_, view_, stream);
}

uint64_t SeededTensors::input_digest(cudaStream_t stream) const {
  std::vector<const Buffer*> inputs = tables_->device_tables();
  inputs.insert(inputs.end(),
                {&queries_, &cache_, &quantised_cache_, &sinks_, &lists_, &quantised_queries_, &scales_});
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
  if (problem.values == Values::latent) {
    kv.k = kv.v = next;
    return;
  }
  if (problem.kv.kind == KvFormat::Kind::fp8) {
    kv.k = take(cache_rows(problem) * problem.key_size());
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

/// Each code lies half as far into its buffer as its 16-bit value does.
void SeededTensors::lay_out_fp8_inputs(cudaStream_t stream) {
  quantised_cache_ = Buffer(cache_.bytes() / kElementBytes);
  quantised_cache_.fill(kNanByte, stream);
  quantised_queries_ = Buffer(queries_.bytes() / kElementBytes);
  const auto codes_of = [&](const void* values) {
    return quantised_cache_.data() + (static_cast<const std::byte*>(values) - cache_.data()) / kElementBytes;
  };
  view_.q = tables_->packs_queries() ? codes_of(unquantised_.q) : quantised_queries_.data();
  view_.kv.k = codes_of(unquantised_.kv.k);
  view_.kv.v = codes_of(unquantised_.kv.v);

  const Problem& problem = tables_->problem();
  const int64_t pitch =
      round_up<int64_t>(problem.batch * problem.heads.kv, 4);  // Libraries ask for 16-byte alignment.
  scales_ = Buffer(3 * pitch * int64_t{sizeof(float)});
  scales_.fill(kNanByte, stream);
  view_.q_scales = scales_.data<float>();
  view_.k_scales = view_.q_scales + pitch;
  view_.v_scales = view_.k_scales + pitch;
}

int64_t SeededTensors::needle_row(int64_t token) const {
  const Problem& problem = tables_->problem();
  const KvCache kv = tables_->on_host();
  const int64_t generated = token - (problem.length(0) - problem.own_tokens(problem.length(0)));
  const int beam = generated >= 0 ? kv.beam_sources[generated] : 0;
  return kv.row_of(beam, 0, static_cast<int>(token));
}

bool SeededTensors::needle_retrieved(int64_t token, cudaStream_t stream) const {
  const Problem& problem = tables_->problem();
  const auto first_row = [&](const void* tensor) {
    return read_rows(tensor, problem.dtype, problem.value_size(), {0}, stream);
  };
  const std::vector<float> value = first_row(static_cast<std::byte*>(unquantised_.kv.v) +
                                             needle_row(token) * problem.value_pitch() * kElementBytes);
  const std::vector<float> output = first_row(view_.out);
  // By angle, which survives quantisation: any other token's value is at about a right angle to this one.
  const auto dot = [](const std::vector<float>& a, const std::vector<float>& b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  return dot(value, output) >
         (problem.kv.quantised() ? 0.8 : 0.999) * std::sqrt(dot(value, value) * dot(output, output));
}

}  // namespace headroom
