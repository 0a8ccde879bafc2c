#include "kernels/plan/even_split.hpp"

#include <algorithm>
#include <bit>

namespace headroom {
namespace {

constexpr int64_t kMostUnits = 65'535;  // The grid's y and z.
/// A block reads this many more tiles sooner than a second kernel could merge.
constexpr int kTilesWorthAMerge = 2;
/// With this few tiles for each block, a call gains more from overlapping the next than it risks.
constexpr int kFewTiles = 4;
/// With this many, idle SMs cost more than a second block's start and merge.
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

/// The largest cluster that a unit can have. Clusters of over two must fit within the GPU's groups of SMs,
/// so they cannot fill it.
int largest_cluster(const EvenWork& work, int unit_blocks, int sm_count) {
  int blocks = std::min<int>(std::bit_floor<unsigned>(unit_blocks), DecodeHopper::kMostClusterBlocks);
  while (blocks > 2 && work.fill(blocks, sm_count) > 0.75) blocks /= 2;
  return blocks;
}

/// For more units than SMs. A last wave that is too small cannot keep the memory busy.
bool ends_well(const EvenWork& work, int sm_count, bool is_short) {
  const int places = 2 * sm_count;
  if (work.units <= places) return is_short || work.fill(1, places) >= 0.9;
  const int last_wave = (work.units - 1) % places + 1;
  return last_wave >= 0.9 * sm_count;
}

}  // namespace

std::optional<EvenSplit> choose_even_split(const Problem& problem, const DecodeConfig& kernel,
                                           const GpuLimits& gpu) {
  if (problem.batch * problem.heads.kv > kMostUnits) return std::nullopt;
  const EvenWork work{static_cast<int>(problem.batch * problem.heads.kv),
                      static_cast<int>(std::max<int64_t>(
                          ceil_div<int64_t>(problem.most_visible_tokens(), kernel.tile_tokens), 1))};
  const int sms = gpu.sm_count;
  const int blocks = work.blocks_within(sms);
  const bool is_short = work.block_tiles(blocks) <= kernel.overlap_tiles();
  if (work.units > sms) return ends_well(work, sms, is_short) ? std::optional(EvenSplit{}) : std::nullopt;

  const int64_t items = problem.q_len * problem.heads.group() * kernel.value_size / 4;
  const int cluster = items <= DecodeHopper::kMostItems
                          ? largest_cluster(work, std::min(sms / work.units, work.tiles), sms)
                          : 1;
  const bool fills = is_short || work.fill(blocks, sms) >= 0.9;
  if (fills && work.block_tiles(cluster) <= work.block_tiles(blocks) + kTilesWorthAMerge)
    return EvenSplit{.unit_blocks = cluster, .is_cluster = true};

  // Three blocks of a narrow head fit on an SM, where those of two long calls would crowd unevenly.
  if (kernel.blocks_per_sm() > 2) return is_short ? std::optional(EvenSplit{blocks}) : std::nullopt;
  const int doubled = work.blocks_within(2 * sms);
  const bool is_long = work.block_tiles(blocks) > kTilesOfALongCall;
  if (fills && !(is_long && work.fill(doubled, 2 * sms) > work.fill(blocks, sms)))
    return EvenSplit{.unit_blocks = blocks,
                     .needs_own_sm = work.block_tiles(blocks) > kFewTiles && work.fill(blocks, sms) >= 0.9};
  return work.fill(doubled, 2 * sms) >= 0.9 ? std::optional(EvenSplit{doubled}) : std::nullopt;
}

}  // namespace headroom
