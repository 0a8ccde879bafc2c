#include "kernels/plan/split_policy.hpp"

#include <algorithm>
#include <bit>

namespace headroom {
namespace {

/// One block merges a unit under Reduce::counter.
/// Past this many bytes of partials a second kernel is sooner done.
constexpr int64_t kMaxCounterMergeBytes = 10 * kKiB;

/// Beside this many tiles for each block, a merge costs a latent kernel under 3%.
constexpr int kManyTiles = 256;

/// With more, a warp would read less than a sector of each piece.
constexpr uint64_t kMostMergeLanes = 16;

/// How many shares the GPU works on at once.
int count_places(const DecodeGeometry& geometry, const DecodeConfig& kernel, const GpuLimits& gpu) {
  if (kernel.kind == DecodeKind::latent_hopper)
    return std::max(gpu.sm_count / LatentHopper::blocks_for(geometry.rows.rows_per_unit), 1);
  // A brief kernel leaves its third place to the next call.
  const int most_blocks = kernel.kind == DecodeKind::brief ? 2 : kernel.blocks_per_sm();
  return block_places(gpu, kernel.shared_bytes(geometry.format), most_blocks);
}

/// Of any one unit.
int64_t most_pieces(const DecodePlan& plan, int shares) {
  const DecodeSchedule& schedule = plan.geometry.schedule;
  int64_t most_tiles = schedule.tiles_per_unit;
  for (std::size_t i = 1; i < plan.tiles_before.size(); ++i)
    most_tiles = std::max<int64_t>(most_tiles, plan.tiles_before[i] - plan.tiles_before[i - 1]);
  return ceil_div<int64_t>(most_tiles * shares, schedule.total_tiles);
}

}  // namespace

int choose_shares(const DecodeSchedule& schedule, const DecodeConfig& kernel, int places) {
  const int units = schedule.units();
  // Shares that keep to the units' edges spare each block a second piece, and often the merge. That is worth
  // a few idle places, and more in a short call with no merge. In a long one, blocks that start early crowd
  // onto the SMs that are free first, and leave others idle throughout.
  const auto fills_the_gpu = [&](int shares) {
    const bool is_short = shares <= units && schedule.total_tiles / shares <= kernel.overlap_tiles();
    // Tensor cores that stand idle cannot leave their work to the others, as loads can.
    if (kernel.kind == DecodeKind::latent_hopper && schedule.total_tiles > kManyTiles * places)
      return 100 * shares >= 99 * places;
    return 10 * shares >= (is_short ? 7 : 9) * places;
  };
  if (schedule.tiles_per_unit > 0 && units <= places) {
    const int tiles = schedule.tiles_per_unit;
    const int pieces = std::min(places / units, tiles);
    if (pieces == tiles || fills_the_gpu(units * pieces)) {
      // No more pieces than it takes to make the longest as short.
      return units * ceil_div(tiles, ceil_div(tiles, pieces));
    }
  } else if (schedule.tiles_per_unit > 0) {
    for (int each = ceil_div(units, places); fills_the_gpu(units / each); ++each) {
      if (units % each == 0) return units / each;
    }
  }
  return std::min(places, schedule.total_tiles);
}

Split open_split(const DecodePlan& plan, Reduce reduce, const OpenShares& open) {
  const int shares = open.long_shares + open.short_shares;
  const int64_t merge_bytes = most_pieces(plan, shares) * plan.geometry.rows.rows_per_unit *
                              plan.kernel.value_size * int64_t{sizeof(float)};
  // In several waves, each block that stays to count keeps the next from its place.
  const bool counts = open.short_shares == 0 && merge_bytes <= kMaxCounterMergeBytes;
  if (reduce == Reduce::automatic) reduce = counts ? Reduce::counter : Reduce::streaming;
  return {shares, true, true, reduce};
}

Split choose_split(const DecodeGeometry& geometry, const DecodeConfig& kernel, Reduce reduce,
                   const GpuLimits& gpu, bool within_units) {
  const DecodeSchedule& schedule = geometry.schedule;
  const int units = schedule.units();
  const bool alike = schedule.tiles_per_unit > 0;
  Split split{.shares = choose_shares(schedule, kernel, count_places(geometry, kernel, gpu)),
              .reduce = reduce};
  if (within_units) split.shares = units * std::max(split.shares / units, 1);
  split.splits_units = !alike || units % split.shares != 0;
  split.crosses_units = split.splits_units && (!alike || split.shares % units != 0);

  if (reduce == Reduce::automatic) {
    const int64_t merge_bytes = int64_t{ceil_div(split.shares, units)} * geometry.rows.rows_per_unit *
                                kernel.value_size * int64_t{sizeof(float)};
    const bool count = split.splits_units && !within_units && merge_bytes <= kMaxCounterMergeBytes &&
                       kernel.kind != DecodeKind::latent_hopper;
    split.reduce = count ? Reduce::counter : Reduce::streaming;
  }
  return split;
}

int choose_merge_lanes(const DecodePlan& plan, const GpuLimits& gpu) {
  const DecodeGeometry& geometry = plan.geometry;
  const DecodeSchedule& schedule = geometry.schedule;
  const uint64_t pieces = most_pieces(plan, schedule.shares);
  const int64_t quads =
      int64_t{schedule.merge_sites()} * geometry.rows.rows_per_unit * geometry.head_size / 4;

  // Over a block an SM, the merge keeps the next call's blocks waiting. A second batch of loads costs more.
  const auto fitting = std::bit_floor<uint64_t>(int64_t{gpu.sm_count} * kCombineThreads / quads);
  const uint64_t fewest = std::bit_ceil(ceil_div<uint64_t>(pieces, kMergeBatch));
  return static_cast<int>(std::min(std::clamp(fitting, fewest, std::bit_ceil(pieces)), kMostMergeLanes));
}

}  // namespace headroom
