// Growing a cache: one thread moves 16 bytes of K and 16 of V.

#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/kv/append.hpp"
#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

struct AppendParams {
  KvCache cache;
  const uint4* new_kv;
  int batch;
  int beams;
  int q_len;
  int kv_heads;
  int key_chunks;
  int value_chunks;  ///< 0 where the values are not stored.
};

__global__ void kv_append(const AppendParams p) {
  let_next_kernel_start();
  const int64_t index = thread_in_grid();
  const int row_chunks = max(p.key_chunks, p.value_chunks);
  const int chunk = index % row_chunks;
  const int head = index / row_chunks % p.kv_heads;
  const int64_t new_token = index / row_chunks / p.kv_heads;
  const int64_t sequence = new_token / p.q_len;
  if (sequence >= p.batch * p.beams) return;
  const int token = p.cache.lengths[sequence / p.beams] - p.q_len + new_token % p.q_len;
  if (token < 0) return;

  const int64_t row = p.cache.row_of(sequence, head, token);
  const auto move = [&](void* cache, const uint4* heads, int chunks) {
    if (chunk < chunks) static_cast<uint4*>(cache)[row * chunks + chunk] = heads[head * chunks + chunk];
  };
  const uint4* keys = p.new_kv + new_token * p.kv_heads * (p.key_chunks + p.value_chunks);
  move(p.cache.k, keys, p.key_chunks);
  move(p.cache.v, keys + p.kv_heads * p.key_chunks, p.value_chunks);
}

__global__ void kv_advance(const AppendParams p) {
  const int request = thread_in_grid();
  if (request < p.batch) p.cache.lengths[request] += p.q_len;
}

namespace {

void launch_on_cache(const Step& step, const Problem& problem, const KvCache& cache, const void* new_kv,
                     cudaStream_t stream) {
  static const Kernels kernels{{kKvAppend, kv_append}, {kKvAdvance, kv_advance}};
  const AppendParams params{cache,
                            static_cast<const uint4*>(new_kv),
                            static_cast<int>(problem.batch),
                            static_cast<int>(problem.beams),
                            static_cast<int>(problem.q_len),
                            static_cast<int>(problem.heads.kv),
                            static_cast<int>(problem.key_size() * kElementBytes / sizeof(uint4)),
                            static_cast<int>(problem.stored_value_size() * kElementBytes / sizeof(uint4))};
  launch(step, kernels, &params, stream);
}

}  // namespace

void advance_lengths(const Problem& problem, const KvCache& cache, cudaStream_t stream) {
  launch_on_cache(plan_advance(problem), problem, cache, nullptr, stream);
}

void append_tokens(const Problem& problem, const KvCache& cache, const void* new_kv, cudaStream_t stream) {
  launch_on_cache(plan_append(problem), problem, cache, new_kv, stream);
}

}  // namespace headroom
