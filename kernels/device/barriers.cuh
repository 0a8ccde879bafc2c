#pragma once

// How specialised warps wait for one another on sm_90: rings of mbarriers, and named barriers.

#include "kernels/device/cluster.cuh"
#include "kernels/device/shared_tile.cuh"

namespace headroom {

/// A barrier in shared memory. A phase ends when all its arrivals, and all the bytes that they announced,
/// are in.
class Mbarrier {
 public:
  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }
  __device__ uint32_t address() const { return shared_address(&state_); }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }
  __device__ void arrive_expecting(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                 : "memory");
  }
  /// Arrives on this barrier's twin in block `rank` of the cluster.
  __device__ void arrive_in(int rank) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(address_in_block(address(), rank))
                 : "memory");
  }
  __device__ void arrive_in(int rank, int count) {
    asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0], %1;" ::"r"(address_in_block(address(), rank)),
                 "r"(count)
                 : "memory");
  }
  /// The same, and this thread's writes reach whoever calls `wait<true>` there. It costs a fence.
  __device__ void publish_in(int rank) {
    asm volatile("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];" ::"r"(
                     address_in_block(address(), rank))
                 : "memory");
  }

  /// Waits for the end of a phase, named by its parity. The phase before the first counts as ended. A build
  /// with assertions faults where a release build would hang.
  template <bool kPublished = false>
  __device__ __forceinline__ void wait(uint32_t parity) {
#ifdef NDEBUG
    while (!has_ended<kPublished>(parity)) continue;
#else
    constexpr uint32_t kPatienceNs = 1U << 31;
    for (const uint32_t start = nanoseconds(); !has_ended<kPublished>(parity);) {
      // A write to address 0 and not a trap, whose branch makes ptxas ignore setmaxnreg.
      if (nanoseconds() - start > kPatienceNs) asm volatile("st.global.u32 [%0], 0;" ::"l"(0L));
    }
#endif
  }

 private:
  __device__ static uint32_t nanoseconds() {
    uint32_t now;
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(now));
    return now;
  }

  template <bool kPublished>
  __device__ __forceinline__ bool has_ended(uint32_t parity) {
    uint32_t ended;
#define HEADROOM_TRY_WAIT(scope)                                             \
  asm volatile("{\n .reg .pred p;\n mbarrier.try_wait.parity.acquire." scope \
               ".shared::cta.b64 p, [%1], %2;\n selp.b32 %0, 1, 0, p;\n}"    \
               : "=r"(ended)                                                 \
               : "r"(address()), "r"(parity)                                 \
               : "memory")
    if constexpr (kPublished) {
      HEADROOM_TRY_WAIT("cluster");
    } else {
      HEADROOM_TRY_WAIT("cta");
    }
#undef HEADROOM_TRY_WAIT
    return ended != 0;
  }

  uint64_t state_;
};

/// The barriers of a ring of buffers. Producer and consumers each count its uses from 0, and that number is
/// all the state that they need.
template <int kStages>
class Ring {
 public:
  /// The arrivals of `writers` fill a stage, and those of `readers` empty it.
  __device__ void init(int readers, int writers = 1) {
#pragma unroll
    for (int i = 0; i < kStages; ++i) {
      full_[i].init(writers);
      empty_[i].init(readers);
    }
  }

  __device__ static uint32_t stage(uint32_t use) { return use % kStages; }
  __device__ Mbarrier& full(uint32_t use) { return full_[stage(use)]; }
  __device__ Mbarrier& empty(uint32_t use) { return empty_[stage(use)]; }

  template <bool kPublished = false>
  __device__ __forceinline__ void wait_until_full(uint32_t use) {
    full(use).template wait<kPublished>(use / kStages % 2);
  }
  __device__ __forceinline__ void wait_until_empty(uint32_t use) { empty(use).wait(use / kStages % 2 ^ 1); }

 private:
  Mbarrier full_[kStages];
  Mbarrier empty_[kStages];
};

/// Once a thread has initialised its block's barriers, and before the cluster synchronises.
__device__ __forceinline__ void publish_barriers() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

/// A warpgroup gives up registers, or waits to be given them, until each of its threads has this many.
template <int kRegisters>
__device__ __forceinline__ void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
__device__ __forceinline__ void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// One of a block's 16 hardware barriers, for `kThreads` of its threads. Number 0 is __syncthreads's.
template <int kThreads>
struct NamedBarrier {
  int number;

  __device__ void arrive() const {
    asm volatile("bar.arrive %0, %1;" ::"r"(number), "n"(kThreads) : "memory");
  }
  __device__ void sync() const { asm volatile("bar.sync %0, %1;" ::"r"(number), "n"(kThreads) : "memory"); }
};

}  // namespace headroom
