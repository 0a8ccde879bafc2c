#include "kernels/plan/mixed_plan.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "kernels/plan/decode_choice.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/mixed_policy.hpp"
#include "kernels/plan/prefill_order.hpp"
#include "kernels/plan/refusals.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

/// A decoder's new tokens and grouped heads make at most this many rows, unless it has only one token.
constexpr int64_t kMostDecodeRows = 64;
/// Decode reads about this many keys in the time that prefill, which does not split them, reads one.
constexpr int64_t kKeysPerPrefillKey = 16;
constexpr int64_t kMostMixedRequests = int64_t{1} << 20;
constexpr int64_t kMostMixedItems = int64_t{1} << 30;
constexpr int64_t kFewestSplitTokens = 256;
constexpr Features kMixedFeatures =
    kCommonFeatures | kScoreOptions | kMasks | Features{Feature::mixed, Feature::value_size};

std::vector<RequestRun> runs_of(const Problem& problem) {
  std::vector<RequestRun> runs;
  problem.for_each_run([&](const RequestRun& run) { runs.push_back(run); });
  return runs;
}

/// Every decoder is padded to this many new tokens, so a short prompt must not raise it for all the others.
int64_t decode_tokens_of(const Problem& problem) {
  std::array<int64_t, kMostDecodeRows + 1> keys_by_new_tokens{};
  int64_t all_keys = 0;
  problem.for_each_run([&](const RequestRun& run) {
    if (run.new_tokens == 0 || run.new_tokens * problem.heads.group() > kMostDecodeRows) return;
    keys_by_new_tokens.at(run.new_tokens) += run.count * run.tokens;
    all_keys += run.count * run.tokens;
  });
  int64_t keys = 0;
  for (int64_t tokens = kMostDecodeRows; tokens > 1; --tokens) {
    keys += keys_by_new_tokens.at(tokens);
    if (keys > all_keys / kKeysPerPrefillKey) return tokens;
  }
  return 1;
}

BatchBounds bounds_with(const std::vector<RequestRun>& requests, int64_t decode_tokens) {
  BatchBounds bounds{.decode_tokens = decode_tokens};
  for (const RequestRun& run : requests) {
    if (run.new_tokens > decode_tokens) {
      bounds.prefills += run.count;
      bounds.prefill_tokens += run.count * run.new_tokens;
    } else if (run.new_tokens > 0) {
      bounds.decoders += run.count;
      bounds.decode_context = std::max(bounds.decode_context, run.tokens);
      bounds.decode_keys += run.count * run.tokens;
    }
  }
  return bounds;
}

void require_within_bounds(const std::vector<RequestRun>& requests, const BatchBounds& bounds) {
  const BatchBounds needed = bounds_with(requests, bounds.decode_tokens);
  const auto require = [&](int64_t BatchBounds::*member, const char* what) {
    if (needed.*member <= bounds.*member) return;
    throw InputError(fmt::format("the batch has {} {}, and was planned for at most {}",
                                 with_commas(needed.*member), what, with_commas(bounds.*member)));
  };
  require(&BatchBounds::decoders, "decoding requests");
  require(&BatchBounds::decode_context, "tokens in a decoding request");
  require(&BatchBounds::decode_keys, "tokens in all its decoding requests");
  require(&BatchBounds::prefills, "prefilling requests");
  require(&BatchBounds::prefill_tokens, "new tokens in its prefilling requests");
}

/// Calls `visit(request, first query, run)` for each request that has a new token.
template <typename Visit>
void for_each_request(const std::vector<RequestRun>& requests, Visit visit) {
  int request = 0;
  int query = 0;
  for (const RequestRun& run : requests) {
    for (int64_t i = 0; i < run.count; ++i, ++request, query += static_cast<int>(run.new_tokens)) {
      if (run.new_tokens > 0) visit(request, query, run);
    }
  }
}

int64_t skipped_tokens(const MixedPlan& plan) { return plan.skipped_pages() * plan.shape.page_tokens; }

