#include "kernels/device/element.cuh"
#include "kernels/reference/grid_stride.cuh"
#include "kernels/reference/mix_bits.cuh"
#include "kernels/reference/random_fill.hpp"

namespace headroom {
namespace {

/// Element `index` of a seed's stream, by the Box-Muller transform.
__device__ uint16_t draw(const RandomValues& values, uint64_t index) {
  const uint64_t bits = mix_bits(index + (values.seed << 44));
  const float radius =
      sqrtf(fmaxf(-2.f * __logf((static_cast<uint32_t>(bits >> 40) + 0.5f) * 0x1p-24f), 0.f));
  const float angle = static_cast<uint32_t>(bits) * 0x1p-32f * 6.2831853f;
  return to_element(values.dtype, values.deviation * radius * __cosf(angle));
}

__global__ void seed_runs(uint16_t* tensor, int64_t runs, int64_t run_elements, int64_t stride_elements,
                          RandomValues values) {
  for (int64_t i = thread_in_grid(); i < runs * run_elements; i += threads_in_grid()) {
    tensor[i / run_elements * stride_elements + i % run_elements] = draw(values, i);
  }
}

__global__ void seed_cache(KvCache cache, CacheSlots slots, int key_size, int value_size,
                           RandomValues values) {
  const int size = max(key_size, value_size);
  slots.for_each_held(cache, [&](int64_t slot, int, int64_t row) {
    for (int channel = lane_in_warp(); channel < size; channel += kWarpThreads) {
      const int64_t index = slot * size + channel;
      if (channel < key_size)
        static_cast<uint16_t*>(cache.k)[row * key_size + channel] = draw(values, 2 * index);
      if (channel < value_size)
        static_cast<uint16_t*>(cache.v)[row * value_size + channel] = draw(values, 2 * index + 1);
    }
  });
}

}  // namespace

void fill_runs(void* tensor, int64_t runs, int64_t run_elements, int64_t stride_elements, RandomValues values,
               cudaStream_t stream) {
  launch_strided("seeding a tensor", stream, seed_runs, static_cast<uint16_t*>(tensor), runs, run_elements,
                 stride_elements, values);
}

void fill_cache(const Problem& problem, const KvCache& cache, RandomValues values, cudaStream_t stream) {
  launch_strided("seeding a cache", stream, seed_cache, cache, CacheSlots(problem), problem.key_size(),
                 problem.stored_value_size(), values);
}

}  // namespace headroom
