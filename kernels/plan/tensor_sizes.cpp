#include "kernels/plan/tensor_sizes.hpp"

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

int64_t cache_bytes(const Problem& problem) {
  return checked_product({2, cache_rows(problem), problem.heads.size, kElementBytes});
}

}  // namespace headroom