/// The batch of the slots that are in use, without any prefix that has a pass of its own.
Problem decoders_of(const MixedPlan& plan, const std::vector<RequestRun>& requests) {
  Problem decoders = plan.shape;
  for (const RequestRun& run : requests) {
    if (run.new_tokens > 0 && run.new_tokens <= plan.bounds.decode_tokens)
      decoders.lengths.insert(decoders.lengths.end(), run.count,
                              static_cast<int32_t>(run.tokens - skipped_tokens(plan)));
  }
  decoders.batch = std::ssize(decoders.lengths);
  decoders.context = plan.bounds.decode_context - skipped_tokens(plan);
  decoders.q_len = plan.bounds.decode_tokens;
  decoders.prefix = 0;
  return decoders;
}

bool overlaps(const MixedPlan& plan) { return plan.prefill && plan.prefill->steps.front().starts_early; }

double decode_bytes(const MixedPlan& plan, int64_t keys) {
  return static_cast<double>(keys) * static_cast<double>(stored_bytes(plan.shape, 1) * plan.shape.heads.kv);
}

/// Each claim is one item, or two where the blocks of a cluster take two heads.
int items_per_claim(const FmhaPlan& fmha) { return fmha.geometry.cluster_blocks / fmha.fused->block_parts(); }

Planned<FmhaPlan> plan_fused_only(const Problem& problem, const GpuLimits& gpu) {
  Planned<FmhaPlan> planned = plan_fmha(problem, gpu);
  if (const auto* plan = std::get_if<FmhaPlan>(&planned); plan != nullptr && !plan->fused)
    return Refusal{
        fmt::format("a mixed batch needs a fused kernel, and none has {}", describe_head_size(problem))};
  return planned;
}

std::optional<Refusal> add_prefill(MixedPlan& plan, const GpuLimits& gpu) {
  Planned<FmhaPlan> planned = plan_fused_only(plan.shape, gpu);
  if (const auto* refusal = std::get_if<Refusal>(&planned)) return *refusal;
  FmhaPlan& fmha = plan.prefill.emplace(std::get<FmhaPlan>(std::move(planned)));
  const int64_t rows = fmha.fused->tile_rows;
  const int64_t tiles = (plan.bounds.prefill_tokens + plan.bounds.prefills * (rows - 1)) / rows;
  if (std::max(tiles * plan.shape.heads.q, plan.bounds.prefill_tokens) > kMostMixedItems)
    return Refusal{fmt::format("the batch has over {} new tokens or query tiles; split it",
                               with_commas(kMostMixedItems))};
  const int64_t claims = tiles * plan.shape.heads.q / items_per_claim(fmha);
  const int64_t cluster = fmha.geometry.cluster_blocks;
  fmha.steps.front().shape.grid.x =
      cluster * (overlaps(plan) ? std::min(claims, gpu.sm_count / cluster) : claims);
  fmha.workspace.add(kWorkListRegion,
                     (FmhaWorkList::kHeaderWords + FmhaWorkList::kEntryWords * tiles * plan.shape.heads.kv) *
                         int64_t{sizeof(int32_t)},
                     Contents::prepared);
  return std::nullopt;
}

/// The prefix has as many splits as fill the GPU once.
std::optional<Refusal> add_prefix(MixedPlan& plan, const GpuLimits& gpu) {
  const Problem& shape = plan.shape;
  Problem pass = shape;
  pass.heads.q = shape.heads.kv;
  pass.q_len = plan.bounds.decoders * plan.bounds.decode_tokens * shape.heads.group();
  pass.mask = Mask::full;
  pass.scores.sinks = false;
  pass.prefix = 0;
  const int64_t items = shape.heads.kv * ceil_div<int64_t>(pass.q_len, 2 * FmhaConfig::kWarpgroupRows);
  const int64_t split_pages =
      std::max(ceil_div(shape.prefix_pages(), std::max<int64_t>(gpu.sm_count / items, 1)),
               ceil_div(kFewestSplitTokens, shape.page_tokens));
  pass.batch = ceil_div(shape.prefix_pages(), split_pages);
  pass.context = std::max(split_pages * shape.page_tokens, pass.q_len);
  Planned<FmhaPlan> planned = plan_fused_only(pass, gpu);
  if (const auto* refusal = std::get_if<Refusal>(&planned)) return *refusal;
  plan.prefix = {std::get<FmhaPlan>(std::move(planned)), static_cast<int>(pass.batch),
                 static_cast<int>(split_pages)};
  return std::nullopt;
}

