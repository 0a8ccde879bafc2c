#include "kernels/plan/fmha_plan.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include <fmt/core.h>

#include "kernels/plan/refusals.hpp"
#include "kernels/plan/skip_counts.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max() / 2;
constexpr int64_t kSectionBytes = 16 * kMiB;  // Keys and values that stay in the L2 while their queries pass.
constexpr int64_t kUnfusedPadding = 8;        // Keeps cuBLAS on its 16-byte-aligned kernels.
constexpr int64_t kUnfusedBlocksPerSm = 8;
/// Of two paired query tiles, the first waits through a tile of keys that only the second sees. With fewer
/// tiles than this, that costs more than the shared loads save.
constexpr int kFewestTilesToPair = 64;

Mask mask_of(const Problem& problem) { return problem.causal() ? Mask::causal : Mask::full; }

FmhaGeometry geometry_of(const Problem& problem) {
  return {.schedule = {.batch = static_cast<int>(problem.batch),
                       .kv_heads = static_cast<int>(problem.heads.kv),
                       .group = static_cast<int>(problem.heads.group())},
          .dtype = problem.dtype,
          .head_size = static_cast<int>(problem.heads.size),
          .window = static_cast<int>(problem.window),
          .skip = static_cast<int>(problem.skip),
          .causal = problem.causal(),
          .scoring = problem.scores,
          .value_size = static_cast<int>(problem.value_size()),
          .chunks = Chunks(problem.chunked)};
}

/// One block for each SM. They work in pairs where each holds half of a head, or where they can share their
/// keys: with two query heads of a group, or else with two tiles of a head.
void make_persistent(FmhaPlan& plan, const Problem& problem, const GpuLimits& gpu) {
  FmhaGeometry& geometry = plan.geometry;
  FmhaSchedule& schedule = geometry.schedule;
  const int tile_tokens = plan.fused->tile_tokens;
  const bool may_share = plan.fused->parts() == 1 && gpu.sm_count > 1;
  const bool pairs_heads = may_share && schedule.group % 2 == 0;
  geometry.pairs_tiles = may_share && !pairs_heads && schedule.query_tiles >= kFewestTilesToPair &&
                         problem.skip == 0 && problem.window == 0 && problem.chunked == 0;
  if (geometry.pairs_tiles) schedule.query_tiles = ceil_div(schedule.query_tiles, 2);
  const bool shares_keys = pairs_heads || geometry.pairs_tiles;
  geometry.cluster_blocks = shares_keys ? 2 : plan.fused->parts();
  geometry.claims.count = schedule.items() / (pairs_heads ? 2 : 1);
  geometry.claims.clusters = std::min(geometry.claims.count, gpu.sm_count / geometry.cluster_blocks);
  geometry.box_tokens = problem.layout == Layout::paged
                            ? std::gcd(static_cast<int>(problem.page_tokens), tile_tokens)
                            : tile_tokens;
  // With one box a tile, one block of a pair would do all the loading.
  if (shares_keys && plan.fused->head_size * problem.input_bytes() == FmhaConfig::kLineBytes)
    geometry.box_tokens = std::min(geometry.box_tokens, tile_tokens / 2);
  plan.workspace.add(kClaimsRegion, sizeof(uint32_t), Contents::prepared);

  Step& step = plan.steps.front();
  step.shape.grid.x = int64_t{geometry.claims.clusters} * geometry.cluster_blocks;
  step.cluster_blocks = geometry.cluster_blocks;
  step.starts_early = true;
}

