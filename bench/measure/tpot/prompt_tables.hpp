#pragma once

#include "bench/planning/prefill.hpp"
#include "bench/planning/workload.hpp"
#include "kernels/kv/kv_cache.hpp"
#include "kernels/runtime/buffer.hpp"

namespace headroom {

/// A batch's prompts on the device: seeded token numbers, and where each chunk leaves a prompt's last token.
class Prompts {
 public:
  explicit Prompts(const Workload& workload);

  /// The rows of a decode step whose prompts end in a chunk.
  struct Ending {
    int64_t first_row;
    int64_t rows;
  };

  [[nodiscard]] const std::vector<Chunk>& chunks() const { return chunks_; }
  [[nodiscard]] Ending ending_in(std::size_t chunk) const { return endings_[chunk]; }
  [[nodiscard]] const Buffer& tokens() const { return tokens_; }
  /// For each row of a decode step: its prompt's last token, counted within its chunk.
  [[nodiscard]] const int* last_rows() const { return last_rows_.data<int>(); }

 private:
  std::vector<Chunk> chunks_;
  std::vector<Ending> endings_;
  Buffer tokens_;
  Buffer last_rows_;
};

/// A chunk's call has room for `requests` requests, which start here. Those outside the chunk have no
/// queries.
inline int64_t first_request_of_call(const Problem& prompts, const Chunk& chunk, int64_t requests) {
  return std::min(chunk.first_request, prompts.batch - requests);
}

/// What tells one FMHA problem which tokens each chunk has.
class ChunkTables {
 public:
  /// `prefill` is from `prefill_problem`.
  ChunkTables(const Problem& prompts, const std::vector<Chunk>& chunks, const Problem& prefill);

  /// One chunk's call over `cache`, a decode cache with `caches_per_request` sequences to a request. The
  /// prompt is the first one's.
  [[nodiscard]] AttentionTensors tensors(std::size_t chunk, KvCache cache, int64_t caches_per_request) const;

 private:
  Problem problem_;
  std::vector<int64_t> first_requests_;
  Buffer tables_;  ///< For each chunk, the lengths and then the first queries.
};

}  // namespace headroom