std::optional<Refusal> add_decode(MixedPlan& plan, const std::vector<RequestRun>& requests,
                                  const GpuLimits& gpu) {
  Problem decoders = decoders_of(plan, requests);
  decoders.batch = plan.bounds.decoders;
  decoders.lengths.resize(decoders.batch);
  const int64_t keys = std::min(plan.bounds.decode_keys, decoders.batch * decoders.most_visible_tokens());
  Planned<DecodePlan> planned =
      plan_open_decode(decoders, gpu, decode_shares(decode_bytes(plan, keys), overlaps(plan), gpu.sm_count));
  if (const auto* refusal = std::get_if<Refusal>(&planned)) return *refusal;
  plan.decode = std::get<DecodePlan>(std::move(planned));
  plan.decode->geometry.runs_beside_previous = (plan.prefill || plan.prefix) && starts_early(plan.shape, gpu);
  return std::nullopt;
}

void add_slot_regions(MixedPlan& plan) {
  const Problem& shape = plan.shape;
  const int64_t slots = plan.bounds.decoders;
  const int64_t rows = checked_product({slots, plan.bounds.decode_tokens, shape.heads.q});
  const auto add_rows = [&](int64_t count, const char* queries, const char* output, const char* log_sums) {
    plan.workspace.add(queries, checked_product({count, shape.key_size(), kElementBytes}));
    plan.workspace.add(output, checked_product({count, shape.value_size(), kElementBytes}));
    if (shape.lse || plan.prefix) plan.workspace.add(log_sums, count * int64_t{sizeof(float)});
  };
  plan.workspace.add(mixed::kSlots, slots * int64_t{sizeof(DecoderSlot)}, Contents::prepared);
  plan.workspace.add(mixed::kLengths, slots * int64_t{sizeof(int32_t)});
  plan.workspace.add(mixed::kPages, checked_product({slots, plan.slot_pages(), sizeof(int32_t)}));
  add_rows(rows, mixed::kQueries, mixed::kOutput, mixed::kLogSums);
  if (!plan.prefix) return;
  plan.workspace.add(mixed::kPrefixTables, (2 * plan.prefix->splits + 1) * int64_t{sizeof(int32_t)},
                     Contents::prepared);
  plan.workspace.add(mixed::kPrefixPages, shape.prefix_pages() * int64_t{sizeof(int32_t)});
  add_rows(rows * plan.prefix->splits, mixed::kPrefixQueries, mixed::kPrefixOutput, mixed::kPrefixLogSums);
}

/// The two passes of FMHA take turns, and so share their counter of claims.
void add_steps_and_regions(MixedPlan& plan, const GpuLimits& gpu) {
  const auto add_own = [&](std::string_view kernel, int64_t blocks_per_slot) {
    Step& step =
        plan.steps.emplace_back(launch_step(std::string(kernel), plan.bounds.decoders, kElementwiseThreads));
    step.shape.grid.y = blocks_per_slot;
    step.starts_early = starts_early(plan.shape, gpu);
  };
  const auto add_part = [&](const Plan& part) {
    plan.steps.insert(plan.steps.end(), part.steps.begin(), part.steps.end());
    for (const Region& region : part.workspace.regions()) {
      if (plan.workspace.find(region.name) == nullptr)
        plan.workspace.add(region.name, region.bytes, region.contents);
    }
  };
  if (plan.decode) add_own(kMixedGather, 1 + (plan.prefix ? plan.prefix->splits : 0));
  if (plan.prefix) add_part(plan.prefix->fmha);
  if (plan.prefill) add_part(*plan.prefill);
  if (!plan.decode) return;
  add_part(*plan.decode);
  const int64_t octets = plan.bounds.decode_tokens * plan.shape.heads.q * plan.shape.value_size() / 8;
  add_own(kMixedScatter, ceil_div<int64_t>(octets, kElementwiseThreads));
  add_slot_regions(plan);
}

void list_prefill_work(MixedPlan& plan, const std::vector<RequestRun>& requests, double decoded_bytes) {
  std::vector<PromptChunk> prompts;
  for_each_request(requests, [&](int request, int, const RequestRun& run) {
    if (run.new_tokens > plan.bounds.decode_tokens) prompts.push_back({request, run.new_tokens, run.tokens});
  });
  FmhaPlan& fmha = *plan.prefill;
  const PrefillOrder order = order_prefill(plan.shape, std::move(prompts), fmha.fused->tile_rows);
  const auto claims = static_cast<int>(order.items / items_per_claim(fmha));
  fmha.work_list = {claims, prefill_clusters({order.flops, decoded_bytes}, claims,
                                             plan.sm_count / fmha.geometry.cluster_blocks)};
  fmha.work_list.insert(fmha.work_list.end(), order.entries.begin(), order.entries.end());
}

