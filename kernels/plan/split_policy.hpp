#pragma once

#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/kernel_table.hpp"

namespace headroom {

struct Split {
  int shares = 0;
  bool splits_units = false;   ///< Some unit is in several pieces.
  bool crosses_units = false;  ///< Some share holds pieces of two split units.
  Reduce reduce = Reduce::streaming;
};

/// How many blocks share the tiles of `geometry.schedule`, and which reduction joins their pieces. With
/// `within_units`, no share holds more than one piece.
Split choose_split(const DecodeGeometry& geometry, const DecodeConfig& kernel, Reduce reduce,
                   const GpuLimits& gpu, bool within_units);

/// Lanes for `combine_streaming`: a power of two, for the unit with the most pieces. `tiles_before` is the
/// host's copy of the schedule's.
int choose_merge_lanes(const DecodeSchedule& schedule, const std::vector<int32_t>& tiles_before);

}  // namespace headroom
