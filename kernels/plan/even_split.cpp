#include "kernels/plan/even_split.hpp"

#include <algorithm>
#include <bit>

namespace headroom {
namespace {

/// Blocks on this part of the SMs, or of their places, keep the memory busy.
constexpr double kFull = 0.9;
/// A block reads this many more tiles sooner than a second kernel could merge.
constexpr int kTilesWorthAMerge = 2;
/// With this few tiles for each block, a call gains more from overlapping the next than it risks.
constexpr int kFewTiles = 4;
/// With more than this many, blocks that share an SM unevenly no longer catch up.
constexpr int kTilesOfALongCall = 64;

struct EvenWork {
  int units;
  int tiles;  ///< Of each unit.

  [[nodiscard]] int block_tiles(int unit_blocks) const { return ceil_div(tiles, unit_blocks); }
  /// For each unit: no more blocks than it takes to make the longest as short as `places` allow.
  [[nodiscard]] int blocks_within(int places) const {
    return ceil_div(tiles, block_tiles(std::clamp(places / units, 1, tiles)));
  }
  [[nodiscard]] double fill(int unit_blocks, int places) const { return 1.0 * units * unit_blocks / places; }
};

/// Clusters of over two blocks must fit within the GPU's groups of SMs, so they cannot fill it.
int largest_cluster(const EvenWork& work, int sms) {
  const unsigned most_blocks = std::min({sms / work.units, work.tiles, DecodeHopper::kMostClusterBlocks});
  auto blocks = static_cast<int>(std::bit_floor(most_blocks));
  while (blocks > 2 && work.fill(blocks, sms) > 0.75) blocks /= 2;
  return blocks;
}

/// Whether one block for each unit will do, where there are more units than SMs.
bool has_full_waves(const EvenWork& work, int sms, bool is_short, bool is_long) {
  const int places = 2 * sms;
  if (work.units <= places) return is_short || work.fill(1, places) >= kFull;
  const int last_wave = (work.units - 1) % places + 1;
  return last_wave >= kFull * (is_long ? places : sms);
}

}  // namespace

std::optional<EvenSplit> choose_even_split(const Problem& problem, const DecodeConfig& kernel,
                                           const GpuLimits& gpu) {
  if (problem.batch * problem.heads.kv > kMaxGridYZ) return std::nullopt;
  // There must be no more blocks than the schedule has tiles, and just past a chunk's edge it has few.
  const int64_t tokens =
      problem.lengths_vary ? problem.most_visible_tokens() : problem.visible_tokens(problem.context);
  const int64_t tiles = ceil_div<int64_t>(tokens, kernel.tile_tokens);
  const EvenWork work{static_cast<int>(problem.batch * problem.heads.kv),
                      std::max(static_cast<int>(tiles), 1)};
  const int sms = gpu.sm_count;
  const int blocks = work.blocks_within(sms);
  const bool is_short = work.block_tiles(blocks) <= kernel.overlap_tiles();
  const bool is_long = work.block_tiles(blocks) > kTilesOfALongCall;
  // The next call's blocks start wherever there is room first, and three of a narrow head fit on an SM.
  const bool may_crowd = kernel.blocks_per_sm() > 2 && !is_short;
  if (may_crowd && (is_long || work.units > sms)) return std::nullopt;
  if (work.units > sms)
    return has_full_waves(work, sms, is_short, is_long) ? std::optional(EvenSplit{}) : std::nullopt;

  const bool fills = work.fill(blocks, sms) >= kFull;
  const int64_t items = problem.q_len * problem.heads.group() * kernel.value_size / 4;
  const int cluster = items <= DecodeHopper::kMostItems ? largest_cluster(work, sms) : 1;
  if ((is_short || fills) && work.block_tiles(cluster) <= work.block_tiles(blocks) + kTilesWorthAMerge)
    return EvenSplit{.unit_blocks = cluster, .is_cluster = true, .needs_own_sm = is_long};
  if (may_crowd) return std::nullopt;

  const int doubled = work.blocks_within(2 * sms);
  const bool fills_better = work.fill(doubled, 2 * sms) > work.fill(blocks, sms);
  if (is_short || (fills && !(is_long && fills_better)))
    return EvenSplit{.unit_blocks = blocks, .needs_own_sm = fills && work.block_tiles(blocks) > kFewTiles};
  return work.fill(doubled, 2 * sms) >= kFull ? std::optional(EvenSplit{doubled}) : std::nullopt;
}

}  // namespace headroom
