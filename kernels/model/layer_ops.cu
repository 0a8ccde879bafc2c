// In a decode step these kernels are all latency, so each starts while the one before it drains, and lets the
// next do the same.

#include "kernels/device/async_copy.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/element.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/model/layer_math.cuh"
#include "kernels/model/layer_ops.hpp"
#include "kernels/model/token_place.cuh"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

struct RowParams {
  const Octet* source;
  const void* operand;  ///< The index, or the gain.
  Octet* target;
  int64_t octets;  ///< Of the target.
  int row_octets;
  DType dtype;
};

struct RotaryParams {
  const uint16_t* projected;
  uint16_t* staged_q;
  TokenPlaces places;
  int q_heads;
  int kv_heads;  ///< 0 in cross-attention.
  int key_size;
  int value_size;
  DType dtype;
};

namespace {

constexpr int kNormThreads = 512;

__device__ void take_turn() {
  let_next_kernel_start();
  wait_for_previous_kernel();
}

}  // namespace

__global__ void model_gather(const RowParams p) {
  take_turn();
  const int64_t i = thread_in_grid();
  if (i >= p.octets) return;
  const int64_t row = static_cast<const int*>(p.operand)[i / p.row_octets];
  p.target[i] = p.source[row * p.row_octets + i % p.row_octets];
}

/// A block takes a row.
__global__ __launch_bounds__(kNormThreads) void model_norm(const RowParams p) {
  __shared__ float warp_squares[kNormThreads / kWarpThreads];
  const int64_t first = int64_t{blockIdx.x} * p.row_octets;
  prefetch_line(static_cast<const Octet*>(p.operand) + min(static_cast<int>(threadIdx.x), p.row_octets - 1));
  take_turn();
  float squares = 0;
  for (int i = threadIdx.x; i < p.row_octets; i += kNormThreads)
    squares += sum_of_squares(p.dtype, p.source[first + i]);
  squares = sum_over_warp(squares);
  if (threadIdx.x % kWarpThreads == 0) warp_squares[threadIdx.x / kWarpThreads] = squares;
  __syncthreads();

  squares = 0;
  for (const float part : warp_squares) squares += part;
  const float scale = norm_scale(squares, p.row_octets);
  for (int i = threadIdx.x; i < p.row_octets; i += kNormThreads)
    p.target[first + i] =
        normed(p.dtype, p.source[first + i], scale, static_cast<const Octet*>(p.operand)[i]);
}

__global__ void model_activate(const RowParams p) {
  take_turn();
  const int64_t i = thread_in_grid();
  if (i >= p.octets) return;
  const Octet* gates = p.source + i + i / p.row_octets * p.row_octets;
  p.target[i] =
      zip(p.dtype, gates[0], gates[p.row_octets], [](float gate, float up) { return gated(gate, up); });
}

/// Grid x is the token. A thread takes two channels that turn together.
__global__ void model_rotate(const RotaryParams p) {
  const int token = blockIdx.x;
  const int pair = blockIdx.y * blockDim.x + threadIdx.x;
  const int rotated_pairs = (p.q_heads + p.kv_heads) * p.key_size / 2;
  const int pairs = rotated_pairs + p.kv_heads * p.value_size / 2;
  const bool is_value = pair >= rotated_pairs;
  const int size = is_value ? p.value_size : p.key_size;
  const int half = size / 2;
  const int head =
      is_value ? p.q_heads + (pair - rotated_pairs) / half : pair / half;  // K's and V's follow Q's.
  const int channel = (is_value ? pair - rotated_pairs : pair) % half;
  const uint16_t* source = p.projected + 2 * (int64_t{token} * pairs + pair - channel);
  take_turn();
  if (pair >= pairs) return;
  float2 values{to_float(p.dtype, source[channel]), to_float(p.dtype, source[channel + half])};

  uint16_t* target = p.staged_q + (int64_t{token} * p.q_heads + head) * size;
  if (p.kv_heads > 0) {
    const auto [sequence, position] = p.places[token];
    if (head >= p.q_heads) {
      target = static_cast<uint16_t*>(is_value ? p.places.kv.v : p.places.kv.k) +
               p.places.kv.row_of(sequence, head - p.q_heads, position) * size;
    }
    if (!is_value) values = rotated(values.x, values.y, position, channel, half);
  }
  target[channel] = to_element(p.dtype, values.x);
  target[channel + half] = to_element(p.dtype, values.y);
}

namespace {

template <typename Params>
void launch_early(Step step, void (*kernel)(Params), const Params& params, cudaStream_t stream) {
  step.starts_early = true;
  launch(step, kernel, params, stream);
}

RowParams row_params(Rows rows, const void* source, const void* operand, void* target) {
  return {static_cast<const Octet*>(source), operand,
          static_cast<Octet*>(target),       rows.count * rows.width / 8,
          static_cast<int>(rows.width / 8),  rows.dtype};
}

}  // namespace

void gather_rows(Rows rows, const void* source, const int* index, void* target, cudaStream_t stream) {
  const RowParams p = row_params(rows, source, index, target);
  launch_early(elementwise_step("model_gather", p.octets), model_gather, p, stream);
}

void rms_norm(Rows rows, const void* source, const void* gain, void* target, cudaStream_t stream) {
  const RowParams p = row_params(rows, source, gain, target);
  const int64_t shared_bytes = kNormThreads / kWarpThreads * sizeof(float);
  launch_early(launch_step("model_norm", rows.count, kNormThreads, 0, shared_bytes), model_norm, p, stream);
}

void gated_activation(Rows rows, const void* source, void* target, cudaStream_t stream) {
  const RowParams p = row_params(rows, source, nullptr, target);
  launch_early(elementwise_step("model_activate", p.octets), model_activate, p, stream);
}

void rotate_and_append(const Problem& problem, int64_t tokens, const int* first_query, const void* projected,
                       void* staged_q, const KvCache& kv, cudaStream_t stream) {
  const RotaryParams p{
      .projected = static_cast<const uint16_t*>(projected),
      .staged_q = static_cast<uint16_t*>(staged_q),
      .places = {problem, kv, first_query},
      .q_heads = static_cast<int>(problem.heads.q),
      .kv_heads = problem.attention == Attention::self ? static_cast<int>(problem.heads.kv) : 0,
      .key_size = static_cast<int>(problem.key_size()),
      .value_size = static_cast<int>(problem.stored_value_size()),
      .dtype = problem.dtype};
  Step step = elementwise_step(
      "model_rotate",
      (int64_t{p.q_heads + p.kv_heads} * p.key_size + int64_t{p.kv_heads} * p.value_size) / 2);
  step.shape.grid = {tokens, step.shape.grid.x};
  launch_early(step, model_rotate, p, stream);
}

}  // namespace headroom
