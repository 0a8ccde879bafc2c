#pragma once

#include "kernels/device/instantiate.cuh"
#include "kernels/fmha/fmha_params.hpp"

namespace headroom {

constexpr int threads_of(Path path, int head_size) {
  return find_fmha_kernel(path, head_size).warps * kWarpThreads;
}

/// The kernels of kFmhaKernels on this path. `address(type, head size, whether it skips)` gives each.
template <Path kPath, typename Address>
Kernels fmha_kernels_of(Address address) {
  Kernels kernels;
  for_each_instance<kFmhaKernels.size()>([&]<typename T, std::size_t kRow>(DType dtype) {
    constexpr FmhaConfig kConfig = kFmhaKernels[kRow];
    if constexpr (kConfig.path == kPath) {
      constexpr Constant<kConfig.head_size> kHeadSize;
      kernels.emplace_back(kConfig.name(dtype, false), address(T{}, kHeadSize, std::false_type{}));
      if constexpr (kConfig.can_skip())
        kernels.emplace_back(kConfig.name(dtype, true), address(T{}, kHeadSize, std::true_type{}));
    }
  });
  return kernels;
}

}  // namespace headroom
