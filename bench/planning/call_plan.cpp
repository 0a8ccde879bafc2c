#include "bench/planning/call_plan.hpp"

#include <vector>

namespace headroom {
namespace {

void drop_combine_opt_in(Plan& plan) {
  for (Step& step : plan.steps) {
    if (step.kernel == kCombineShared) step.shape.opted_in = false;
  }
}

WorkspaceLayout with_counters_for_one_beam(const WorkspaceLayout& demand, Problem problem,
                                           const GpuLimits& gpu) {
  problem.beams = 1;
  WorkspaceLayout provided;
  for (const Region& region : demand.regions()) {
    provided.add(region.name, region.name == kCountersRegion ? counter_bytes(problem, gpu) : region.bytes,
                 region.contents);
  }
  return provided;
}

Planned<CallPlan> plan_decode_call(Op op, const Problem& problem, const GpuLimits& gpu,
                                   const Defects& defects) {
  Planned<DecodePlan> planned = op == Op::combine ? plan_combine(problem, gpu)
                                : op == Op::fmha  ? plan_sparse_prefill(problem, gpu)
                                                  : plan_decode(problem, gpu);
  auto* plan = std::get_if<DecodePlan>(&planned);
  if (plan == nullptr) return std::get<Refusal>(planned);
  if (problem.prefix_pages() > 0 && problem.batch > 1 && problem.top_k == 0)
    plan->fallback =
        "the prefix is read once for each request: only a 16-bit cache of whole heads, with no beams, "
        "skipping or empty requests, has a pass that shares it";
  if (defects.contains(Defect::combine_no_opt_in)) drop_combine_opt_in(*plan);
  WorkspaceLayout provided = defects.contains(Defect::counter_ignores_beams)
                                 ? with_counters_for_one_beam(plan->workspace, problem, gpu)
                                 : plan->workspace;
  return CallPlan{std::move(*plan), std::move(provided)};
}

int64_t decoders_that_see_prefix(const MixedPlan& plan, const Problem& problem) {
  int64_t count = 0;
  problem.for_each_run([&](const RequestRun& run) {
    const int64_t first_seen = run.tokens - problem.visible_tokens(run.tokens, run.new_tokens);
    if (run.new_tokens > 0 && run.new_tokens <= plan.bounds.decode_tokens &&
        first_seen < problem.prefix_pages() * problem.page_tokens)
      count += run.count;
  });
  return count;
}

Planned<CallPlan> plan_mixed_call(const Problem& problem, const GpuLimits& gpu, const Defects& defects) {
  Planned<MixedPlan> planned = plan_mixed(problem, gpu);
  auto* plan = std::get_if<MixedPlan>(&planned);
  if (plan == nullptr) return std::get<Refusal>(planned);
  if (!plan->prefix && decoders_that_see_prefix(*plan, problem) > 1)
    plan->fallback = "the prefix is read once for each request: with a window or chunks, no pass shares it";
  if (defects.contains(Defect::combine_no_opt_in)) drop_combine_opt_in(*plan);
  if (defects.contains(Defect::combine_no_opt_in) && plan->decode) drop_combine_opt_in(*plan->decode);
  WorkspaceLayout provided = plan->workspace;
  return CallPlan{std::move(*plan), std::move(provided)};
}

/// Decode over a shared prefix is a mixed batch of decoders alone, where that has what the problem needs.
bool decodes_as_mixed(const Problem& problem, const GpuLimits& gpu) {
  if (problem.prefix_pages() == 0 || std::ranges::count(problem.lengths, 0) > 0) return false;
  const Planned<MixedPlan> planned = plan_mixed(problem, gpu);
  return std::holds_alternative<MixedPlan>(planned) && !std::get<MixedPlan>(planned).prefill;
}

std::vector<FmhaEntry> visible_entries(const Defects& defects) {
  std::vector<FmhaEntry> table(fmha_table().begin(), fmha_table().end());
  if (defects.contains(Defect::fmha_probe_miss)) {
    std::erase_if(table, [](const FmhaEntry& entry) {
      return entry.dtype == DType::bf16 && entry.mask == Mask::causal && entry.config.head_size >= 128;
    });
  }
  if (defects.contains(Defect::fmha_probe_subset)) {
    std::erase_if(table, [](const FmhaEntry& entry) { return entry.mask == Mask::full; });
  }
  return table;
}

/// Upstream's probe: it packs a configuration into bit fields and accepts any entry whose bits cover the
/// query's. A field that is zero in the query, as the full mask is, is answered by anything.
const FmhaEntry* probe_by_subset(const Problem& problem, const GpuLimits& gpu,
                                 std::span<const FmhaEntry> table) {
  const auto key = [](int64_t head_size, DType dtype, bool causal) {
    return head_size << 3 | (dtype == DType::bf16 ? 4 : 2) | (causal ? 1 : 0);
  };
  const int64_t query = key(problem.heads.size, problem.dtype, problem.causal());
  for (const FmhaEntry& entry : table) {
    const int64_t stored = key(entry.config.head_size, entry.dtype, entry.mask == Mask::causal);
    const bool on_path = problem.path == Path::automatic || problem.path == entry.config.path;
    if (on_path && entry.config.runs_on(gpu) && (stored & query) == query) return &entry;
  }
  return nullptr;
}

Planned<CallPlan> plan_fmha_call(const Problem& problem, const GpuLimits& gpu, const Defects& defects) {
  std::vector<FmhaEntry> table = visible_entries(defects);
  const FmhaEntry* false_yes = nullptr;
  if (defects.contains(Defect::fmha_probe_subset) && find_fused_kernel(problem, gpu, table) == nullptr) {
    false_yes = probe_by_subset(problem, gpu, table);
  }
  // The planner takes the probe at its word, and dispatch then looks for a full-mask kernel that is not
  // there.
  if (false_yes != nullptr) table = {{false_yes->config, false_yes->dtype, Mask::full}};

  Planned<FmhaPlan> planned = plan_fmha(problem, gpu, table);
  auto* plan = std::get_if<FmhaPlan>(&planned);
  if (plan == nullptr) return std::get<Refusal>(planned);
  if (false_yes != nullptr) plan->steps.front().kernel += " with a full mask";
  WorkspaceLayout provided = plan->workspace;
  return CallPlan{std::move(*plan), std::move(provided)};
}

}  // namespace

Planned<CallPlan> plan_call(Op op, const Problem& problem, const GpuLimits& gpu, const Defects& defects) {
  if (op == Op::mixed || (op == Op::decode && decodes_as_mixed(problem, gpu)))
    return plan_mixed_call(problem, gpu, defects);
  return op == Op::fmha && problem.top_k == 0 ? plan_fmha_call(problem, gpu, defects)
                                              : plan_decode_call(op, problem, gpu, defects);
}

}  // namespace headroom
