#include "kernels/reference/skip_walk.hpp"

#include <algorithm>

namespace headroom {

SkipWalker skip_walker(const FmhaPlan& plan, const BatchTables& tables) {
  return [kernel = plan.fused.value(), &tables](int64_t output_row) {
    const Problem& problem = tables.problem();
    const int64_t query = output_row / problem.heads.q;
    const int64_t request = tables.request_of(query);
    const int64_t first = query - (query - tables.first_query(request)) % kernel.skip_rows();
    SkipWalk walk;
    for (int64_t row = first; row < std::min(first + kernel.skip_rows(), tables.first_query(request + 1));
         ++row)
      walk.group.push_back(row * problem.heads.q + output_row % problem.heads.q);
    for (int begin = 0; begin < problem.length(request); begin += kernel.tile_tokens)
      walk.tiles.push_back({begin, begin + kernel.tile_tokens, begin == 0});
    return walk;
  };
}

SkipWalker skip_walker(const DecodePlan& plan, const BatchTables& tables) {
  return [&plan, &tables](int64_t output_row) {
    const Problem& problem = tables.problem();
    const DecodeRows& rows = plan.geometry.rows;
    DecodeSchedule schedule = plan.geometry.schedule;
    if (!plan.tiles_before.empty()) schedule.tiles_before = plan.tiles_before.data();
    const auto request = static_cast<int>(tables.request_of(output_row / problem.heads.q));

    SkipWalk walk;
    Unit unit{};
    for (int index = 0; std::count(walk.group.begin(), walk.group.end(), output_row) == 0; ++index) {
      unit = schedule.unit(request, index);
      walk.group.clear();
      for (int row = 0; row < rows.rows_per_unit; ++row) {
        if (const QueryRow query = rows.row(unit, row); query.exists) walk.group.push_back(query.offset);
      }
    }

    // Each warp of each piece has a running maximum of its own.
    const int oldest = plan.geometry.oldest_key(static_cast<int>(problem.length(request)));
    const int width = plan.kernel.warp_tokens();
    for (int warp = 0; warp < plan.kernel.token_warps(); ++warp) {
      for (int tile = unit.first_tile; tile < unit.end_tile(); ++tile) {
        const int begin = oldest + (tile - unit.first_tile) * plan.kernel.tile_tokens + warp * width;
        const bool opens_piece =
            tile == unit.first_tile || tile == schedule.share_begin(schedule.share_of(tile));
        walk.tiles.push_back({begin, begin + width, opens_piece});
      }
    }
    return walk;
  };
}

}  // namespace headroom
