#include "kernels/plan/decode_plan.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include <fmt/core.h>

#include "kernels/plan/decode_choice.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/even_split.hpp"
#include "kernels/plan/skip_counts.hpp"
#include "kernels/plan/split_policy.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kMaxTiles = std::numeric_limits<int32_t>::max() / 2;

std::string too_many_tiles() {
  return fmt::format("the batch has over {} KV tiles; split it", with_commas(kMaxTiles));
}

/// What the schedule takes a sparse problem for: each query is a request, whose context is its list.
Problem as_lone_queries(const Problem& problem, Phase phase) {
  return {.heads = problem.heads,
          .batch = std::max<int64_t>(query_count(problem, phase), 1),
          .context = problem.top_k * problem.top_block,
          .reduce = problem.reduce};
}

int box_tokens_of(const Problem& problem) {
  if (problem.top_k > 0 || problem.kv.quantised() || problem.has_beam_tokens()) return 0;
  if (problem.window > 0 || problem.chunked > 0) return kRunTokens;
  return std::gcd(problem.layout == Layout::paged ? static_cast<int>(problem.page_tokens) : 0,
                  LatentHopper::kTileTokens);
}

DecodeRows arrange_rows(const Problem& problem, int64_t beams_together, int64_t tile_rows) {
  const int64_t rows_per_beam = problem.q_len * problem.heads.group();
  const int64_t beam_groups =
      ceil_div(problem.beams, std::clamp<int64_t>(tile_rows / rows_per_beam, 1, beams_together));
  const int64_t beams_per_unit = ceil_div(problem.beams, beam_groups);
  const int64_t chunks = ceil_div(rows_per_beam, tile_rows);
  return {.q_heads = static_cast<int>(problem.heads.q),
          .group = static_cast<int>(problem.heads.group()),
          .q_len = static_cast<int>(problem.q_len),
          .beams = static_cast<int>(problem.beams),
          .rows_per_beam = static_cast<int>(rows_per_beam),
          .beams_per_unit = static_cast<int>(beams_per_unit),
          .chunks = static_cast<int>(chunks),
          .units_per_head = static_cast<int>(std::min(beam_groups * chunks, kMaxTiles + 1)),
          .rows_per_unit = static_cast<int>(ceil_div(beams_per_unit * rows_per_beam, chunks))};
}

int64_t fixed_splits(const Problem& problem) {
  return ceil_div(problem.most_visible_tokens(), kSharedSplitTokens);
}

/// Lays every unit's tiles end to end; with `pad`, as many for each as the longest has. False if there are
/// too many to number.
bool lay_out_tiles(DecodePlan& plan, const Problem& problem, int64_t tile_tokens, bool pad) {
  DecodeGeometry& geometry = plan.geometry;
  const auto own_tokens = [&](int64_t length) {
    return geometry.rows.beams_per_unit > 1 ? problem.own_tokens(length) : 0;
  };
  // In a chunk, a shorter sequence can see more keys than a longer one.
  const bool lengths_are_exact = !problem.lengths_vary && (problem.lengths.empty() || !pad);
  const auto tiles_over = [&](int64_t tokens, int64_t visible) {
    // A window's first tile starts on a run's edge, up to a run before the window does.
    return ceil_div(std::min(tokens, visible + kRunTokens - 1), tile_tokens);
  };
  const int64_t tiles_per_tail = tiles_over(own_tokens(problem.context), problem.most_visible_tokens());
  // A request with no tokens still has a tile, whose block writes its output.
  const int64_t fewest_tiles = problem.reduce == Reduce::shared ? fixed_splits(problem) : 1;
  const auto unit_tiles = [&](int64_t length) {
    const int64_t visible =
        lengths_are_exact ? problem.visible_tokens(length) : problem.most_visible_tokens();
    const int64_t tiles = problem.kv.kind == KvFormat::Kind::kvarn
                              ? kvarn::tiles(length, tile_tokens)
                              : tiles_over(length - own_tokens(length), visible) +
                                    geometry.rows.beams_per_unit * tiles_per_tail;
    return std::max(tiles, fewest_tiles);
  };

  const bool alike = problem.lengths.empty() || pad;
  const int64_t units_per_request = problem.heads.kv * geometry.rows.units_per_head;
  const int64_t tiles =
      alike ? problem.batch * unit_tiles(problem.context) : problem.sum_over_requests(unit_tiles);
  if (tiles > kMaxTiles / units_per_request) return false;

  geometry.tiles_per_tail = static_cast<int>(tiles_per_tail);
  geometry.schedule = {.batch = static_cast<int>(problem.batch),
                       .units_per_request = static_cast<int>(units_per_request),
                       .total_tiles = static_cast<int>(tiles * units_per_request),
                       .tiles_per_unit = alike ? static_cast<int>(unit_tiles(problem.context)) : 0};
  if (!alike) {
    plan.tiles_before.push_back(0);
    for (const int32_t length : problem.lengths) {
      plan.tiles_before.push_back(plan.tiles_before.back() + static_cast<int32_t>(unit_tiles(length)));
    }
  }
  return true;
}