void fill_prefix_tables(MixedPlan& plan, int64_t decoders) {
  PrefixPass& pass = *plan.prefix;
  const int64_t rows = decoders * plan.bounds.decode_tokens * plan.shape.heads.group();
  const int64_t split_tokens = pass.split_pages * plan.shape.page_tokens;
  pass.tables.clear();
  for (int split = 0; split <= pass.splits; ++split)
    pass.tables.push_back(static_cast<int32_t>(split * rows));
  for (int split = 0; split < pass.splits; ++split)
    pass.tables.push_back(
        static_cast<int32_t>(std::min(split_tokens, skipped_tokens(plan) - split * split_tokens)));
}

}  // namespace

int64_t MixedPlan::slot_pages() const {
  return shape.layout == Layout::paged ? ceil_div(bounds.decode_context, shape.page_tokens) - skipped_pages()
                                       : 1;
}

BatchBounds bounds_of(const Problem& problem) {
  return bounds_with(runs_of(problem), decode_tokens_of(problem));
}

Planned<MixedPlan> plan_mixed(const Problem& problem, const GpuLimits& gpu) {
  return plan_mixed(problem, gpu, bounds_of(problem));
}

Planned<MixedPlan> plan_mixed(const Problem& problem, const GpuLimits& gpu, const BatchBounds& bounds) {
  if (auto refusal = missing_features("a mixed batch", kMixedFeatures, problem)) return *refusal;
  if (!problem.causal()) return Refusal{"a mixed batch has causal self-attention only"};
  if (problem.batch > kMostMixedRequests)
    return Refusal{fmt::format("a mixed batch has at most {} requests", with_commas(kMostMixedRequests))};
  const std::vector<RequestRun> requests = runs_of(problem);
  require_within_bounds(requests, bounds);

  MixedPlan plan{.shape = problem, .bounds = bounds, .sm_count = gpu.sm_count};
  plan.shape.requests.clear();
  plan.shape.lengths.clear();
  plan.shape.batch = plan.shape.q_len = 1;
  std::optional<Refusal> refusal;
  if (bounds.prefills > 0) refusal = add_prefill(plan, gpu);
  const bool all_see_prefix = problem.window == 0 && problem.chunked == 0;
  if (!refusal && bounds.decoders > 1 && problem.prefix_pages() > 0 && all_see_prefix)
    refusal = add_prefix(plan, gpu);
  if (!refusal && bounds.decoders > 0) refusal = add_decode(plan, requests, gpu);
  if (refusal) return *refusal;
  if (!plan.prefill && !plan.decode) return Refusal{"no request has a new token"};
  add_steps_and_regions(plan, gpu);
  schedule_batch(plan, requests);
  return plan;
}

void schedule_batch(MixedPlan& plan, const std::vector<RequestRun>& requests) {
  require_within_bounds(requests, plan.bounds);
  const Problem decoders = decoders_of(plan, requests);
  int64_t keys = 0;
  for (const int32_t length : decoders.lengths) keys += decoders.visible_tokens(length);
  const double bytes = decode_bytes(plan, keys);
  if (plan.prefill) list_prefill_work(plan, requests, bytes);
  if (plan.prefix) fill_prefix_tables(plan, decoders.batch);
  if (!plan.decode) return;

  const bool is_beside_prefill = overlaps(plan) && plan.prefill->work_list.front() > 0;
  plan.decode->tiles_before =
      open_schedule(*plan.decode, decoders, decode_shares(bytes, is_beside_prefill, plan.sm_count));
  plan.slots.clear();
  for_each_request(requests, [&](int request, int first_query, const RequestRun& run) {
    if (run.new_tokens <= plan.bounds.decode_tokens)
      plan.slots.push_back({request, first_query, static_cast<int>(run.new_tokens)});
  });
  plan.slots.resize(plan.bounds.decoders);
}

}  // namespace headroom
