#pragma once

// Skip-softmax's result depends on how a kernel tiles its work. A walk is as much of that as the rule needs.

#include <functional>
#include <vector>

#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/fmha_plan.hpp"
#include "kernels/reference/batch_tables.hpp"

namespace headroom {

struct KeyTile {
  int begin;
  int end;
  bool restarts;  ///< The running maximum starts afresh here.
};

struct SkipWalk {
  std::vector<int64_t> group;  ///< The output rows that skip together, in ascending order.
  std::vector<KeyTile> tiles;  ///< In the order that their running maxima see them.
};

/// The walk that computes an output row. Its plan and tables must outlive it.
using SkipWalker = std::function<SkipWalk(int64_t output_row)>;

SkipWalker skip_walker(const FmhaPlan& plan, const BatchTables& tables);
SkipWalker skip_walker(const DecodePlan& plan, const BatchTables& tables);

}  // namespace headroom