Step combine_step(Reduce reduce, const DecodeGeometry& geometry) {
  const DecodeSchedule& schedule = geometry.schedule;
  const int64_t rows = geometry.rows.rows_per_unit;
  if (reduce == Reduce::shared) {
    // One float for each split's weight, beside one for each thread's part of a reduction.
    return launch_step(std::string(kCombineShared), schedule.units() * rows, kCombineSharedThreads,
                       schedule.shares / schedule.units() * int64_t{sizeof(float)},
                       kCombineSharedThreads * sizeof(float));
  }
  if (reduce == Reduce::counter)
    return launch_step(std::string(kCombineCounter), schedule.shares, kCombineThreads, 16);
  Step step = launch_step(std::string(kCombineStreaming), schedule.merge_sites(), kCombineThreads);
  step.shape.grid.y =
      ceil_div<int64_t>(rows * geometry.head_size / 4 * geometry.merge_lanes, kCombineThreads);
  return step;
}

Step hopper_step(const DecodePlan& plan, const EvenSplit& split, const GpuLimits& gpu) {
  const DecodeSchedule& schedule = plan.geometry.schedule;
  const int items = plan.geometry.rows.rows_per_unit * plan.kernel.value_size / 4;
  const int cluster_blocks = split.is_cluster ? split.unit_blocks : 1;
  const int64_t used_bytes =
      plan.kernel.shared_bytes() + (cluster_blocks > 1 ? DecodeHopper::inbox_bytes(items) : 0);
  Step step = launch_step(plan.kernel.name(plan.geometry.dtype), split.unit_blocks,
                          int64_t{DecodeConfig::kWarps} * kWarpThreads,
                          std::max(used_bytes, split.needs_own_sm ? gpu.shared_per_sm_bytes / 2 : 0));
  step.shape.grid.y = schedule.units_per_request;
  step.shape.grid.z = schedule.batch;
  step.cluster_blocks = cluster_blocks;
  return step;
}

Step split_step(const DecodePlan& plan) {
  const DecodeGeometry& geometry = plan.geometry;
  Step step =
      launch_step(plan.kernel.name(geometry.dtype), geometry.schedule.shares,
                  int64_t{DecodeConfig::kWarps} * kWarpThreads, plan.kernel.shared_bytes(geometry.format));
  if (plan.kernel.kind == DecodeKind::latent_hopper) {
    step.shape.grid = {LatentHopper::blocks_for(geometry.rows.rows_per_unit), geometry.schedule.shares};
    step.shape.block.x = int64_t{LatentHopper::kWarps} * kWarpThreads;
    // Passing gathered entries on takes longer than fetching them twice, unless they had to be widened.
    const bool is_worth_sharing = geometry.box_tokens > 0 || geometry.format.quantised();
    step.cluster_blocks = is_worth_sharing && LatentHopper::can_pair(geometry.rows.rows_per_unit) ? 2 : 1;
  }
  return step;
}

