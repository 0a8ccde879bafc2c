// A small, slow, correct split-KV decode, as a Headroom plug-in to start from.
//
//   cmake -S . -B build && cmake --build build
//   headroom run --op decode --context 1K,64K --backend headroom,build/libsimple.so

#include <cuda_bf16.h>
#include <headroom_plugin.h>

namespace simple {

constexpr int kSplitTokens = 256;
constexpr int kMostChannels = 256;

/// Attention over one split of one row's keys: the unnormalised output, and what normalises it.
struct Partial {
  float output[kMostChannels];
  float max;
  float sum;
};

/// A warp takes one split of one query head of one request. A lane takes every 32nd channel.
__global__ void attend_split(const headroom_problem p, const headroom_call c) {
  const int request = blockIdx.x / p.q_heads;
  const int kv_head = blockIdx.x % p.q_heads / (p.q_heads / p.kv_heads);
  const auto* q = static_cast<const __nv_bfloat16*>(c.q) + int64_t{blockIdx.x} * p.head_size;
  const int first = blockIdx.y * kSplitTokens;

  float output[kMostChannels / 32] = {};
  float max = -1e30f;
  float sum = 0;
  for (int token = first; token < min(first + kSplitTokens, c.lengths[request]); ++token) {
    const int page = c.page_table[int64_t{request} * c.pages_per_sequence + token / c.page_tokens];
    const int64_t row =
        page * c.page_stride + kv_head * c.head_stride + token % c.page_tokens * c.token_stride;
    const auto* k = static_cast<const __nv_bfloat16*>(c.k) + row * p.head_size;
    const auto* v = static_cast<const __nv_bfloat16*>(c.v) + row * p.head_size;

    float score = 0;
    for (int i = threadIdx.x; i < p.head_size; i += 32) score += float{q[i]} * float{k[i]};
    for (int lanes = 16; lanes > 0; lanes /= 2) score += __shfl_xor_sync(~0U, score, lanes);
    score *= rsqrtf(p.head_size);

    const float fade = expf(fminf(max - score, 0));
    max = fmaxf(max, score);
    const float weight = expf(score - max);
    sum = sum * fade + weight;
    for (int i = 0; i < kMostChannels / 32; ++i) {
      const int channel = 32 * i + threadIdx.x;
      if (channel < p.head_size) output[i] = output[i] * fade + weight * float{v[channel]};
    }
  }

  Partial& partial = static_cast<Partial*>(c.workspace)[int64_t{blockIdx.x} * gridDim.y + blockIdx.y];
  for (int i = 0; i < kMostChannels / 32; ++i) partial.output[32 * i + threadIdx.x] = output[i];
  if (threadIdx.x == 0) partial.max = max, partial.sum = sum;
}

/// A block takes a row, and a thread a channel.
__global__ void merge_splits(const headroom_call c, int splits) {
  const Partial* partials = static_cast<const Partial*>(c.workspace) + int64_t{blockIdx.x} * splits;
  float max = -1e30f;
  for (int i = 0; i < splits; ++i) max = fmaxf(max, partials[i].max);
  float output = 0;
  float sum = 0;
  for (int i = 0; i < splits; ++i) {
    const float weight = expf(partials[i].max - max);
    output += weight * partials[i].output[threadIdx.x];
    sum += weight * partials[i].sum;
  }
  static_cast<__nv_bfloat16*>(c.out)[int64_t{blockIdx.x} * blockDim.x + threadIdx.x] = output / sum;
}

// The splits are the grid's y, which ends at 65,535: a cliff for `headroom find`.
int splits_of(const headroom_problem& p) { return (p.context + kSplitTokens - 1) / kSplitTokens; }

const char* plan(const headroom_problem* p, headroom_plan* plan) {
  if (p->op != HEADROOM_DECODE || p->q_len > 1 || p->beams > 1 || p->window > 0)
    return "it decodes one token, with no beams and no window";
  if (p->dtype != HEADROOM_BF16 || p->layout != HEADROOM_PAGED) return "it reads a paged bf16 cache";
  if (p->head_size > kMostChannels) return "its heads have at most 256 channels";
  plan->workspace_bytes = int64_t{p->batch} * p->q_heads * splits_of(*p) * sizeof(Partial);
  return nullptr;
}

const char* run(const headroom_problem* p, void* /*state*/, const headroom_call* call) {
  const auto stream = static_cast<cudaStream_t>(call->stream);
  const int rows = p->batch * p->q_heads;
  attend_split<<<dim3(rows, splits_of(*p)), 32, 0, stream>>>(*p, *call);
  merge_splits<<<rows, p->head_size, 0, stream>>>(*call, splits_of(*p));
  const cudaError_t error = cudaGetLastError();
  return error == cudaSuccess ? nullptr : cudaGetErrorString(error);
}

}  // namespace simple

const headroom_plugin* headroom_get_plugin() {
  static const headroom_plugin plugin{HEADROOM_PLUGIN_VERSION, simple::plan, simple::run, nullptr, nullptr};
  return &plugin;
}
