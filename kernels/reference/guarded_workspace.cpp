#include "kernels/reference/guarded_workspace.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/plan/text.hpp"
#include "kernels/reference/inspect.hpp"

namespace headroom {
namespace {

constexpr int64_t kGuardBytes = 4 * kKiB;
constexpr unsigned char kGuardByte = 0xA5;

}  // namespace

GuardedWorkspace::GuardedWorkspace(const WorkspaceLayout& layout, cudaStream_t stream) {
  if (layout.regions().empty()) return;
  // Twice the guard between neighbours, so that each has its own.
  view_.layout = layout.with_gaps(2 * kGuardBytes);
  memory_ = Buffer(view_.layout.total_bytes());
  view_.base = memory_.data();
  guard_bytes_ = memory_.bytes() - layout.total_bytes();
  memory_.fill(kNanByte, stream);
  for (const Region& region : view_.layout.regions()) {
    for (const int64_t offset : {region.offset - kGuardBytes, region.offset + region.bytes}) {
      check(cudaMemsetAsync(view_.base + offset, kGuardByte, kGuardBytes, stream), "setting the guard bytes");
    }
  }
}

std::optional<std::string> GuardedWorkspace::overrun(cudaStream_t stream) const {
  const auto intact = [&](int64_t offset) {
    const std::vector<std::byte> guard = download_from(view_.base + offset, kGuardBytes, stream);
    return std::count(guard.begin(), guard.end(), std::byte{kGuardByte}) == kGuardBytes;
  };
  for (const Region& region : view_.layout.regions()) {
    const bool past_end = !intact(region.offset + region.bytes);
    if (past_end || !intact(region.offset - kGuardBytes)) {
      return fmt::format("a kernel wrote {} of '{}', which has {} B",
                         past_end ? "past the end" : "before the start", region.name,
                         with_commas(region.bytes));
    }
  }
  return std::nullopt;
}

void GuardedWorkspace::poison_scratch(cudaStream_t stream) const {
  for (const Region& region : view_.layout.regions()) {
    if (region.contents != Contents::scratch) continue;
    check(cudaMemsetAsync(view_.base + region.offset, kNanByte, region.bytes, stream),
          "poisoning the workspace");
  }
}

int64_t GuardedWorkspace::written_bytes(const Region& region, cudaStream_t stream) const {
  return count_written_bytes(view_.base + region.offset, region.bytes, stream);
}

}  // namespace headroom