Planned<FmhaPlan> plan_fused(const Problem& problem, const GpuLimits& gpu, const FmhaConfig& kernel) {
  const int64_t query_tiles = ceil_div<int64_t>(problem.q_len, kernel.tile_rows);
  if (checked_product({problem.batch, problem.heads.q, query_tiles}) > kMaxIndex) {
    return Refusal{fmt::format("the batch has over {} query tiles; split it", with_commas(kMaxIndex))};
  }
  FmhaPlan plan;
  plan.fused = kernel;
  plan.geometry = geometry_of(problem);
  FmhaSchedule& schedule = plan.geometry.schedule;
  const int64_t head_bytes = stored_bytes(problem, problem.context);
  schedule.query_tiles = static_cast<int>(query_tiles);
  schedule.section_heads =
      static_cast<int>(std::clamp<int64_t>(kSectionBytes / head_bytes, 1, problem.batch * problem.heads.kv));
  plan.steps.push_back(launch_step(kernel.name(problem.dtype, problem.skip > 0), schedule.items(),
                                   int64_t{kernel.warps} * kWarpThreads, kernel.shared_bytes()));
  if (kernel.path == Path::hopper) make_persistent(plan, problem, gpu);
  if (problem.skip > 0) plan.workspace.add(kSkipCountsRegion, sizeof(SkipCounts), Contents::prepared);
  return plan;
}

/// wgmma reads FP8 values only as their transpose, so a first kernel writes that, a tile to a block.
Planned<FmhaPlan> plan_fp8(const Problem& problem, const GpuLimits& gpu) {
  constexpr Features kSupported =
      kCommonFeatures | kMasks | Features{Feature::fp8_inputs, Feature::softcap, Feature::sinks};
  if (auto refusal = missing_features("fmha in FP8", kSupported, problem)) return *refusal;
  const FmhaConfig* kernel = find_fp8_fmha_kernel(problem.heads.size);
  if (kernel == nullptr || !kernel->runs_on(gpu) || problem.dtype != DType::bf16 ||
      (problem.path != Path::automatic && problem.path != Path::hopper)) {
    return Refusal{"fmha in FP8 needs the Hopper path (sm_90), head size 128 or 256, and a bf16 output"};
  }
  const int64_t key_tiles = ceil_div<int64_t>(problem.context, kernel->tile_tokens);
  const int64_t tiles = checked_product({problem.batch, problem.heads.kv, key_tiles});
  if (tiles > kMaxIndex / kernel->value_size)
    return Refusal{"the batch has too many values to transpose; split it"};

  Planned<FmhaPlan> planned = plan_fused(problem, gpu, *kernel);
  if (auto* plan = std::get_if<FmhaPlan>(&planned)) {
    plan->geometry.key_tiles = static_cast<int>(key_tiles);
    plan->workspace.add(kTransposedRegion, tiles * kernel->value_size * FmhaConfig::kLineBytes);
    Step transpose = launch_step(std::string(kFmhaTranspose), tiles, kernel->value_size);
    transpose.starts_early = true;
    plan->steps.insert(plan->steps.begin(), transpose);
  }
  return planned;
}

