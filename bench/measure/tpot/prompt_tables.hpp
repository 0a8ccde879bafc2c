#pragma once

#include "bench/planning/prefill.hpp"
#include "bench/planning/workload.hpp"
#include "kernels/kv/kv_cache.hpp"
#include "kernels/runtime/buffer.hpp"

namespace headroom {

/// A batch's prompts on the device: seeded token numbers, and where each chunk leaves a prompt's last token.
struct Prompts {
  explicit Prompts(const Workload& workload);

  /// The rows of a decode step whose prompts end in a chunk.
  struct Ending {
    int64_t first_row;
    int64_t rows;
  };

  std::vector<Chunk> chunks;
  std::vector<Ending> endings;  ///< For each chunk.
  Buffer tokens;
  Buffer last_rows;  ///< For each row of a decode step: its prompt's last token, counted within its chunk.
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
