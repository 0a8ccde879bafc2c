#include "kernels/plan/split_policy.hpp"

#include <algorithm>

namespace headroom {
namespace {

/// One block merges a unit under Reduce::counter. Past this many bytes of partials a second kernel is sooner
/// done.
constexpr int64_t kMaxCounterMergeBytes = 40 * kKiB;

int choose_shares(const DecodeSchedule& schedule, const DecodeConfig& kernel, const GpuLimits& gpu) {
  const int resident = gpu.shared_per_sm_bytes >= 2 * (kernel.shared_bytes() + kReservedSharedBytes) ? 2 : 1;
  const int units = schedule.units();
  if (schedule.tiles_per_unit > 0) {
    if (units <= gpu.sm_count) {
      const int pieces = std::min(gpu.sm_count / units, schedule.tiles_per_unit);
      if (pieces == schedule.tiles_per_unit || units * pieces * 10 >= gpu.sm_count * 9) return units * pieces;
    } else if (units <= resident * gpu.sm_count) {
      return units;
    }
  }
  return std::min(resident * gpu.sm_count, schedule.total_tiles);
}

}  // namespace

Split choose_split(const DecodeGeometry& geometry, const DecodeConfig& kernel, Reduce reduce,
                   const GpuLimits& gpu, bool within_units) {
  const DecodeSchedule& schedule = geometry.schedule;
  const int units = schedule.units();
  const bool alike = schedule.tiles_per_unit > 0;
  Split split{.reduce = reduce};
  if (reduce == Reduce::shared) {
    split.shares = schedule.total_tiles / static_cast<int>(kSharedSplitTokens / kernel.tile_tokens);
  } else {
    split.shares = choose_shares(schedule, kernel, gpu);
    if (within_units) split.shares = units * std::max(split.shares / units, 1);
  }
  split.splits_units = !alike || units % split.shares != 0;
  split.crosses_units = split.splits_units && (!alike || split.shares % units != 0);

  if (reduce == Reduce::automatic) {
    const int64_t merge_bytes = int64_t{ceil_div(split.shares, units)} * geometry.rows.rows_per_unit *
                                kernel.head_size * int64_t{sizeof(float)};
    const bool count = split.splits_units && !within_units && merge_bytes <= kMaxCounterMergeBytes;
    split.reduce = count ? Reduce::counter : Reduce::streaming;
  }
  return split;
}

}  // namespace headroom
