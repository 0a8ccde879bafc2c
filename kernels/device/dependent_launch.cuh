#pragma once

// Programmatic dependent launch, for steps that start early. Both calls do nothing before sm_90, and nothing
// in a kernel that was launched the ordinary way.

namespace headroom {

/// Returns once the previous kernel has finished and its writes are visible. Until then, only prefetch.
__device__ __forceinline__ void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Lets the next kernel's blocks take their places while this one runs.
__device__ __forceinline__ void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace headroom
