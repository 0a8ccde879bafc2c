#pragma once

#include <string>
#include <vector>

#include "kernels/plan/plan.hpp"
#include "kernels/runtime/cuda_error.hpp"

namespace headroom {

/// A compiled kernel, under the name that plans call it by.
struct Kernel {
  template <typename Params>
  Kernel(std::string_view kernel_name, void (*function)(Params))
      : name(kernel_name), address(reinterpret_cast<const void*>(function)) {}

  std::string name;
  const void* address;
};

using Kernels = std::vector<Kernel>;

/// The one place where a planned kernel starts. It finds the step's kernel among `kernels`, sets its
/// shared-memory limit as the plan says, launches it with `params` as its only argument, and throws
/// LaunchError if any of that is refused. It never allocates, synchronises or chooses.
void launch(const Step& step, const Kernels& kernels, const void* params, cudaStream_t stream);

/// The same, once the kernel has been found.
void launch_address(const Step& step, const void* kernel, const void* params, cudaStream_t stream);

/// For a step that no planner makes, whose caller therefore knows the kernel.
template <typename Params>
void launch(const Step& step, void (*kernel)(Params), const Params& params, cudaStream_t stream) {
  launch_address(step, reinterpret_cast<const void*>(kernel), &params, stream);
}

}  // namespace headroom
