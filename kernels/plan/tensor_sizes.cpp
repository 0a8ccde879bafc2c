#include "kernels/plan/tensor_sizes.hpp"

#include "kernels/kv/kvarn_layout.hpp"

namespace headroom {

int64_t cached_sequences(const Problem& problem) {
  return problem.has_beam_tokens() ? problem.sequences() : problem.batch;
}

int64_t request_pages(const Problem& problem, int64_t length) {
  const int64_t pages = ceil_div(length, problem.page_tokens);
  if (!problem.has_beam_tokens()) return pages;
  const int64_t prompt_pages = (length - problem.own_tokens(length)) / problem.page_tokens;
  return prompt_pages + problem.beams * (pages - prompt_pages);
}

int64_t cache_rows(const Problem& problem) {
  if (problem.layout == Layout::contiguous) {
    return checked_product({cached_sequences(problem), problem.context, problem.heads.kv});
  }
  const int64_t tokens = problem.sum_over_requests([&](int64_t length) {
    return problem.layout == Layout::packed ? length : request_pages(problem, length) * problem.page_tokens;
  });
  return checked_product({tokens, problem.heads.kv});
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
  const int64_t groups = kv.kind == KvFormat::Kind::kvarn ? kvarn::packed_groups(tokens) : 0;
  const int64_t group_bytes =
      problem.heads.size / kvarn::kSide * (kvarn::record_bytes(kv.k_bits) + kvarn::record_bytes(kv.v_bits));
  const int64_t value_bytes = kv.kind == KvFormat::Kind::fp8 ? 1 : kElementBytes;
  return groups * group_bytes + 2 * (tokens - groups * kvarn::kSide) * problem.heads.size * value_bytes;
}

int64_t cache_bytes(const Problem& problem) {
  if (problem.kv.kind != KvFormat::Kind::kvarn)
    return checked_product({cache_rows(problem), stored_bytes(problem, 1)});
  return checked_sum({kvarn_record_bytes(problem, problem.kv.k_bits),
                      kvarn_record_bytes(problem, problem.kv.v_bits), 2 * kvarn_unpacked_bytes(problem)});
}

}  // namespace headroom
