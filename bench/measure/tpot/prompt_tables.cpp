#include "bench/measure/tpot/prompt_tables.hpp"

#include <algorithm>
#include <random>

namespace headroom {
namespace {

/// Where each prompt starts when they lie end to end, and then where the last one ends.
std::vector<int64_t> prompt_starts(const Problem& prompts) {
  std::vector<int64_t> starts{0};
  for (int64_t request = 0; request < prompts.batch; ++request)
    starts.push_back(starts.back() + prompts.length(request));
  return starts;
}

}  // namespace

Prompts::Prompts(const Workload& workload) : chunks(chunks_of(workload)) {
  const NetworkShape& shape = *workload.network;
  const std::vector<int64_t> starts = prompt_starts(workload.prompts);
  std::vector<int> numbers(shape.whole ? starts.back() : 0);
  std::mt19937 random;
  for (int& token : numbers) token = static_cast<int>(random() % shape.vocabulary);
  tokens = Buffer::from(numbers);

  const int64_t rows_per_request = shape.step_rows / workload.prompts.batch;
  std::vector<int> rows;
  for (const Chunk& chunk : chunks) {
    const int64_t first_row = std::ssize(rows);
    for (int64_t request = chunk.first_request; request < chunk.first_request + chunk.requests; ++request) {
      const int64_t last = starts[request + 1] - 1 - chunk.first_token;
      if (last < chunk.tokens) rows.insert(rows.end(), rows_per_request, static_cast<int>(last));
    }
    endings.push_back({first_row, std::ssize(rows) - first_row});
  }
  last_rows = Buffer::from(rows);
}

ChunkTables::ChunkTables(const Problem& prompts, const std::vector<Chunk>& chunks, const Problem& prefill)
    : problem_(prefill) {
  const std::vector<int64_t> starts = prompt_starts(prompts);
  std::vector<int> tables;
  for (const Chunk& chunk : chunks) {
    const int64_t first = first_requests_.emplace_back(first_request_of_call(prompts, chunk, prefill.batch));
    for (int64_t request = first; request < first + prefill.batch; ++request) {
      const int64_t so_far =
          std::clamp<int64_t>(chunk.first_token + chunk.tokens - starts[request], 0, prompts.length(request));
      tables.push_back(static_cast<int>(prefill.attention == Attention::cross ? prefill.context : so_far));
    }
    for (int64_t request = first; request <= first + prefill.batch; ++request)
      tables.push_back(
          static_cast<int>(std::clamp<int64_t>(starts[request] - chunk.first_token, 0, chunk.tokens)));
  }
  tables_ = Buffer::from(tables);
}

AttentionTensors ChunkTables::tensors(std::size_t chunk, KvCache cache, int64_t caches_per_request) const {
  if (cache.page_table != nullptr) {
    cache.pages_per_sequence *= static_cast<int>(caches_per_request);
    cache.page_table += first_requests_[chunk] * cache.pages_per_sequence;
  } else {
    cache.page_stride *= caches_per_request;
    const int64_t rows = first_requests_[chunk] * cache.page_stride;
    cache.k = static_cast<uint16_t*>(cache.k) + rows * problem_.key_size();
    cache.v = static_cast<uint16_t*>(cache.v) + rows * problem_.value_size();
  }
  cache.lengths = tables_.data<int>() + chunk * (2 * problem_.batch + 1);
  return {.q_token_stride = problem_.heads.q, .first_query = cache.lengths + problem_.batch, .kv = cache};
}

}  // namespace headroom
