#include "kernels/plan/tensor_sizes.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/kv/latent_layout.hpp"
#include "kernels/plan/key_lists.hpp"

namespace headroom {
namespace {

/// The channels that the cache stores for one head of one token.
int64_t stored_channels(const Problem& problem) { return problem.key_size() + problem.stored_value_size(); }

/// The scales of Q, K and V together, which only FP8 inputs have.
int64_t input_scale_bytes(const Problem& problem) {
  return problem.fp8_inputs ? checked_product({3, problem.batch, problem.heads.kv, sizeof(float)}) : 0;
}

/// The tokens of the shared pages, once for each request that has them but the first.
int64_t repeated_tokens(const Problem& problem) {
  if (problem.prefix_pages() == 0) return 0;
  const int64_t sharers =
      problem.sum_over_requests([](int64_t length) { return int64_t{length > 0 ? 1 : 0}; });
  return std::max<int64_t>(sharers - 1, 0) * problem.prefix_pages() * problem.page_tokens;
}

/// The tokens of a full seeded list. Its last entry is the query's own, of which it sees half on average.
double listed_tokens(const Problem& problem) {
  const auto block = static_cast<double>(problem.top_block);
  return static_cast<double>(seeded_list_entries(problem.top_k, problem.top_k)) * block - (block - 1) / 2;
}

/// How many of a request's tokens its seeded lists name between them, on average.
int64_t tokens_in_any_list(const Problem& problem, int64_t length) {
  const auto tokens = static_cast<double>(length);
  const double unlisted = std::max(1 - listed_tokens(problem) / std::max(tokens, 1.0), 0.0);
  const auto lists = static_cast<double>(problem.query_tokens(length) * problem.beams);
  return std::llround(tokens * (1 - std::pow(unlisted, lists)));
}

/// Of one sequence.
double visible_pairs(const Problem& problem, const RequestRun& run) {
  const auto queries = static_cast<double>(run.new_tokens);
  const auto keys = static_cast<double>(run.tokens);
  if (!problem.causal()) return queries * keys;
  const double window = problem.top_k > 0    ? listed_tokens(problem)
                        : problem.window > 0 ? static_cast<double>(problem.window)
                                             : keys;
  const auto pairs_before = [&](double position) {
    const double ramp = std::min(position, window);
    return ramp * ramp / 2 + (position - ramp) * window;
  };
  const double chunk = problem.chunked > 0 ? static_cast<double>(problem.chunked) : keys + 1;
  const auto pairs_in_chunks = [&](double position) {
    return std::floor(position / chunk) * pairs_before(chunk) + pairs_before(std::fmod(position, chunk));
  };
  return pairs_in_chunks(keys) - pairs_in_chunks(keys - queries);
}

}  // namespace

int64_t cached_sequences(const Problem& problem) {
  return problem.has_beam_tokens() ? problem.sequences() : problem.batch;
}

int64_t shared_pages(const Problem& problem, int64_t length) {
  return problem.has_beam_tokens() ? (length - problem.own_tokens(length)) / problem.page_tokens
                                   : ceil_div(length, problem.page_tokens);
}

int64_t ring_pages(const Problem& problem) {
  // The tokens that are kept need not start where a page does.
  return problem.kept_tokens > 0 ? ceil_div(problem.kept_tokens - 1, problem.page_tokens) + 1
                                 : ceil_div(problem.context, problem.page_tokens);
}

int64_t request_pages(const Problem& problem, int64_t length) {
  const int64_t pages = ceil_div(length, problem.page_tokens);
  const int64_t shared = shared_pages(problem, length);
  return std::min(shared, ring_pages(problem)) + problem.beams * (pages - shared);
}

int64_t cache_rows(const Problem& problem) {
  if (problem.layout == Layout::contiguous) {
    return checked_product({cached_sequences(problem), problem.context, problem.heads.kv});
  }
  const int64_t tokens = problem.sum_over_requests([&](int64_t length) {
    return problem.layout == Layout::packed ? length : request_pages(problem, length) * problem.page_tokens;
  });
  return checked_product({tokens - repeated_tokens(problem), problem.heads.kv});
}

int64_t kvarn_pages(const Problem& problem) {
  if (problem.layout == Layout::contiguous) return problem.batch * kvarn::packed_groups(problem.context);
  return problem.sum_over_requests(kvarn::packed_groups);
}

int64_t kvarn_record_bytes(const Problem& problem, int bits) {
  return checked_product(
      {kvarn_pages(problem), problem.heads.kv, problem.heads.size / kvarn::kSide, kvarn::record_bytes(bits)});
}

int64_t kvarn_unpacked_bytes(const Problem& problem) {
  return checked_product(
      {problem.batch, problem.heads.kv, kvarn::kUnpackedSlots, problem.heads.size, kElementBytes});
}

int64_t stored_bytes(const Problem& problem, int64_t tokens) {
  const KvFormat& kv = problem.kv;
  if (kv.kind == KvFormat::Kind::fp8 && problem.values == Values::latent)
    return tokens * latent::fp8_entry_bytes(problem.key_size(), problem.value_size());
  const int64_t groups = kv.kind == KvFormat::Kind::kvarn ? kvarn::packed_groups(tokens) : 0;
  const int64_t group_bytes =
      problem.heads.size / kvarn::kSide * (kvarn::record_bytes(kv.k_bits) + kvarn::record_bytes(kv.v_bits));
  const int64_t value_bytes = kv.kind == KvFormat::Kind::fp8 ? 1 : problem.input_bytes();
  return groups * group_bytes + (tokens - groups * kvarn::kSide) * stored_channels(problem) * value_bytes;
}

int64_t cache_bytes(const Problem& problem) {
  if (problem.kv.kind != KvFormat::Kind::kvarn)
    return checked_product({cache_rows(problem), stored_bytes(problem, 1)});
  return checked_sum({kvarn_record_bytes(problem, problem.kv.k_bits),
                      kvarn_record_bytes(problem, problem.kv.v_bits), 2 * kvarn_unpacked_bytes(problem)});
}

int64_t query_count(const Problem& problem, Phase phase) {
  if (phase == Phase::decode) return checked_product({problem.sequences(), problem.q_len});
  int64_t queries = 0;
  problem.for_each_run([&](const RequestRun& run) { queries += run.count * run.new_tokens; });
  return queries;
}

int64_t activation_bytes(const Problem& problem, Phase phase) {
  const int64_t row_bytes = problem.key_size() * problem.input_bytes() +
                            problem.value_size() * kElementBytes + (problem.lse ? sizeof(float) : 0);
  return checked_sum({checked_product({query_count(problem, phase), problem.heads.q, row_bytes}),
                      list_bytes(problem, phase), input_scale_bytes(problem)});
}

int64_t list_bytes(const Problem& problem, Phase phase) {
  return checked_product({query_count(problem, phase), problem.heads.kv, problem.top_k, sizeof(int32_t)});
}

int64_t score_matrix_bytes(const Problem& problem) {
  const double scores = static_cast<double>(problem.sequences() * problem.heads.q) *
                        static_cast<double>(problem.q_len * problem.context);
  return static_cast<int64_t>(std::min(scores * kElementBytes, 0x1p62));
}

double unique_bytes(const Problem& problem, Phase phase) {
  const int64_t shared = problem.prefix_pages() * problem.page_tokens;
  int64_t head_bytes = 0;
  int64_t visible_shared = 0;
  problem.for_each_run([&](const RequestRun& run) {
    if (run.new_tokens == 0) return;
    const int64_t in_reach = problem.visible_tokens(run.tokens, run.new_tokens);
    const int64_t visible = problem.top_k > 0 ? tokens_in_any_list(problem, run.tokens) : in_reach;
    const int64_t of_prefix = problem.top_k > 0 ? 0 : std::max<int64_t>(shared - (run.tokens - in_reach), 0);
    const int64_t of_beams = (problem.beams - 1) * std::min(problem.own_tokens(run.tokens), visible);
    visible_shared = std::max(visible_shared, of_prefix);
    head_bytes += run.count * stored_bytes(problem, visible - of_prefix + of_beams);
  });
  head_bytes += stored_bytes(problem, visible_shared);
  return static_cast<double>(head_bytes * problem.heads.kv + activation_bytes(problem, phase));
}

double flops(const Problem& problem) {
  double pairs = 0;
  problem.for_each_run(
      [&](const RequestRun& run) { pairs += static_cast<double>(run.count) * visible_pairs(problem, run); });
  return 2 * pairs *
         static_cast<double>(problem.beams * problem.heads.q * (problem.key_size() + problem.value_size()));
}

}  // namespace headroom
