#pragma once

#include <vector>

#include "kernels/plan/chunks.hpp"
#include "kernels/plan/decode_schedule.hpp"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/plan/key_lists.hpp"
#include "kernels/plan/plan.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// Pages hold whole runs of this many tokens, so a kernel finds a run with one look at the page table.
inline constexpr int kRunTokens = 16;

/// What the split kernel does with a finished piece.
enum class Finish {
  store_split,  ///< A whole unit writes its output; a piece of one stores a partial for a later kernel.
  store_all,    ///< Every piece stores a partial.
  count,        ///< Like store_split, but the last piece to arrive merges its unit.
};

/// The scalars that every decode and combine kernel takes.
struct DecodeGeometry {
  DecodeSchedule schedule;
  DecodeRows rows;
  DType dtype = DType::bf16;
  KvFormat format;
  int head_size = 0;  ///< Of a partial result: the kernel's value size.
  int window = 0;
  int skip = 0;
  bool causal = false;
  bool cache_per_beam = false;  ///< False in cross-attention, where a request's beams share one cache.
  /// When a unit holds several beams: its tiles are the shared prompt's, then this many for each beam's own
  /// tokens. Otherwise 0, and its tiles cover its one sequence.
  int tiles_per_tail = 0;
  Finish finish = Finish::store_split;
  Divisor merge_lanes;  ///< Lanes of `combine_streaming` that share out the pieces of four output values.
  int key_size = 0;     ///< These two are the tensors' own, which may be less than the kernel's.
  int value_size = 0;
  Chunks chunks;
  KeyLists listing;
  /// For the latent kernel on Hopper: how many of a tile's tokens are sure to lie in one page, or 0 if it
  /// must gather them one by one.
  int box_tokens = 0;
  /// Whether it runs beside the previous kernel, which must have waited for all that this one reads before it
  /// let this one start. It then waits for that kernel only before it ends.
  bool runs_beside_previous = false;

  [[nodiscard]] constexpr int first_key(int position) const {
    return first_visible_key(position, window, chunks);
  }
  /// Where a sequence's first tile starts: on the edge of the run that holds the first key that is seen.
  [[nodiscard]] constexpr int oldest_key(int length) const {
    return first_key(length - rows.q_len) & -kRunTokens;
  }
};

struct DecodePlan : Plan {
  DecodeConfig kernel{};
  DecodeGeometry geometry;
  std::vector<int32_t> tiles_before;  ///< The contents of the "schedule" region, if there is one.
  std::vector<Step> setup;            ///< Launched once by `prepare`, to give a lone combine its partials.
  Scores scoring;

  [[nodiscard]] int64_t partial_rows() const {
    return int64_t{geometry.schedule.slots()} * geometry.rows.rows_per_unit;
  }
};

inline constexpr const char* kPartialsRegion = "partials";
inline constexpr const char* kCountersRegion = "counters";
inline constexpr const char* kScheduleRegion = "schedule";

inline constexpr int64_t kSharedSplitTokens = 64;  ///< Of Reduce::shared.

/// Split-KV decode and its reduction. The problem must have passed `validate`.
Planned<DecodePlan> plan_decode(const Problem& problem, const GpuLimits& gpu);

/// The shares of an open schedule.
struct OpenShares {
  int long_shares = 0;
  int short_shares = 0;
  double short_part = 0;  ///< Of all the tiles.
};

/// Decode on an open schedule of at most `most`. The problem has `lengths`, and they only tune the
/// plan. Under Reduce::shared the splits are fixed, so the schedule is an ordinary one that serves any
/// lengths.
Planned<DecodePlan> plan_open_decode(const Problem& problem, const GpuLimits& gpu, const OpenShares& most);

/// The `tiles_before` of such a plan for the requests of `problem`, which may be fewer than planned, or none.
std::vector<int32_t> open_schedule(const DecodePlan& plan, const Problem& problem, const OpenShares& shares);

/// Prefill in which each query has a list of keys. It runs on the decode kernels, by `run_decode`.
Planned<DecodePlan> plan_sparse_prefill(const Problem& problem, const GpuLimits& gpu);

/// The reduction alone, over the partials that decode leaves for this problem.
Planned<DecodePlan> plan_combine(const Problem& problem, const GpuLimits& gpu);

/// The counters that Reduce::counter demands of every launch.
int64_t counter_bytes(const Problem& problem, const GpuLimits& gpu);

/// Writing each sequence's new K and V to the end of its cache, and lengthening every request by `q_len`.
Step plan_append(const Problem& problem);
Step plan_advance(const Problem& problem);

}  // namespace headroom
