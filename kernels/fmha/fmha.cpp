#include "kernels/fmha/fmha.hpp"

#include "kernels/fmha/fmha_params.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/runtime/require_sinks.hpp"

namespace headroom {
namespace {

void run_unfused(const FmhaPlan& plan, const FmhaParams& base, const Workspace& workspace,
                 const Cublas& cublas, cudaStream_t stream) {
  static const Kernels kernels = unfused_kernels();
  const UnfusedParams p{base,
                        workspace.region<uint16_t>(unfused::kQ),
                        workspace.region<uint16_t>(unfused::kK),
                        workspace.region<uint16_t>(unfused::kV),
                        workspace.region<uint16_t>(unfused::kMask),
                        workspace.region<float>(unfused::kScores),
                        workspace.region<uint16_t>(unfused::kProbabilities),
                        workspace.region<uint16_t>(unfused::kOutput)};
  // A group's query heads are the rows of one product with their KV head.
  const int64_t rows = int64_t{p.schedule.group} * p.padded_queries;
  const int64_t count = int64_t{p.schedule.batch} * p.schedule.kv_heads;
  const MatrixProduct scores{.a = p.padded_q,
                             .b = p.padded_k,
                             .c = p.scores,
                             .rows = rows,
                             .columns = p.padded_keys,
                             .depth = p.head_size,
                             .count = count,
                             .dtype = p.dtype,
                             .transpose_b = true,
                             .float_result = true};
  const MatrixProduct output{.a = p.probabilities,
                             .b = p.padded_v,
                             .c = p.padded_output,
                             .rows = rows,
                             .columns = p.value_size,
                             .depth = p.padded_keys,
                             .count = count,
                             .dtype = p.dtype};
  const std::span cublas_workspace(workspace.region<std::byte>(unfused::kCublas),
                                   plan.workspace.find(unfused::kCublas)->bytes);
  for (const Step& step : plan.steps) {
    if (step.library) {
      cublas.multiply(step.kernel == unfused::kScoresProduct ? scores : output, cublas_workspace, stream);
    } else {
      launch(step, kernels, &p, stream);
    }
  }
}

void run_hopper(const FmhaPlan& plan, const FmhaParams& base, const Workspace& workspace,
                cudaStream_t stream) {
  static const Kernels kernels = fmha_hopper_kernels();
  static const Kernels transposing{fmha_transpose_kernel()};
  const bool fp8 = plan.fused->fp8;
  const int key_pairs = fp8 ? base.head_size / 2 : base.head_size;  // A row map counts two bytes as one.
  HopperParams p{base, workspace.region<unsigned>(kClaimsRegion),
                 make_row_map(base.q, key_pairs, base.q_token_stride, FmhaConfig::kWarpgroupRows),
                 make_row_map(base.kv.k, key_pairs, base.kv.token_stride, base.box_tokens)};
  if (fp8) {
    if (base.q_scales == nullptr || base.k_scales == nullptr || base.v_scales == nullptr)
      throw InputError("a call that was planned with FP8 inputs must be given the scales of Q, K and V");
    const TransposeParams values{base, workspace.region<std::byte>(kTransposedRegion),
                                 plan.fused->tile_tokens};
    launch(plan.steps.front(), transposing, &values, stream);
    p.v_map = make_row_map(values.transposed, RowMap::kLineChannels, 1, base.value_size / 2);
  } else {
    p.v_map = make_row_map(base.kv.v, base.value_size, base.kv.token_stride, base.box_tokens);
  }
  launch(plan.steps.back(), kernels, &p, stream);
}

}  // namespace

void prepare_fmha(const FmhaPlan& plan, const Workspace& workspace, cudaStream_t stream) {
  workspace.require(plan.workspace);
  workspace.zero(kClaimsRegion, stream);
  workspace.zero(kSkipCountsRegion, stream);
  if (!plan.work_list.empty()) workspace.upload(kWorkListRegion, plan.work_list, stream);
}

void run_fmha(const FmhaPlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
              const Cublas& cublas, cudaStream_t stream) {
  workspace.require(plan.workspace);
  require_sinks_as_planned(plan.geometry.scoring, tensors);
  const FmhaParams params{plan.geometry,
                          tensors,
                          log2_score_scale(plan.geometry.head_size, plan.geometry.scoring),
                          workspace.region<SkipCounts>(kSkipCountsRegion),
                          {plan.work_list.empty() ? nullptr : workspace.region<int>(kWorkListRegion)}};
  if (!plan.fused) return run_unfused(plan, params, workspace, cublas, stream);
  if (plan.fused->path == Path::hopper) return run_hopper(plan, params, workspace, stream);
  static const Kernels kernels = fmha_portable_kernels();
  launch(plan.steps.front(), kernels, &params, stream);
}

}  // namespace headroom
