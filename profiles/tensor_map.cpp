#include "profiles/tensor_map.hpp"

#include <fmt/core.h>

#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr uint64_t kAlignmentBytes = 16;
constexpr uint64_t kMaxExtent = uint64_t{1} << 32;
constexpr uint64_t kStrideLimitBytes = uint64_t{1} << 40;
constexpr uint32_t kMaxBoxExtent = 256;

/// A size that overflowed 32 bits on its way here is shown as the negative number that the program computed.
std::string as_signed(uint64_t value) { return with_commas(static_cast<int64_t>(value)); }

std::string broken_rule(const TensorMapRequest& map) {
  if (map.rank < 1 || map.rank > TensorMapRequest::kMaxRank)
    return fmt::format("{} dimensions; it can have 1 to {}", map.rank, TensorMapRequest::kMaxRank);
  if (map.address % kAlignmentBytes != 0)
    return fmt::format("the address {:#x}; it must be a multiple of {}", map.address, kAlignmentBytes);
  for (uint32_t i = 0; i < map.rank; ++i) {
    if (map.extents[i] < 1 || map.extents[i] > kMaxExtent)
      return fmt::format("{} elements along dimension {}; it can have 1 to 2^32", as_signed(map.extents[i]),
                         i);
    if (const uint64_t stride = i > 0 ? map.stride_bytes[i - 1] : 0;
        stride % kAlignmentBytes != 0 || stride >= kStrideLimitBytes) {
      return fmt::format(
          "a stride of {} B along dimension {}; it must be a multiple of {} from 0 to under 2^40",
          as_signed(stride), i, kAlignmentBytes);
    }
    if (map.has_box && (map.box[i] < 1 || map.box[i] > kMaxBoxExtent))
      return fmt::format("a box of {} along dimension {}; it can be 1 to {}", map.box[i], i, kMaxBoxExtent);
  }
  const uint32_t row_bytes = map.box[0] * map.element_bytes;
  if (row_bytes % kAlignmentBytes != 0)
    return fmt::format("box rows of {} B; they must be a multiple of {} B", row_bytes, kAlignmentBytes);
  if (map.swizzle_bytes > 0 && row_bytes > map.swizzle_bytes)
    return fmt::format("box rows of {} B; its swizzle allows {} B", row_bytes, map.swizzle_bytes);
  return "something that the driver refused, though its address, sizes, strides and box are within their "
         "limits";
}

}  // namespace

std::string explain_refusal(const TensorMapRequest& request) {
  return "a TMA descriptor asks for " + broken_rule(request);
}

}  // namespace headroom
