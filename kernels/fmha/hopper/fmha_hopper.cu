// Fused prefill attention on wgmma and TMA, for sm_90a. docs/kernels.md has the design note.
//
// Work      One block stays on each SM and claims tiles of one head's queries until none is left. Where heads
//           are grouped, two blocks form a cluster, take two heads of a group, and share each key's load.
//           At head size 512 they take the two halves of one head instead (score_exchange.cuh).
// Warps     Warpgroup 0 produces (producer.cuh) and gives its registers to the two or three that consume
//           (consumer.cuh), each with 64 rows.
// Memory    Rings of items, Q, K and V (storage.cuh). P and the output stay in registers
//           (running_rows.cuh). In FP8, V comes transposed from transpose_values.cu, and a long row's
//           output has its high bits in shared memory (carried_output.cuh).
// Barriers  A ring's full barriers are the producer's, and its empty ones the consumers'. The named barriers
//           from 1 on are the consumers' turns, which FP8 does not take.

#include "kernels/device/dependent_launch.cuh"
#include "kernels/fmha/hopper/consumer.cuh"
#include "kernels/fmha/hopper/producer.cuh"
#include "kernels/fmha/instances.cuh"

namespace headroom {
namespace {

template <typename T, FmhaConfig kConfig, bool kSkips>
__device__ __forceinline__ void attend(const HopperParams& p) {
  using Storage = HopperStorage<kConfig>;
  static_assert(sizeof(Storage) == kConfig.shared_bytes() && kConfig.warps == 4 + Storage::kConsumerWarps);
  constexpr int kProducerRegisters = Storage::kConsumers == 2 ? 40 : 32;
  constexpr int kConsumerRegisters = Storage::kConsumers == 2 ? 232 : 160;

  extern __shared__ __align__(1024) std::byte memory[];
  Storage& shared = *reinterpret_cast<Storage*>(memory);
  if (threadIdx.x == 0) shared.init(p.cluster_blocks);
  shared.template write_ones<T>();
  sync_cluster();
  wait_for_previous_kernel();
  let_next_kernel_start();

  if (const int warp = uniform_warp_index(); warp < 4) {
    shrink_registers<kProducerRegisters>();
    produce(p, shared, warp);
  } else {
    grow_registers<kConsumerRegisters>();
    Consumer<T, kConfig, kSkips>(p, shared, warp / 4 - 1).run();
    sync_cluster();  // A block must outlive its partner's arrivals on its barriers.
  }
}

}  // namespace

template <typename T, int kHeadSize>
__global__ __launch_bounds__(threads_of(Path::hopper, kHeadSize),
                             1) void fmha_hopper(const __grid_constant__ HopperParams p) {
  attend<T, find_fmha_kernel(Path::hopper, kHeadSize), false>(p);
}

template <typename T, int kHeadSize>
__global__ __launch_bounds__(threads_of(Path::hopper, kHeadSize),
                             1) void fmha_hopper_skip(const __grid_constant__ HopperParams p) {
  attend<T, find_fmha_kernel(Path::hopper, kHeadSize), true>(p);
}

template <int kHeadSize>
__global__ __launch_bounds__(find_fp8_fmha_kernel(kHeadSize)->warps* kWarpThreads,
                             1) void fmha_hopper_fp8(const __grid_constant__ HopperParams p) {
  attend<e4m3, *find_fp8_fmha_kernel(kHeadSize), false>(p);
}

Kernels fmha_hopper_kernels() {
  Kernels kernels = fmha_kernels_of<Path::hopper>([]<typename T>(T, auto head_size, auto skips) {
    if constexpr (skips()) {
      return &fmha_hopper_skip<T, head_size()>;
    } else {
      return &fmha_hopper<T, head_size()>;
    }
  });
  kernels.emplace_back(find_fp8_fmha_kernel(128)->name(DType::bf16, false), fmha_hopper_fp8<128>);
  kernels.emplace_back(find_fp8_fmha_kernel(256)->name(DType::bf16, false), fmha_hopper_fp8<256>);
  return kernels;
}

}  // namespace headroom
