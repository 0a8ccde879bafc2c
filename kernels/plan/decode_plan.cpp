#include "kernels/plan/decode_plan.hpp"

#include <algorithm>
#include <limits>

#include <fmt/core.h>

#include "kernels/plan/kernel_table.hpp"
#include "kernels/plan/refusals.hpp"
#include "kernels/plan/skip_counts.hpp"
#include "kernels/plan/split_policy.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kMaxNewTokens = 64;
constexpr int64_t kBriefKeysPerSm = 1024;
constexpr int64_t kMaxTiles = std::numeric_limits<int32_t>::max() / 2;
constexpr int64_t kMaxCacheRows =
    std::numeric_limits<uint32_t>::max();  // The kernel's row numbers are 32-bit.

DecodeKind kind_of(const Problem& problem) {
  if (problem.kv.quantised())
    return problem.kv.kind == KvFormat::Kind::fp8 ? DecodeKind::fp8 : DecodeKind::kvarn;
  return problem.skip > 0 ? DecodeKind::skip : DecodeKind::plain;
}

std::optional<Refusal> unsupported(const Problem& problem, const GpuLimits& gpu) {
  if (auto refusal = unsupported_gpu(problem, gpu)) return *refusal;
  if (problem.path == Path::unfused) return Refusal{"decode has no unfused path; use path auto"};
  if (problem.layout == Layout::packed)
    return Refusal{"decode reads a paged or contiguous cache, not a packed one"};
  if (problem.q_len > kMaxNewTokens) {
    return Refusal{
        fmt::format("decode takes at most {} new tokens, not {}; use fmha", kMaxNewTokens, problem.q_len)};
  }
  const char* who = problem.kv.quantised() ? "decode over this cache"
                    : problem.skip > 0     ? "decode with skip-softmax"
                                           : "decode";
  if (auto refusal = missing_features(who, features_of(kind_of(problem)), problem)) return refusal;
  if (const int64_t rows = cache_rows(problem); rows > kMaxCacheRows) {
    return Refusal{fmt::format("the cache holds {} keys over all heads; decode addresses {}",
                               with_commas(rows), with_commas(kMaxCacheRows))};
  }
  return std::nullopt;
}

bool starts_early(const Problem& problem, const GpuLimits& gpu) {
  return gpu.sm == kHopperSm && problem.path != Path::portable;
}

const DecodeConfig* choose_kernel(const Problem& problem, const GpuLimits& gpu, int64_t rows) {
  const DecodeKind kind = kind_of(problem);
  const DecodeConfig* brief = find_decode_kernel(DecodeKind::brief, HeadSizes::of(problem), rows);
  const bool is_brief =
      brief != nullptr && kind == DecodeKind::plain && rows <= brief->tile_rows &&
      starts_early(problem, gpu) &&
      problem.batch * problem.heads.kv * problem.most_visible_tokens() <= kBriefKeysPerSm * gpu.sm_count;
  const DecodeConfig* exact = is_brief ? brief : find_decode_kernel(kind, HeadSizes::of(problem), rows);
  if (exact != nullptr || kind != DecodeKind::plain) return exact;
  return find_decode_kernel(DecodeKind::narrow, HeadSizes::of(problem), rows);
}

Refusal no_kernel_for(const Problem& problem) {
  const DecodeKind kind = kind_of(problem);
  const char* served = kind == DecodeKind::kvarn  ? "a KVarN cache takes 128 or 256"
                       : kind == DecodeKind::skip ? "skip-softmax takes 64, 128 or 256"
                       : kind == DecodeKind::fp8
                           ? "an FP8 cache takes multiples of 16 up to 256"
                           : "use multiples of 8 up to 256, or 512 for both keys and values";
  return {fmt::format("no decode kernel has {}; {}", describe_head_size(problem), served)};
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

Planned<DecodePlan> plan_split(const Problem& problem, const GpuLimits& gpu, bool combine_alone) {
  if (auto refusal = unsupported(problem, gpu)) return *refusal;
  // Fixed splits belong to one sequence each, so their beams do not share a pass over the prompt.
  const int64_t beams_together = problem.reduce == Reduce::shared ? 1 : problem.beams;
  const DecodeConfig* kernel =
      choose_kernel(problem, gpu, beams_together * problem.q_len * problem.heads.group());
  if (kernel == nullptr) return no_kernel_for(problem);

  DecodePlan plan;
  plan.kernel = *kernel;
  plan.scoring = problem.scores;
  DecodeGeometry& geometry = plan.geometry;
  geometry = {.rows = arrange_rows(problem, beams_together, kernel->tile_rows),
              .dtype = problem.dtype,
              .format = problem.kv,
              .head_size = kernel->value_size,
              .window = static_cast<int>(problem.window),
              .skip = static_cast<int>(problem.skip),
              .causal = problem.causal(),
              .cache_per_beam = problem.has_beam_tokens(),
              .key_size = static_cast<int>(problem.key_size()),
              .value_size = static_cast<int>(problem.value_size()),
              .chunks = Chunks(problem.chunked)};
  // Storing a partial for every piece takes one piece to a share, and so units of one size.
  const bool store_all = combine_alone || problem.reduce == Reduce::shared;
  if (!lay_out_tiles(plan, problem, kernel->tile_tokens, store_all)) {
    return Refusal{fmt::format("the batch has over {} KV tiles; split it", with_commas(kMaxTiles))};
  }

  DecodeSchedule& schedule = geometry.schedule;
  const Split split = problem.reduce == Reduce::shared
                          ? Split{.shares = schedule.units() * static_cast<int>(fixed_splits(problem)),
                                  .reduce = Reduce::shared}
                          : choose_split(geometry, *kernel, problem.reduce, gpu, combine_alone);
  schedule.shares = split.shares;
  schedule.opening_slots = split.crosses_units ? split.shares : 0;
  geometry.merge_lanes = choose_merge_lanes(plan, gpu);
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
    plan.workspace.add(kCountersRegion, counter_bytes(problem, gpu), Contents::prepared);
  if (problem.skip > 0) plan.workspace.add(kSkipCountsRegion, sizeof(SkipCounts), Contents::prepared);
  if (!plan.tiles_before.empty()) {
    plan.workspace.add(kScheduleRegion, std::ssize(plan.tiles_before) * int64_t{sizeof(int32_t)},
                       Contents::prepared);
  }

  (combine_alone ? plan.setup : plan.steps)
      .push_back(launch_step(kernel->name(problem.dtype), schedule.shares,
                             int64_t{DecodeConfig::kWarps} * kWarpThreads, kernel->shared_bytes(problem.kv)));
  if (has_partials && geometry.finish != Finish::count)
    plan.steps.push_back(combine_step(split.reduce, geometry));
  for (Step& step : plan.steps) step.starts_early = starts_early(problem, gpu);
  return plan;
}

}  // namespace

Planned<DecodePlan> plan_decode(const Problem& problem, const GpuLimits& gpu) {
  return plan_split(problem, gpu, false);
}

Planned<DecodePlan> plan_combine(const Problem& problem, const GpuLimits& gpu) {
  return plan_split(problem, gpu, true);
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
