#include "bench/planning/own_plan.hpp"

#include <limits>

#include "kernels/plan/fmha_plan.hpp"

namespace headroom {
namespace {

WorkspaceLayout prefill_regions(const Workload& workload, const Layers& layers, const Defects& defects) {
  const Problem& problem = layers.problem;
  const int64_t rows = workload.network->chunk_rows;
  const int64_t heads = problem.heads.q;
  WorkspaceLayout layout;
  const auto add = [&](const char* name, int64_t tokens, int64_t width,
                       int64_t element_bytes = kElementBytes) {
    if (tokens > 0) layout.add(name, checked_product({tokens, width, element_bytes}));
  };
  add(own_region::kStagedQueries, rows,
      layers.decompresses() ? query_width(layers) : heads * problem.key_size());
  if (layers.decompresses()) {
    const int64_t slice = slice_tokens(workload, defects);
    const int64_t merged_rows = slice > 0 ? rows : 0;
    add(own_region::kEntries, slice, problem.key_size());
    add(own_region::kKeys, std::max(rows, slice), query_width(layers));
    add(own_region::kValues, std::max(rows, slice), attended_width(layers));
    add(own_region::kSliceOutput, merged_rows, attended_width(layers));
    for (const char* name : {own_region::kLogSums, own_region::kSliceLogSums})
      add(name, merged_rows, heads, sizeof(float));
  } else if (layers.compression) {
    add(own_region::kLatentOutput, rows, heads * problem.value_size());
  }
  if (layers.indexers > 0) {
    add(own_region::kIndexInputs, rows, layers.indexer.input_width(problem.heads.kv));
    add(own_region::kLists, rows, problem.heads.kv * problem.top_k, sizeof(int32_t));
  }
  return layout;
}

}  // namespace

Planned<OwnPlan> plan_own(const Workload& workload, const GpuLimits& gpu, const Defects& defects) {
  const int64_t score_bytes =
      defects.contains(Defect::indexer_unchunked) ? std::numeric_limits<int64_t>::max() : kIndexScoreBytes;
  OwnPlan own;
  if (workload.network) own.workspace.add(unfused::kCublas, kCublasWorkspaceBytes);
  for (const Layers& layers : workload.groups) {
    if (workload.prefills()) own.workspace.share_with(prefill_regions(workload, layers, defects), "");
    OwnPlan::Indexers& indexers = own.indexers.emplace_back();
    for (const Phase phase : {Phase::decode, Phase::prefill}) {
      if (layers.indexers == 0 || (phase == Phase::prefill && !workload.prefills())) break;
      const Problem problem = phase == Phase::decode ? layers.problem : prefill_problem(workload, layers);
      const Planned<IndexerPlan> planned = plan_indexer(problem, layers.indexer, phase, gpu, score_bytes);
      if (const auto* refusal = std::get_if<Refusal>(&planned)) return *refusal;
      (phase == Phase::decode ? indexers.decode : indexers.prefill) = std::get<IndexerPlan>(planned);
      own.workspace.share_with(std::get<IndexerPlan>(planned).workspace, "");
    }
  }
  return own;
}

}  // namespace headroom