/// The schedule of a plan whose requests are listed, but may all have the same number of tiles.
DecodeSchedule as_fixed(const DecodePlan& plan) {
  DecodeSchedule schedule = plan.geometry.schedule;
  const std::vector<int32_t>& before = plan.tiles_before;
  const auto differs = [&](int32_t first, int32_t next) { return next > first && next - first != before[1]; };
  if (std::ranges::adjacent_find(before, differs) == before.end()) schedule.tiles_per_unit = before[1];
  return schedule;
}

struct SplitOptions {
  Phase phase = Phase::decode;
  bool combine_alone = false;
  std::optional<OpenShares> open;
};

Split split_of(const DecodePlan& plan, const Problem& problem, const GpuLimits& gpu,
               const SplitOptions& options) {
  if (problem.reduce == Reduce::shared)
    return {.shares = plan.geometry.schedule.units() * static_cast<int>(fixed_splits(problem)),
            .reduce = Reduce::shared};
  if (options.open) return open_split(plan, problem.reduce, *options.open);
  return choose_split(plan.geometry, plan.kernel, problem.reduce, gpu, options.combine_alone);
}

Planned<DecodePlan> plan_split(const Problem& problem, const GpuLimits& gpu, const SplitOptions& options) {
  const auto [phase, combine_alone, open] = options;
  if (auto refusal = unsupported_decode(problem, phase, gpu)) return *refusal;
  const std::optional<Problem> queries =
      problem.top_k > 0 ? std::optional(as_lone_queries(problem, phase)) : std::nullopt;
  const Problem& scheduled = queries ? *queries : problem;
  // Fixed splits belong to one sequence each, so their beams do not share a pass over the prompt.
  const int64_t beams_together = problem.reduce == Reduce::shared ? 1 : scheduled.beams;
  const Planned<const DecodeConfig*> chosen =
      choose_decode_kernel(problem, gpu, beams_together * scheduled.q_len * problem.heads.group());
  if (const auto* refusal = std::get_if<Refusal>(&chosen)) return *refusal;
  const DecodeConfig* hopper = combine_alone || open ? nullptr : find_hopper_kernel(problem, gpu);
  std::optional<EvenSplit> even;
  if (hopper != nullptr) even = choose_even_split(problem, *hopper, gpu);
  const DecodeConfig* kernel = even ? hopper : std::get<const DecodeConfig*>(chosen);

  DecodePlan plan;
  plan.kernel = *kernel;
  plan.scoring = problem.scores;
  DecodeGeometry& geometry = plan.geometry;
  geometry = {.rows = arrange_rows(scheduled, beams_together, kernel->tile_rows),
              .dtype = problem.dtype,
              .format = problem.kv,
              .head_size = kernel->value_size,
              .window = static_cast<int>(problem.window),
              .skip = static_cast<int>(problem.skip),
              .causal = problem.causal(),
              .cache_per_beam = problem.has_beam_tokens(),
              .key_size = static_cast<int>(problem.key_size()),
              .value_size = static_cast<int>(problem.value_size()),
              .chunks = Chunks(problem.chunked),
              .listing = lists_of(problem, phase),
              .box_tokens = box_tokens_of(problem)};
  // Storing a partial for every piece takes one piece to a share, and so units of one size.
  const bool store_all = combine_alone || problem.reduce == Reduce::shared;
  if (!lay_out_tiles(plan, scheduled, kernel->tile_tokens, store_all)) return Refusal{too_many_tiles()};

  DecodeSchedule& schedule = geometry.schedule;
  const Split split =
      even ? Split{.shares = schedule.units() * even->unit_shares(), .splits_units = even->unit_shares() > 1}
           : split_of(plan, scheduled, gpu, options);
  schedule.shares = split.shares;
  schedule.opening_slots = split.crosses_units ? split.shares : 0;
  geometry.merge_lanes = choose_merge_lanes(plan, gpu);
  schedule.is_open = open && !store_all;
  if (schedule.is_open) plan.tiles_before = open_schedule(plan, problem, *open);
  const bool has_partials = store_all || split.splits_units;
  geometry.finish = store_all                         ? Finish::store_all
                    : split.reduce == Reduce::counter ? Finish::count
                                                      : Finish::store_split;

  if (has_partials) {
    // A row of a slot is the unnormalised output, the maximum and the sum, all as floats.
    plan.workspace.add(kPartialsRegion,
                       checked_product({plan.partial_rows(), kernel->value_size + 2, sizeof(float)}),
                       combine_alone ? Contents::prepared : Contents::scratch);
  }
  if (split.reduce == Reduce::counter)
    plan.workspace.add(kCountersRegion, counter_bytes(scheduled, gpu), Contents::prepared);
  if (problem.skip > 0) plan.workspace.add(kSkipCountsRegion, sizeof(SkipCounts), Contents::prepared);
  if (!plan.tiles_before.empty()) {
    plan.workspace.add(kScheduleRegion, std::ssize(plan.tiles_before) * int64_t{sizeof(int32_t)},
                       Contents::prepared);
  }

  (combine_alone ? plan.setup : plan.steps)
      .push_back(even ? hopper_step(plan, *even, gpu) : split_step(plan));
  if (has_partials && geometry.finish != Finish::count)
    plan.steps.push_back(combine_step(split.reduce, geometry));
  for (Step& step : plan.steps) step.starts_early = starts_early(problem, gpu);
  return plan;
}

}  // namespace

