// Grid x is the token in each of these but the merge.

#include "kernels/combine/finished_state.cuh"
#include "kernels/model/latent_ops.hpp"
#include "kernels/model/layer_math.cuh"
#include "kernels/model/token_place.cuh"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

struct EntryParams {
  TokenPlaces places;
  uint16_t* entries;
  int heads;
  int key_size;
  int latent_size;
  DType dtype;
  RotaryChannels source;
  RotaryChannels target;
  int sequence;
  int first_token;

  EntryParams(const Problem& problem, const void* rows, const KvCache& kv = {},
              const int* first_query = nullptr)
      : places(problem, kv, first_query),
        entries(static_cast<uint16_t*>(const_cast<void*>(rows))),
        heads(problem.heads.q),
        key_size(problem.key_size()),
        latent_size(problem.value_size()),
        dtype(problem.dtype) {}

  __device__ int rotary_size() const { return key_size - latent_size; }
  __device__ uint16_t* entry() const { return entries + int64_t{blockIdx.x} * key_size; }
  __device__ uint16_t* of_head(const RotaryChannels& channels, int head) const {
    return static_cast<uint16_t*>(channels.first) + (int64_t{blockIdx.x} * heads + head) * channels.pitch;
  }
  __device__ uint4* cached(int of_sequence, int token) const {
    return static_cast<uint4*>(places.kv.k) + places.kv.row_of(of_sequence, 0, token) * (key_size / 8);
  }
};

struct MergeParams {
  AttentionState state;
  AttentionState other;
  int64_t rows;
  int octets;
  DType dtype;
};

/// The key is turned as one more head.
__global__ void model_rotate_latent(const EntryParams p) {
  const auto [sequence, position] = p.places[blockIdx.x];
  const int half = p.rotary_size() / 2;
  for (int i = threadIdx.x; i < (p.heads + 1) * half; i += blockDim.x) {
    const int head = i / half;
    const uint16_t* source =
        (head < p.heads ? p.of_head(p.source, head) : p.entry() + p.latent_size) + i % half;
    uint16_t* target = (head < p.heads ? p.of_head(p.target, head) : p.entry() + p.latent_size) + i % half;
    const float2 turned =
        rotated(to_float(p.dtype, source[0]), to_float(p.dtype, source[half]), position, i % half, half);
    target[0] = to_element(p.dtype, turned.x);
    target[half] = to_element(p.dtype, turned.y);
  }
  __syncthreads();
  for (int i = threadIdx.x; i < p.key_size / 8; i += blockDim.x)
    p.cached(sequence, position)[i] = reinterpret_cast<const uint4*>(p.entry())[i];
}

__global__ void model_gather_entries(const EntryParams p) {
  for (int i = threadIdx.x; i < p.key_size / 8; i += blockDim.x)
    reinterpret_cast<uint4*>(p.entry())[i] = p.cached(p.sequence, p.first_token + blockIdx.x)[i];
}

__global__ void model_spread_rotary(const EntryParams p) {
  const int octets = p.rotary_size() / 8;
  for (int i = threadIdx.x; i < p.heads * octets; i += blockDim.x) {
    reinterpret_cast<uint4*>(p.of_head(p.target, i / octets))[i % octets] =
        reinterpret_cast<const uint4*>(p.entry() + p.latent_size)[i % octets];
  }
}

/// A warp takes a row, so that all of it has read the row's log-sum-exp before that is replaced.
__global__ void model_merge_states(const MergeParams p) {
  const int64_t row = warp_in_grid();
  if (row >= p.rows) return;
  const int64_t octet = row * p.octets + min(lane_in_warp(), p.octets - 1);
  FinishedState merged(p.dtype);
  for (const AttentionState& part : {p.state, p.other})
    merged.merge(static_cast<const uint4*>(part.output)[octet], part.log_sums[row]);
  __syncwarp();
  if (lane_in_warp() < p.octets) static_cast<uint4*>(p.state.output)[octet] = merged.output();
  if (lane_in_warp() == 0) p.state.log_sums[row] = merged.log_sum();
}

void rotate_and_append_latent(const Problem& problem, int64_t tokens, const int* first_query, void* entries,
                              RotaryChannels source, RotaryChannels target, const KvCache& kv,
                              cudaStream_t stream) {
  EntryParams p(problem, entries, kv, first_query);
  p.source = source;
  p.target = target;
  launch(launch_step("model_rotate_latent", tokens, kElementwiseThreads), model_rotate_latent, p, stream);
}

void gather_entries(const Problem& problem, const KvCache& kv, int64_t sequence, int64_t first_token,
                    int64_t tokens, void* entries, cudaStream_t stream) {
  EntryParams p(problem, entries, kv);
  p.sequence = sequence;
  p.first_token = first_token;
  launch(launch_step("model_gather_entries", tokens, kElementwiseThreads), model_gather_entries, p, stream);
}

void spread_rotary_keys(const Problem& problem, int64_t tokens, const void* entries, RotaryChannels keys,
                        cudaStream_t stream) {
  EntryParams p(problem, entries);
  p.target = keys;
  launch(launch_step("model_spread_rotary", tokens, kElementwiseThreads), model_spread_rotary, p, stream);
}

void merge_states(Rows rows, AttentionState state, AttentionState other, cudaStream_t stream) {
  const MergeParams p{state, other, rows.count, static_cast<int>(rows.width / 8), rows.dtype};
  launch(elementwise_step("model_merge_states", rows.count * kWarpThreads), model_merge_states, p, stream);
}

}  // namespace headroom
