#include "kernels/runtime/launcher.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include <fmt/core.h>

#include "kernels/plan/kernel_table.hpp"

namespace headroom {
namespace {

/// An extent past 32 bits saturates, so that the driver refuses it and does not run a wrapped one.
dim3 to_dim3(const Dim3& dim) {
  const auto extent = [](int64_t value) {
    return static_cast<unsigned>(std::min<int64_t>(value, std::numeric_limits<unsigned>::max()));
  };
  return {extent(dim.x), extent(dim.y), extent(dim.z)};
}

void check_accepted(cudaError_t code, const Step& step, const char* what) {
  if (code == cudaSuccess) return;
  cudaGetLastError();
  throw LaunchError(
      code, fmt::format("the driver refused {} of {}: {}", what, step.kernel, cudaGetErrorName(code)));
}

/// Code for an earlier architecture has no wait for the previous kernel,
/// even where the driver compiles it for sm_90.
bool can_start_early(const void* kernel) {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kernel), "reading a kernel's attributes");
  return attributes.ptxVersion >= kHopperSm;
}

}  // namespace

void launch(const Step& step, const Kernels& kernels, const void* params, cudaStream_t stream) {
  const auto kernel = std::ranges::find(kernels, step.kernel, &Kernel::name);
  if (kernel == kernels.end()) {
    throw LaunchError(cudaErrorSymbolNotFound,
                      missing_kernel(step).value_or(step.kernel + " is not in this build"));
  }
  launch_address(step, kernel->address, params, stream);
}

void launch_address(const Step& step, const void* kernel, const void* params, cudaStream_t stream) {
  // The limit is set for every launch, down as well as up: one case's opt-in must not rescue the next.
  const LaunchShape& shape = step.shape;
  const int64_t limit =
      shape.opted_in ? shape.dynamic_shared_bytes : kDefaultSharedBytes - shape.static_shared_bytes;
  check_accepted(
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, static_cast<int>(limit)),
      step, "the shared-memory opt-in");

  std::array<cudaLaunchAttribute, 2> attributes{};
  unsigned count = 0;
  if (step.starts_early && can_start_early(kernel)) {
    attributes.at(count++) = {.id = cudaLaunchAttributeProgrammaticStreamSerialization,
                              .val = {.programmaticStreamSerializationAllowed = 1}};
  }
  if (step.cluster_blocks > 1) {
    attributes.at(count++) = {.id = cudaLaunchAttributeClusterDimension,
                              .val = {.clusterDim = {static_cast<unsigned>(step.cluster_blocks), 1, 1}}};
  }
  const cudaLaunchConfig_t config{.gridDim = to_dim3(shape.grid),
                                  .blockDim = to_dim3(shape.block),
                                  .dynamicSmemBytes = static_cast<std::size_t>(shape.dynamic_shared_bytes),
                                  .stream = stream,
                                  .attrs = attributes.data(),
                                  .numAttrs = count};
  void* argument = const_cast<void*>(params);  // NOLINT(cppcoreguidelines-pro-type-const-cast): only read
  check_accepted(cudaLaunchKernelExC(&config, kernel, &argument), step, "the launch");
}

}  // namespace headroom
