#include <cuda_fp8.h>

#include "kernels/device/element.cuh"
#include "kernels/kv/fp8_range.hpp"
#include "kernels/reference/fp8_inputs.hpp"
#include "kernels/reference/grid_stride.cuh"

namespace headroom {
namespace {

/// Q, K or V, before and after.
struct Input {
  int number;  ///< 0 is Q.
  const uint16_t* values;
  __nv_fp8_e4m3* codes;
  float* scales;
  int channels;
  DType dtype;
  bool has_one_scale;
};

/// Finds the rows that hold a token.
struct Rows {
  AttentionTensors tensors;
  CacheSlots slots;
  Heads heads;
  int batch;
  int64_t context;

  /// Calls `visit(index of the scale, row)` with a whole warp.
  template <typename Visit>
  __device__ void for_each(const Input& input, Visit visit) const {
    if (input.number > 0) {
      slots.for_each_held(tensors.kv, [&](int64_t slot, int, int64_t row) { visit(slot / context, row); });
      return;
    }
    for (int64_t i = warp_in_grid(); i < tensors.first_query[batch] * heads.q; i += warps_in_grid()) {
      const int query = i / heads.q;
      const int head = i % heads.q;
      visit(request_of_query(tensors.first_query, batch, query) * heads.kv + head / heads.group(),
            query * tensors.q_token_stride + head);
    }
  }
};

/// Positive floats are ordered as their bits are.
__global__ void find_largest(const Rows rows, const Input input, float* largest) {
  rows.for_each(input, [&](int64_t index, int64_t row) {
    float* maximum = largest + (input.has_one_scale ? 0 : index);
    float own = 0;
    for (int channel = lane_in_warp(); channel < input.channels; channel += kWarpThreads)
      own = fmaxf(own, fabsf(to_float(input.dtype, input.values[row * input.channels + channel])));
    if (own > *maximum) atomicMax(reinterpret_cast<int*>(maximum), __float_as_int(own));
  });
}

__global__ void choose_scales(const Rows rows, const Input input, const float* largest) {
  for (int64_t i = thread_in_grid(); i < rows.batch * rows.heads.kv; i += threads_in_grid()) {
    const int64_t index = input.has_one_scale ? 0 : i;
    const int margin = 1 << (index / rows.heads.kv + 2 * (index % rows.heads.kv) + input.number) % 3;
    input.scales[i] = largest[index] > 0 ? largest[index] * margin / kLargestFp8 : 1;
  }
}

__global__ void encode(const Rows rows, const Input input) {
  rows.for_each(input, [&](int64_t index, int64_t row) {
    for (int channel = lane_in_warp(); channel < input.channels; channel += kWarpThreads) {
      const int64_t i = row * input.channels + channel;
      input.codes[i] = __nv_fp8_e4m3(to_float(input.dtype, input.values[i]) / input.scales[index]);
    }
  });
}

__global__ void decode(const __nv_fp8_e4m3* codes, const float* scale, int64_t elements, DType dtype,
                       uint16_t* values) {
  for (int64_t i = thread_in_grid(); i < elements; i += threads_in_grid())
    values[i] = to_element(dtype, static_cast<float>(codes[i]) * *scale);
}

}  // namespace

void quantise_inputs(const BatchTables& tables, Fp8Convention convention, const AttentionTensors& source,
                     const AttentionTensors& target, cudaStream_t stream) {
  const char* doing = "quantising the inputs";
  const Problem& problem = tables.problem();
  const Rows rows{source, CacheSlots(problem), problem.heads, static_cast<int>(problem.batch),
                  problem.context};
  const Buffer largest(problem.batch * problem.heads.kv * sizeof(float));
  const auto quantise = [&](int number, const void* values, const void* codes, const float* scales,
                            int64_t channels) {
    const Input input{number,
                      static_cast<const uint16_t*>(values),
                      static_cast<__nv_fp8_e4m3*>(const_cast<void*>(codes)),
                      const_cast<float*>(scales),
                      static_cast<int>(channels),
                      problem.dtype,
                      convention.per_tensor_scales};
    largest.fill(0, stream);
    launch_strided(doing, stream, find_largest, rows, input, largest.data<float>());
    launch_strided(doing, stream, choose_scales, rows, input, largest.data<float>());
    launch_strided(doing, stream, encode, rows, input);
  };
  quantise(0, source.q, target.q, target.q_scales, problem.key_size());
  quantise(1, source.kv.k, target.kv.k, target.k_scales, problem.key_size());
  quantise(2, source.kv.v, target.kv.v, target.v_scales, problem.stored_value_size());
  check(cudaStreamSynchronize(stream), doing);
}

void widen_fp8_output(const Problem& problem, const AttentionTensors& tensors, cudaStream_t stream) {
  const Buffer codes(query_count(problem, Phase::prefill) * problem.heads.q * problem.value_size());
  check(cudaMemcpyAsync(codes.data(), tensors.out, codes.bytes(), cudaMemcpyDeviceToDevice, stream),
        "copying the output");
  launch_strided("widening the output", stream, decode, codes.data<__nv_fp8_e4m3>(), tensors.v_scales,
                 codes.bytes(), problem.dtype, static_cast<uint16_t*>(tensors.out));
  check(cudaStreamSynchronize(stream), "widening the output");
}

}  // namespace headroom
