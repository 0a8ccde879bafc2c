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

/// How many blocks share a schedule's tiles, on a GPU that works on `places` of them at once.
int choose_shares(const DecodeSchedule& schedule, const DecodeConfig& kernel, int places);

/// How many blocks share the tiles of `geometry.schedule`, and which reduction joins their pieces. With
/// `within_units`, no share holds more than one piece.
Split choose_split(const DecodeGeometry& geometry, const DecodeConfig& kernel, Reduce reduce,
                   const GpuLimits& gpu, bool within_units);

/// The same for an open schedule. Any batch may split units, but the plan's own chooses the reduction.
Split open_split(const DecodePlan& plan, Reduce reduce, const OpenShares& open);

/// Lanes for `combine_streaming`, once the plan has its shares: a power of two.
int choose_merge_lanes(const DecodePlan& plan, const GpuLimits& gpu);

}  // namespace headroom
