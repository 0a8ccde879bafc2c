#include "kernels/decode/decode.hpp"

#include "kernels/decode/decode_params.hpp"
#include "kernels/runtime/require_sinks.hpp"

namespace headroom {
namespace {

const Kernels& decode_kernels() {
  static const Kernels kernels = [] {
    Kernels all = decode_split_kernels();
    for (const Kernels& more : {decode_brief_kernels(), decode_hopper_kernels(), decode_narrow_kernels(),
                                decode_skip_kernels(), decode_fp8_kernels(), decode_kvarn_kernels(),
                                sparse_split_kernels(), latent_portable_kernels(), latent_hopper_kernels()})
      all.insert(all.end(), more.begin(), more.end());
    all.insert(all.end(), {combine_streaming_kernel(), combine_shared_kernel(), combine_counter_kernel()});
    return all;
  }();
  return kernels;
}

void run_steps(const std::vector<Step>& steps, const DecodePlan& plan, const AttentionTensors& tensors,
               const Workspace& workspace, cudaStream_t stream) {
  LatentHopperParams params{
      {{plan.geometry, tensors, log2_score_scale(plan.geometry.key_size, plan.scoring)}}};
  if (!plan.tiles_before.empty()) params.schedule.tiles_before = workspace.region<int>(kScheduleRegion);
  params.scoring = plan.scoring;
  params.counters = workspace.region<unsigned>(kCountersRegion);
  params.skip_counts = workspace.region<SkipCounts>(kSkipCountsRegion);
  if (plan.workspace.find(kPartialsRegion) != nullptr) {
    params.partial_outputs = workspace.region<float>(kPartialsRegion);
    params.partial_stats = params.partial_outputs + plan.partial_rows() * params.head_size;
  }
  params.page_tokens = tensors.kv.page_tokens;
  params.prefetch_tiles = plan.kernel.prefetch_tiles();
  params.hides_old_keys = params.window > 0 || params.chunks.exist();
  if (plan.kernel.kind == DecodeKind::latent_hopper) {
    params.q_map = make_row_map(tensors.q, params.key_size, 1, LatentHopper::kBlockRows);
    if (params.box_tokens > 0)
      params.entry_map =
          make_row_map(tensors.kv.k, params.key_size, tensors.kv.token_stride, params.box_tokens);
  }
  // A launch copies as many bytes as its kernel takes, and for most that is the base alone.
  for (const Step& step : steps) launch(step, decode_kernels(), &params, stream);
}

}  // namespace

void prepare_decode(const DecodePlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                    cudaStream_t stream) {
  workspace.require(plan.workspace);
  workspace.zero(kCountersRegion, stream);
  workspace.zero(kSkipCountsRegion, stream);
  if (!plan.tiles_before.empty()) workspace.upload(kScheduleRegion, plan.tiles_before, stream);
  run_steps(plan.setup, plan, tensors, workspace, stream);
}

void run_decode(const DecodePlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                cudaStream_t stream) {
  workspace.require(plan.workspace);
  require_sinks_as_planned(plan.scoring, tensors);
  if (plan.geometry.listing.entries > 0 && tensors.lists == nullptr)
    throw InputError("a call that was planned with a top_k must be given its lists of keys");
  run_steps(plan.steps, plan, tensors, workspace, stream);
}

}  // namespace headroom
