#pragma once

// Programmatic dependent launch, for steps that start early. Both calls do nothing before sm_90, and nothing
// in a kernel that was launched the ordinary way.

namespace headroom {

#if __CUDA_ARCH__ >= 900
inline constexpr bool kMayStartEarly = true;
#else
inline constexpr bool kMayStartEarly = false;
#endif

/// Returns once the previous kernel has finished and its writes are visible. Until then write nothing, and
/// take whatever that kernel may write as a guess: read it past the L1, and again afterwards.
__device__ __forceinline__ void wait_for_previous_kernel() {
  if constexpr (kMayStartEarly) asm volatile("griddepcontrol.wait;" ::: "memory");
}

/// Lets the next kernel's blocks take their places while this one runs.
__device__ __forceinline__ void let_next_kernel_start() {
  if constexpr (kMayStartEarly) asm volatile("griddepcontrol.launch_dependents;");
}

}  // namespace headroom
