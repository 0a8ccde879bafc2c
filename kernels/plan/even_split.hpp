#pragma once

#include <optional>

#include "kernels/plan/kernel_table.hpp"

namespace headroom {

/// How DecodeKind::hopper divides its work: every unit has the same number of blocks.
struct EvenSplit {
  int unit_blocks = 1;
  bool is_cluster = false;    ///< Whether a unit's blocks merge among themselves, and so leave no partials.
  bool needs_own_sm = false;  ///< Whether a block must keep the next call's blocks off its SM.

  [[nodiscard]] constexpr int unit_shares() const { return is_cluster ? 1 : unit_blocks; }
};

/// There is none if the general schedule would use the GPU better.
std::optional<EvenSplit> choose_even_split(const Problem& problem, const DecodeConfig& kernel,
                                           const GpuLimits& gpu);

}  // namespace headroom
