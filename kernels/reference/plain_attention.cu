// A warp takes a stretch of one row's keys, a key at a time, and adds into doubles. Those hold e^score for
// any score under 700, so nothing needs a maximum.

#include <cuda_fp8.h>

#include "kernels/device/element.cuh"
#include "kernels/plan/decode_plan.hpp"
#include "kernels/reference/grid_stride.cuh"
#include "kernels/reference/plain_attention.hpp"
#include "kernels/runtime/buffer.hpp"

namespace headroom {
namespace {

constexpr int kStretchKeys = 256;
constexpr int kLaneChannels = 8;  // Wider heads take several passes.

struct Job {
  AttentionTensors tensors;
  DType dtype;
  bool float_cache;
  int key_size;
  int value_size;
  int value_pitch;
  double scale;
  double softcap;
  int kv_heads;
  int top_k;
  int top_block;
  const ReferenceRow* rows;
  int64_t row_count;
  int64_t stretches;
  const uint8_t* skipped_runs;
  int64_t runs;
  double* sums;
  double* exact;
  double* rounded;  ///< With FP8 inputs, the sum of the terms' squares until `round_outputs`.

  __device__ bool is_fp8() const { return tensors.q_scales != nullptr; }
  __device__ double scale_in(const float* scales, const ReferenceRow& row) const {
    return is_fp8() ? scales[int64_t{row.first_sequence} * kv_heads + row.kv_head] : 1;
  }
  __device__ double element(const void* tensor, int64_t index) const {
    if (is_fp8()) return static_cast<float>(static_cast<const __nv_fp8_e4m3*>(tensor)[index]);
    return to_float(dtype, static_cast<const uint16_t*>(tensor)[index]);
  }
  __device__ double cached(const void* tensor, int64_t index) const {
    return float_cache ? static_cast<const float*>(tensor)[index] : element(tensor, index);
  }
  __device__ double round(double value) const {
    return to_float(dtype, to_element(dtype, static_cast<float>(value)));
  }

  __device__ int64_t cache_row(const ReferenceRow& row, int key) const {
    const KvCache& kv = tensors.kv;
    const int64_t table_row = int64_t{row.first_sequence + row.beam} * kv.beam_sources_stride;
    const int holder = key < row.prompt_length ? 0 : kv.beam_sources[table_row + key - row.prompt_length];
    return kv.row_of(row.first_sequence + holder, row.kv_head, key);
  }

  /// e^score, in every lane; 0 for a key that is skipped.
  __device__ double exponential(int64_t number, const ReferenceRow& row, int key) const {
    if (skipped_runs != nullptr && skipped_runs[number * runs + key / kRunTokens] != 0) return 0;
    const int64_t key_row = cache_row(row, key);
    double dot = 0;
    for (int channel = lane_in_warp(); channel < key_size; channel += kWarpThreads) {
      dot += element(tensors.q, row.q_row * key_size + channel) *
             cached(tensors.kv.k, key_row * key_size + channel);
    }
    const double score =
        sum_over_warp(dot) * scale * scale_in(tensors.q_scales, row) * scale_in(tensors.k_scales, row);
    return exp(softcap > 0 ? softcap * tanh(score / softcap) : score);
  }

  /// Calls `visit(key)` for the keys of a stretch. In sparse attention, a stretch is a part of the row's
  /// list.
  template <typename Visit>
  __device__ void for_each_key(const ReferenceRow& row, int first, int end, Visit visit) const {
    for (int i = first; i < end; ++i) {
      if (top_k == 0) {
        visit(i);
      } else if (const int entry =
                     tensors.lists[(row.query * kv_heads + row.kv_head) * top_k + i / top_block];
                 entry >= 0 && entry * top_block + i % top_block < row.end) {
        visit(entry * top_block + i % top_block);
      }
    }
  }

