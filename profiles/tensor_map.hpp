#pragma once

#include <array>
#include <string>

#include "kernels/plan/arithmetic.hpp"

namespace headroom {

/// What a program asked of a TMA descriptor. The innermost dimension comes first.
struct TensorMapRequest {
  static constexpr std::size_t kMaxRank = 5;

  uint64_t address = 0;
  uint32_t rank = 0;
  uint32_t element_bytes = 0;  ///< 0 for a type that is narrower than a byte.
  uint32_t swizzle_bytes = 0;  ///< 0 without a swizzle.
  std::array<uint64_t, kMaxRank> extents{};
  std::array<uint64_t, kMaxRank - 1> stride_bytes{};  ///< Of each dimension after the first.
  std::array<uint32_t, kMaxRank> box{};
  bool has_box = false;  ///< An im2col descriptor has none.
};

/// Which rule the request breaks, as a sentence. The driver answers every one with "invalid argument".
std::string explain_refusal(const TensorMapRequest& request);

}  // namespace headroom
