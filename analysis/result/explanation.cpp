#include "analysis/result/explanation.hpp"

#include <fmt/core.h>

#include "kernels/plan/text.hpp"

namespace headroom {

ShortageCause cause_of(const CacheShortage& shortage) {
  // A segment is larger than its request by less than this.
  constexpr int64_t kSegmentRoundingBytes = 32 * kMiB;
  const auto& [requested, tensors, reserved, free] = shortage;
  if (reserved - tensors >= requested) return ShortageCause::fragmentation;
  if (free - kSegmentRoundingBytes >= requested) return ShortageCause::limit;
  return reserved - tensors + free - kSegmentRoundingBytes >= requested ? ShortageCause::fragmentation
                                                                        : ShortageCause::demand;
}

std::string describe(const CacheShortage& shortage) {
  const auto& [requested, tensors, reserved, free] = shortage;
  constexpr std::array kCauses{"demand", "fragmentation", "the process's own limit on its memory"};
  return fmt::format(
      "the cause is {}: PyTorch needed {} in one piece, with {} in tensors, {} unused in its cache and {} "
      "free on the GPU",
      kCauses.at(static_cast<std::size_t>(cause_of(shortage))), readable_bytes(requested),
      readable_bytes(tensors), readable_bytes(reserved - tensors), readable_bytes(free));
}

}  // namespace headroom