Planned<DecodePlan> plan_decode(const Problem& problem, const GpuLimits& gpu) {
  return plan_split(problem, gpu, {});
}

Planned<DecodePlan> plan_open_decode(const Problem& problem, const GpuLimits& gpu, const OpenShares& most) {
  return plan_split(problem, gpu, {.open = most});
}

std::vector<int32_t> open_schedule(const DecodePlan& plan, const Problem& problem, const OpenShares& shares) {
  const DecodeSchedule& planned = plan.geometry.schedule;
  if (!planned.is_open) return plan.tiles_before;
  DecodePlan now{.geometry = plan.geometry};
  if (!problem.lengths.empty() && !lay_out_tiles(now, problem, plan.kernel.tile_tokens, false))
    throw InputError(too_many_tiles());
  std::vector<int32_t>& table = now.tiles_before;
  table.resize(planned.batch + 1, table.empty() ? 0 : table.back());
  const int total_tiles = table.back() * planned.units_per_request;
  const auto short_tiles = static_cast<int>(total_tiles * shares.short_part);
  int long_shares = std::min({shares.long_shares, planned.shares, total_tiles - short_tiles});
  if (short_tiles == 0 && long_shares > 0)
    long_shares = choose_shares(as_fixed(now), plan.kernel, long_shares);
  const int short_shares = std::min({shares.short_shares, planned.shares - long_shares, short_tiles});
  const int long_tiles = short_shares > 0 ? total_tiles - short_tiles : total_tiles;
  table.insert(table.end(), {long_tiles, long_shares, total_tiles - long_tiles, short_shares});
  return table;
}

Planned<DecodePlan> plan_sparse_prefill(const Problem& problem, const GpuLimits& gpu) {
  if (problem.top_k == 0) return Refusal{"sparse prefill needs a top_k; use plan_fmha"};
  return plan_split(problem, gpu, {.phase = Phase::prefill});
}

Planned<DecodePlan> plan_combine(const Problem& problem, const GpuLimits& gpu) {
  return plan_split(problem, gpu, {.combine_alone = true});
}

int64_t counter_bytes(const Problem& problem, const GpuLimits& gpu) {
  const int64_t counters = std::max<int64_t>(problem.heads.q * problem.sequences(), gpu.sm_count);
  return round_up<int64_t>(counters, 8) * int64_t{sizeof(uint32_t)};
}

Step plan_append(const Problem& problem) {
  const int64_t chunks = problem.sequences() * problem.q_len * problem.heads.kv *
                         std::max(problem.key_size(), problem.value_size()) / 8;
  return elementwise_step(kKvAppend, chunks);
}

Step plan_advance(const Problem& problem) { return elementwise_step(kKvAdvance, problem.batch); }

}  // namespace headroom