  /// Calls `visit(row number, row, first, end)` for this warp's stretches.
  template <typename Visit>
  __device__ void for_each_stretch(Visit visit) const {
    for (int64_t item = warp_in_grid(); item < row_count * stretches; item += warps_in_grid()) {
      const ReferenceRow row = rows[item % row_count];
      const int first = row.begin + static_cast<int>(item / row_count) * kStretchKeys;
      const int end = top_k > 0 ? top_k * top_block : row.end;
      if (first < end) visit(item % row_count, row, first, min(first + kStretchKeys, end));
    }
  }
};

__global__ void sum_exponentials(const Job job) {
  for (int64_t i = thread_in_grid(); job.tensors.sinks != nullptr && i < job.row_count;
       i += threads_in_grid())
    atomicAdd(job.sums + i, exp(double{job.tensors.sinks[job.rows[i].head]}));
  job.for_each_stretch([&](int64_t number, const ReferenceRow& row, int first, int end) {
    double sum = 0;
    job.for_each_key(row, first, end, [&](int key) { sum += job.exponential(number, row, key); });
    if (lane_in_warp() == 0) atomicAdd(job.sums + number, sum);
  });
}

__global__ void sum_values(const Job job, int first_channel) {
  const auto channel = [&](int i) { return first_channel + i * kWarpThreads + lane_in_warp(); };
  job.for_each_stretch([&](int64_t number, const ReferenceRow& row, int first, int end) {
    const double sum = job.sums[number];
    const double value_scale = job.scale_in(job.tensors.v_scales, row);
    double exact[kLaneChannels] = {};
    double rounded[kLaneChannels] = {};
    job.for_each_key(row, first, end, [&](int key) {
      const int64_t key_row = job.cache_row(row, key);
      const double weight = job.exponential(number, row, key) / sum;
      const double rounded_weight = job.round(weight);
#pragma unroll
      for (int i = 0; i < kLaneChannels; ++i) {
        if (channel(i) >= job.value_size) break;
        const double value =
            job.cached(job.tensors.kv.v, key_row * job.value_pitch + channel(i)) * value_scale;
        exact[i] += weight * value;
        rounded[i] += job.is_fp8() ? weight * value * weight * value : rounded_weight * value;
      }
    });
#pragma unroll
    for (int i = 0; i < kLaneChannels; ++i) {
      if (channel(i) >= job.value_size) break;
      atomicAdd(job.exact + number * job.value_size + channel(i), exact[i]);
      atomicAdd(job.rounded + number * job.value_size + channel(i), rounded[i]);
    }
  });
}

__global__ void round_outputs(const Job job) {
  for (int64_t i = thread_in_grid(); i < job.row_count * job.value_size; i += threads_in_grid())
    job.rounded[i] =
        job.round(job.is_fp8() ? job.exact[i] + kFp8HalfEpsilon * sqrt(job.rounded[i]) : job.rounded[i]);
}

}  // namespace

PlainOutputs plain_attention(const Problem& problem, const AttentionTensors& tensors,
                             const std::vector<ReferenceRow>& rows, cudaStream_t stream,
                             const PlainOptions& options) {
  const int value_size = static_cast<int>(problem.value_size());
  const Buffer device_rows = Buffer::from(rows);
  const Buffer skipped_runs = Buffer::from(options.skipped_runs);
  const Buffer sums(std::ssize(rows) * sizeof(double));
  const Buffer exact(sums.bytes() * value_size);
  const Buffer rounded(exact.bytes());
  for (const Buffer* buffer : {&sums, &exact, &rounded}) buffer->fill(0, stream);

  const Job job{
      tensors,
      problem.dtype,
      options.float_cache,
      static_cast<int>(problem.key_size()),
      value_size,
      static_cast<int>(problem.value_pitch()),
      problem.scale(),
      problem.scores.softcap,
      static_cast<int>(problem.heads.kv),
      static_cast<int>(problem.top_k),
      static_cast<int>(problem.top_block),
      device_rows.data<ReferenceRow>(),
      std::ssize(rows),
      ceil_div<int64_t>(problem.top_k > 0 ? problem.top_k * problem.top_block : problem.most_visible_tokens(),
                        kStretchKeys),
      skipped_runs.data<uint8_t>(),
      ceil_div<int64_t>(problem.context, kRunTokens),
      sums.data<double>(),
      exact.data<double>(),
      rounded.data<double>()};
  const char* doing = "computing the reference";
  launch_strided(doing, stream, sum_exponentials, job);
  for (int channel = 0; channel < value_size; channel += kLaneChannels * kWarpThreads) {
    launch_strided(doing, stream, sum_values, job, channel);
  }
  launch_strided(doing, stream, round_outputs, job);
  return {exact.download<double>(stream), rounded.download<double>(stream), sums.download<double>(stream)};
}

}  // namespace headroom
