// Attention over a latent cache on wgmma, dense or sparse, for sm_90a. docs/kernels.md has the design note.
//
// Work      The decode schedule's (plan/decode_schedule.hpp). A share has a block for each 64 rows of a
//           unit. Where entries come by TMA or in FP8, two such blocks form a cluster that fetches each once.
// Warps     Three warpgroups. One computes Q K^T and the softmax (scorer.cuh). Each of the others computes
//           P V for 256 channels (value_half.cuh), and loads those channels (loader.cuh and sources.cuh).
// Memory    A ring of three tiles of 64 entries (storage.cuh). The queries pass through it into the scorer's
//           registers, so a third tile fits where they would have stayed. A tile is both K and V, and its
//           weights replace its rotary channels.
// Barriers  A tile is filled and freed in two halves, each by its own ring. The scorer announces a tile's
//           weights only once it has issued the next Q K^T, so that the tensor cores have work during the
//           next softmax:
//
//               scorer   |  Q K^T t+1  | softmax t+1 |  Q K^T t+2  | softmax t+2 |
//               values   |    load     |    P V t    |    load     |   P V t+1   |

#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/instantiate.cuh"
#include "kernels/latent/hopper/scorer.cuh"
#include "kernels/latent/hopper/value_half.cuh"

namespace headroom {

template <typename T>
__global__ __launch_bounds__(LatentHopper::kWarps* kWarpThreads,
                             1) void latent_hopper(const __grid_constant__ LatentHopperParams p) {
  using namespace latent;
  static_assert(sizeof(Storage) == LatentHopper::kSharedBytes);
  extern __shared__ __align__(1024) std::byte memory[];
  Storage& shared = *reinterpret_cast<Storage*>(memory);
  const int begin = uniform(p.schedule.share_begin(blockIdx.y));
  const int end = uniform(p.schedule.share_begin(blockIdx.y + 1));
  if (threadIdx.x == 0) shared.init();
  sync_cluster();
  wait_for_previous_kernel();
  let_next_kernel_start();

  const int warp = uniform_warp_index();
  if (warp < kGroupWarps) {
    grow_registers<184>();
    Scorer<T>(p, shared).run(end - begin);
  } else {
    shrink_registers<160>();
    const Part part{p, shared, warp / kGroupWarps - 1, warp % kGroupWarps};
    const auto run = [&]<typename Source> { ValueHalf<T>(part).template run<Source>(begin, end); };
    const auto gather = [&]<bool kFollowsLists> {
      p.format.quantised() ? run.template operator()<TokenSource<T, kFollowsLists, true>>()
                           : run.template operator()<TokenSource<T, kFollowsLists, false>>();
    };
    if (p.box_tokens > 0) {
      run.template operator()<PageSource>();
    } else if (p.listing.entries > 0) {
      gather.template operator()<true>();
    } else {
      gather.template operator()<false>();
    }
  }
  sync_cluster();  // A block must outlive its partner's arrivals on its barriers.
}

Kernels latent_hopper_kernels() {
  constexpr const DecodeConfig* kConfig =
      find_decode_kernel(DecodeKind::latent_hopper, latent::kChannels + latent::kRotaryChannels, 1);
  return {{kConfig->name(DType::bf16), latent_hopper<bf16>},
          {kConfig->name(DType::fp16), latent_hopper<fp16>}};
}

}  // namespace headroom