/// Attention as two batched matrix products, with the whole score matrix in memory between them.
Planned<FmhaPlan> plan_unfused(const Problem& problem, const GpuLimits& gpu) {
  if (auto refusal = missing_features("the unfused path", kUnfusedFeatures, problem)) return *refusal;
  const Heads& heads = problem.heads;
  const int64_t queries = problem.q_len;
  const int64_t keys = round_up(problem.context, kUnfusedPadding);
  if (heads.group() * queries > kMaxIndex || problem.batch * heads.kv > kMaxIndex) {
    return Refusal{
        fmt::format("the unfused path's products would have over {} rows", with_commas(kMaxIndex))};
  }
  FmhaPlan plan;
  plan.geometry = geometry_of(problem);
  plan.geometry.padded_queries = static_cast<int>(queries);
  plan.geometry.padded_keys = static_cast<int>(keys);

  const int64_t query_rows = checked_product({problem.batch, heads.q, queries});
  const int64_t key_rows = checked_product({problem.batch, heads.kv, keys});
  const int64_t key_bytes = problem.key_size() * kElementBytes;
  const int64_t value_bytes = problem.value_size() * kElementBytes;
  const int64_t pairs = checked_product({problem.batch, queries, keys});
  WorkspaceLayout& workspace = plan.workspace;
  workspace.add(unfused::kCublas, kCublasWorkspaceBytes);
  workspace.add(unfused::kQ, checked_product({query_rows, key_bytes}));
  workspace.add(unfused::kK, checked_product({key_rows, key_bytes}));
  workspace.add(unfused::kV, checked_product({key_rows, value_bytes}));
  workspace.add(unfused::kMask, checked_product({pairs, kElementBytes}));
  workspace.add(unfused::kScores, checked_product({pairs, heads.q, sizeof(float)}));
  workspace.add(unfused::kProbabilities, checked_product({pairs, heads.q, kElementBytes}));
  workspace.add(unfused::kOutput, checked_product({query_rows, value_bytes}));

  const auto elementwise = [&](std::string_view kernel) {
    return launch_step(std::string(kernel), gpu.sm_count * kUnfusedBlocksPerSm, kElementwiseThreads);
  };
  plan.steps = {elementwise(kUnfusedPad),
                elementwise(kUnfusedMask),
                {.kernel = unfused::kScoresProduct, .library = true},
                elementwise(kUnfusedSoftmax),
                {.kernel = unfused::kOutputProduct, .library = true},
                elementwise(kUnfusedUnpad)};
  return plan;
}

}  // namespace

const FmhaEntry* find_fused_kernel(const Problem& problem, const GpuLimits& gpu,
                                   std::span<const FmhaEntry> table) {
  if (problem.fp8_inputs) return nullptr;
  for (const FmhaEntry& entry : table) {
    const bool on_path = problem.path == Path::automatic || problem.path == entry.config.path;
    if (on_path && entry.config.serves(HeadSizes::of(problem), problem.skip > 0) &&
        entry.dtype == problem.dtype && entry.mask == mask_of(problem) && entry.config.runs_on(gpu)) {
      return &entry;
    }
  }
  return nullptr;
}

Planned<FmhaPlan> plan_fmha(const Problem& problem, const GpuLimits& gpu, std::span<const FmhaEntry> table) {
  if (auto refusal = unsupported_gpu(problem, gpu)) return *refusal;
  const bool skips = problem.skip > 0;
  Features supported = FmhaConfig::features(skips);
  if (problem.values == Values::latent && problem.key_size() != problem.value_size())
    return Refusal{"dense prefill decompresses a latent cache; give it heads such as 128/128/192/128"};
  supported.add(Feature::latent);      // Where the values are the whole of the keys, V is K.
  supported.add(Feature::fp8_inputs);  // Those kernels have a list of their own.
  if (auto refusal = missing_features(skips ? "fmha with skip-softmax" : "fmha", supported, problem))
    return *refusal;
  if (problem.sum_over_requests(
          [&](int64_t length) { return std::max(length, problem.query_tokens(length)); }) > kMaxIndex) {
    return Refusal{fmt::format("the batch has over {} tokens; split it", with_commas(kMaxIndex))};
  }
  if (problem.fp8_inputs) return plan_fp8(problem, gpu);
  if (problem.path == Path::unfused) return plan_unfused(problem, gpu);
  if (const FmhaEntry* entry = find_fused_kernel(problem, gpu, table))
    return plan_fused(problem, gpu, entry->config);

  const std::string cause =
      fmt::format("no fused kernel serves {}, {}, a {} mask on sm_{}", to_string(problem.dtype),
                  describe_head_size(problem), problem.causal() ? "causal" : "full", gpu.sm);
  if (problem.path != Path::automatic) return Refusal{cause + " on this path; use path auto"};
  Planned<FmhaPlan> planned = plan_unfused(problem, gpu);
  if (auto* plan = std::get_if<FmhaPlan>(&planned)) {
    plan->fallback = fmt::format("{}: falling back to unfused attention, which takes {} of workspace", cause,
                                 readable_bytes(plan->workspace.total_bytes()));
  }
  return planned;
}

}  // namespace headroom
