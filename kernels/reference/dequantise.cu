#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "kernels/device/element.cuh"
#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/kv/latent_layout.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/reference/dequantise.hpp"
#include "kernels/reference/grid_stride.cuh"

namespace headroom {
namespace {

using kvarn::kSide;

__global__ void widen_fp8(const __nv_fp8_e4m3* codes, float scale, int64_t elements, float* values) {
  for (int64_t i = thread_in_grid(); i < elements; i += threads_in_grid())
    values[i] = static_cast<float>(codes[i]) * scale;
}

__global__ void widen_latent(const std::byte* entries, int key_size, DType dtype, int64_t elements,
                             float* values) {
  for (int64_t i = thread_in_grid(); i < elements; i += threads_in_grid()) {
    const std::byte* entry = entries + i / key_size * latent::fp8_entry_bytes(key_size, latent::kChannels);
    const int channel = i % key_size;
    const auto* scales = reinterpret_cast<const float*>(entry + latent::kChannels);
    const auto* rotary = reinterpret_cast<const uint16_t*>(scales + latent::kGroups);
    values[i] = channel < latent::kChannels
                    ? static_cast<float>(reinterpret_cast<const __nv_fp8_e4m3*>(entry)[channel]) *
                          scales[channel / latent::kGroupChannels]
                    : to_float(dtype, rotary[channel - latent::kChannels]);
  }
}

/// K or V of a KVarN cache, and its place as [sequence][kv_head][context][head_size] floats.
struct KvarnTensor {
  KvCache cache;
  Heads heads;
  int64_t batch;
  int64_t context;
  bool is_value;
  int bits;
  float* values;

  __device__ float& at(int64_t sequence_head, int token, int channel) const {
    return values[(sequence_head * context + token) * heads.size + channel];
  }
};

/// A warp takes a slab.
__global__ void unpack_records(const KvarnTensor t) {
  constexpr int kSlabs = kSide / kvarn::kSlabTokens;
  const int records = t.heads.size / kSide;
  const int64_t groups = kvarn::packed_groups(t.context);
  for (int64_t item = warp_in_grid(); item < t.batch * t.heads.kv * groups * records * kSlabs;
       item += warps_in_grid()) {
    const int slab = item % kSlabs;
    const int record = item / kSlabs % records;
    const int group = item / kSlabs / records % groups + 1;
    const int64_t sequence_head = item / kSlabs / records / groups;
    const int sequence = sequence_head / t.heads.kv;
    if (group > kvarn::packed_groups(t.cache.lengths[sequence])) continue;

    const int64_t number =
        (t.cache.page_of_group(sequence, group) * t.heads.kv + sequence_head % t.heads.kv) * records + record;
    const std::byte* bytes = static_cast<const std::byte*>(t.is_value ? t.cache.v : t.cache.k) +
                             number * kvarn::record_bytes(t.bits);
    const auto* scales = reinterpret_cast<const __half*>(bytes + kSlabs * kvarn::slab_bytes(t.bits));
    const auto field = [&](int first_bit, int width, int pair, int second) -> uint32_t {
      if (width == 0) return 0;
      const auto* plane = reinterpret_cast<const uint32_t*>(bytes + slab * kvarn::slab_bytes(t.bits) +
                                                            kvarn::slab_bytes(first_bit));
      const auto [word, shift] = kvarn::field_of(width, lane_in_warp(), pair);
      return (plane[word] >> (shift + 16 * second) & ((1U << width) - 1)) << first_bit;
    };
    const int low_bits = kvarn::low_plane_bits(t.bits);
    for (int i = 0; i < 2 * kvarn::kLanePairs; ++i) {
      const auto [first_row, column] = kvarn::pair_position(t.is_value, slab, lane_in_warp(), i / 2);
      const int row = first_row + i % 2;
      const float code = field(0, low_bits, i / 2, i % 2) | field(low_bits, t.bits - low_bits, i / 2, i % 2);
      t.at(sequence_head, group * kSide + (t.is_value ? row : column),
           record * kSide + (t.is_value ? column : row)) =
          (code * __half2float(scales[row]) + __half2float(scales[kSide + row])) *
          __half2float(scales[2 * kSide + column]);
    }
  }
}

/// A block takes a token at a time, from the unpacked slots if it is there,
/// and multiplies it by the matrix itself.
__global__ void rotate_back(const KvarnTensor t) {
  extern __shared__ float rotated[];
  const auto* unpacked = static_cast<const __half*>(t.is_value ? t.cache.unpacked_v : t.cache.unpacked_k);
  for (int64_t item = blockIdx.x; item < t.batch * t.heads.kv * t.context; item += gridDim.x) {
    const int64_t sequence_head = item / t.context;
    const int token = item % t.context;
    const int length = t.cache.lengths[sequence_head / t.heads.kv];
    if (token >= length) continue;
    const int tail = kvarn::tail_begin(length);
    const int slot = token < kSide ? token : token >= tail ? kSide + token - tail : -1;
    float& value = t.at(sequence_head, token, threadIdx.x);
    __syncthreads();
    rotated[threadIdx.x] =
        slot < 0 ? value
                 : __half2float(
                       unpacked[(sequence_head * kvarn::kUnpackedSlots + slot) * blockDim.x + threadIdx.x]);
    __syncthreads();
    float sum = 0;
#pragma unroll 8
    for (unsigned j = 0; j < blockDim.x; ++j)
      sum += __popc(j & threadIdx.x) % 2 == 0 ? rotated[j] : -rotated[j];
    value = sum / sqrtf(blockDim.x);
  }
}

}  // namespace

FloatCache dequantise(const Problem& problem, const KvCache& cache, cudaStream_t stream) {
  const char* doing = "dequantising the cache";
  const Heads& heads = problem.heads;
  const bool fp8 = problem.kv.kind == KvFormat::Kind::fp8;
  const int64_t rows = fp8 ? cache_rows(problem) : problem.batch * heads.kv * problem.context;
  FloatCache result{Buffer(rows * (problem.key_size() + problem.stored_value_size()) * sizeof(float)), cache};
  float* k = result.memory.data<float>();
  float* v = k + rows * problem.key_size();
  if (problem.values == Values::latent) {
    v = k;
    launch_strided(doing, stream, widen_latent, static_cast<const std::byte*>(cache.k), problem.key_size(),
                   problem.dtype, rows * problem.key_size(), k);
  } else if (fp8) {
    launch_strided(doing, stream, widen_fp8, static_cast<const __nv_fp8_e4m3*>(cache.k), cache.k_scale,
                   rows * problem.key_size(), k);
    launch_strided(doing, stream, widen_fp8, static_cast<const __nv_fp8_e4m3*>(cache.v), cache.v_scale,
                   rows * problem.value_size(), v);
  } else {
    result.view = {.page_stride = heads.kv * problem.context,
                   .head_stride = problem.context,
                   .token_stride = 1,
                   .page_tokens = static_cast<int>(problem.context)};
    for (const bool is_value : {false, true}) {
      const KvarnTensor tensor{cache,           heads,    problem.batch,
                               problem.context, is_value, is_value ? problem.kv.v_bits : problem.kv.k_bits,
                               is_value ? v : k};
      launch_strided(doing, stream, unpack_records, tensor);
      rotate_back<<<2 * kStrideBlocks, heads.size, heads.size * sizeof(float), stream>>>(tensor);
      check(cudaGetLastError(), doing);
    }
  }
  result.view.k = k;
  result.view.v = v;
  return result;
}

}  // namespace headroom
