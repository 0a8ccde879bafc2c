#include "kernels/runtime/row_map.hpp"

#include <array>

#include <fmt/core.h>

#include "kernels/plan/problem.hpp"
#include "kernels/runtime/cuda_error.hpp"

namespace headroom {
namespace {

/// Asked of the runtime, so that nothing links the driver's library.
decltype(&cuTensorMapEncodeTiled) find_encoder() {
  constexpr unsigned kFirstVersion = 12'000;
  void* function = nullptr;
  check(
      cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, kFirstVersion, cudaEnableDefault),
      "finding the driver's tensor maps");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

}  // namespace

RowMap make_row_map(const void* tensor, int row_channels, int64_t row_stride, int box_rows) {
  static const auto encode = find_encoder();
  const auto rows = static_cast<cuuint32_t>(box_rows);
  const cuuint64_t row_bytes = row_channels * kElementBytes;
  const cuuint64_t stride_bytes = row_stride * row_bytes;
  constexpr cuuint64_t kAny = cuuint64_t{1} << 31;
  constexpr cuuint64_t kWraps = cuuint64_t{1} << 34;  // Times kFar, it is 2^64.
  const std::array<cuuint64_t, 4> sizes{static_cast<cuuint64_t>(row_channels), RowMap::kFar, kAny, kAny};
  const std::array<cuuint64_t, 3> strides{stride_bytes, row_bytes, kWraps - stride_bytes};
  const std::array<cuuint32_t, 4> box{RowMap::kLineChannels, rows, 1, 1};
  const std::array<cuuint32_t, 4> steps{1, 1, 1, 1};
  void* base = const_cast<void*>(tensor);  // NOLINT(cppcoreguidelines-pro-type-const-cast): only read

  RowMap map{.box_rows = box_rows, .row_stride = static_cast<int>(row_stride)};
  const CUresult result = encode(&map.descriptor, CU_TENSOR_MAP_DATA_TYPE_UINT16, sizes.size(), base,
                                 sizes.data(), strides.data(), box.data(), steps.data(),
                                 CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (result != CUDA_SUCCESS) {
    throw LaunchError(
        cudaErrorInvalidValue,
        fmt::format("the driver refused a tensor map (error {}); tensors must be 16-byte aligned",
                    static_cast<int>(result)));
  }
  return map;
}

}  // namespace headroom
