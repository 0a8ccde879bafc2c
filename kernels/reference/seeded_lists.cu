#include "kernels/model/token_place.cuh"
#include "kernels/plan/key_lists.hpp"
#include "kernels/reference/grid_stride.cuh"
#include "kernels/reference/mix_bits.cuh"
#include "kernels/reference/seeded_lists.hpp"

namespace headroom {
namespace {

/// It is larger than any list, so its multiples shuffle one.
constexpr uint64_t kPrime = 2'654'435'761;

struct Lists {
  int* entries;
  TokenPlaces queries;
  int64_t count;
  int kv_heads;
  int top_k;
  int top_block;
  uint64_t seed;
};

__global__ void seed_lists(const Lists lists) {
  for (int64_t i = thread_in_grid(); i < lists.count * lists.top_k; i += threads_in_grid()) {
    const int64_t list = i / lists.top_k;
    const int64_t candidates =
        ceil_div(max(lists.queries[list / lists.kv_heads].position + 1, 0), lists.top_block);
    const int64_t used = seeded_list_entries(lists.top_k, candidates);
    const int64_t stretch =
        (i % lists.top_k * kPrime + (mix_bits(list + (lists.seed << 44)) >> 32)) % lists.top_k;
    int64_t entry = stretch + 1 == used ? candidates - 1 : -1;
    if (stretch + 1 < used) {
      const int64_t first = stretch * (candidates - 1) / (used - 1);
      const int64_t end = (stretch + 1) * (candidates - 1) / (used - 1);
      entry = first + mix_bits(i + (~lists.seed << 44)) % (end - first);
    }
    lists.entries[i] = static_cast<int>(entry);
  }
}

}  // namespace

void fill_lists(const BatchTables& tables, int* lists, uint64_t seed, cudaStream_t stream) {
  const Problem& problem = tables.problem();
  const AttentionTensors tensors = tables.on_device();
  const Lists params{lists,
                     TokenPlaces(problem, tensors.kv, tensors.first_query),
                     tables.first_query(problem.batch) * problem.heads.kv,
                     static_cast<int>(problem.heads.kv),
                     static_cast<int>(problem.top_k),
                     static_cast<int>(problem.top_block),
                     seed};
  launch_strided("seeding the lists of keys", stream, seed_lists, params);
}

}  // namespace headroom
