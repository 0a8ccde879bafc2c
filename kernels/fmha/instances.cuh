#pragma once

#include "kernels/device/instantiate.cuh"
#include "kernels/fmha/fmha_params.hpp"

namespace headroom {

constexpr int threads_of(Path path, int head_size) {
  return find_fmha_kernel(path, head_size).warps * kWarpThreads;
}

/// The kernels of kFmhaKernels on this path. `addresses(type, head size)` gives the exact one and the one
/// that skips.
template <Path kPath, typename Addresses>
Kernels fmha_kernels_of(Addresses addresses) {
  Kernels kernels;
  for_each_instance<kFmhaKernels.size()>([&]<typename T, std::size_t kRow>(DType dtype) {
    constexpr FmhaConfig kConfig = kFmhaKernels[kRow];
    if constexpr (kConfig.path == kPath) {
      const auto [exact, skipping] = addresses(T{}, Constant<kConfig.head_size>{});
      kernels.emplace_back(kConfig.name(dtype, false), exact);
      kernels.emplace_back(kConfig.name(dtype, true), skipping);
    }
  });
  return kernels;
}

}  // namespace headroom
