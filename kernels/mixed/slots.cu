// Gathering a mixed batch's decoders into slots, and scattering their outputs. Grid x is the slot.

#include "kernels/combine/finished_state.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/mixed/slot_params.hpp"

namespace headroom {
namespace {

template <typename T>
__device__ T* writable(const void* region) {
  return static_cast<T*>(const_cast<void*>(region));
}

/// One head of one of a slot's tokens.
struct SlotRow {
  int token;
  int head;

  __device__ SlotRow(const SlotParams& p, int row) : token(row / p.q_heads), head(row % p.q_heads) {}

  /// In the whole batch, or -1 if the decoder has fewer new tokens than its slot.
  __device__ int64_t query(const SlotParams& p, const DecoderSlot& decoder) const {
    const int own = token - (p.tokens - decoder.new_tokens);
    return own >= 0 ? decoder.first_query + own : -1;
  }
  __device__ int64_t in_slots(const SlotParams& p) const {
    return (int64_t{blockIdx.x} * p.tokens + token) * p.q_heads + head;
  }
  __device__ int64_t in_split(const SlotParams& p, int split) const {
    const int64_t row =
        p.prefix.first_query[split] + (int64_t{blockIdx.x} * p.tokens + token) * p.group + head % p.group;
    return row * (p.q_heads / p.group) + head / p.group;
  }
};

__device__ void gather_tables(const SlotParams& p, const DecoderSlot& decoder) {
  const KvCache& kv = p.batch.kv;
  const int length =
      decoder.new_tokens > 0 ? kv.lengths[decoder.request] - p.prefix_pages * kv.page_tokens : 0;
  if (threadIdx.x == 0) p.slots.kv.lengths[blockIdx.x] = length;
  int* pages = writable<int>(p.slots.kv.page_table) + int64_t{blockIdx.x} * p.slots.kv.pages_per_sequence;
  for (int page = threadIdx.x; page < ceil_div(length, kv.page_tokens); page += blockDim.x)
    pages[page] = kv.page_of(decoder.request, (p.prefix_pages + page) * kv.page_tokens);
  for (int page = threadIdx.x; blockIdx.x == 0 && length > 0 && page < p.prefix_pages; page += blockDim.x)
    writable<int>(p.prefix.kv.page_table)[page] = kv.page_of(decoder.request, page * kv.page_tokens);
}

}  // namespace

/// Grid y is the copy of the queries: the decode kernel's, and then one for each split of the prefix.
__global__ void mixed_gather(const __grid_constant__ SlotParams p) {
  const DecoderSlot decoder = p.decoders[blockIdx.x];
  wait_for_previous_kernel();
  let_next_kernel_start();
  if (blockIdx.y == 0) gather_tables(p, decoder);
  if (blockIdx.y > 0 && decoder.new_tokens == 0) return;
  for (int i = threadIdx.x; i < p.tokens * p.q_heads * p.key_octets; i += blockDim.x) {
    const SlotRow row(p, i / p.key_octets);
    const int octet = i % p.key_octets;
    const int64_t query = row.query(p, decoder);
    const uint4* source =
        static_cast<const uint4*>(p.batch.q) + (query * p.batch.q_token_stride + row.head) * p.key_octets;
    uint4* target = blockIdx.y == 0
                        ? writable<uint4>(p.slots.q) + row.in_slots(p) * p.key_octets
                        : writable<uint4>(p.prefix.q) + row.in_split(p, blockIdx.y - 1) * p.key_octets;
    target[octet] = query >= 0 ? source[octet] : uint4{};
  }
}

/// A thread takes an octet of the output, and merges into it those of the prefix's splits.
__global__ void mixed_scatter(const __grid_constant__ SlotParams p) {
  const DecoderSlot decoder = p.decoders[blockIdx.x];
  const int i = blockIdx.y * blockDim.x + threadIdx.x;
  const SlotRow row(p, i / p.value_octets);
  const int octet = i % p.value_octets;
  const int64_t query = row.query(p, decoder);
  let_next_kernel_start();
  wait_for_previous_kernel();
  if (row.token >= p.tokens || query < 0) return;

  FinishedState state(p.dtype);
  const auto merge = [&](const AttentionTensors& part, int64_t part_row) {
    state.merge(static_cast<const uint4*>(part.out)[part_row * p.value_octets + octet],
                part.lse != nullptr ? part.lse[part_row] : 0.f);
  };
  merge(p.slots, row.in_slots(p));
#pragma unroll 4
  for (int split = 0; split < p.splits; ++split) merge(p.prefix, row.in_split(p, split));
  const int64_t output_row = query * p.q_heads + row.head;
  static_cast<uint4*>(p.batch.out)[output_row * p.value_octets + octet] = state.output();
  if (p.batch.lse != nullptr && octet == 0) p.batch.lse[output_row] = state.log_sum();
}

Kernels slot_kernels() { return {{kMixedGather, mixed_gather}, {kMixedScatter, mixed_scatter}}; }

}  // namespace headroom
