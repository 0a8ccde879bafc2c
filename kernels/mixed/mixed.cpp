#include "kernels/mixed/mixed.hpp"

#include "kernels/decode/decode.hpp"
#include "kernels/fmha/fmha.hpp"
#include "kernels/mixed/slot_params.hpp"

namespace headroom {
namespace {

/// A contiguous cache is a paged one in which each slot has one page.
AttentionTensors slot_tensors(const MixedPlan& plan, AttentionTensors tensors, const Workspace& workspace) {
  tensors.q = workspace.region(mixed::kQueries);
  tensors.out = workspace.region(mixed::kOutput);
  tensors.lse = workspace.region<float>(mixed::kLogSums);
  tensors.kv.lengths = workspace.region<int>(mixed::kLengths);
  tensors.kv.page_table = workspace.region<int>(mixed::kPages);
  tensors.kv.pages_per_sequence = static_cast<int>(plan.slot_pages());
  return tensors;
}

AttentionTensors prefix_tensors(const MixedPlan& plan, KvCache cache, const Workspace& workspace) {
  if (!plan.prefix) return {};
  int* tables = workspace.region<int>(mixed::kPrefixTables);
  cache.lengths = tables + plan.prefix->splits + 1;
  cache.page_table = workspace.region<int>(mixed::kPrefixPages);
  cache.pages_per_sequence = plan.prefix->split_pages;
  return {.q = workspace.region(mixed::kPrefixQueries),
          .out = workspace.region(mixed::kPrefixOutput),
          .q_token_stride = plan.shape.heads.kv,
          .first_query = tables,
          .kv = cache,
          .lse = workspace.region<float>(mixed::kPrefixLogSums)};
}

}  // namespace

void prepare_mixed(const MixedPlan& plan, const Workspace& workspace, cudaStream_t stream) {
  workspace.require(plan.workspace);
  if (plan.prefill) prepare_fmha(*plan.prefill, workspace, stream);
  if (plan.prefix) {
    prepare_fmha(plan.prefix->fmha, workspace, stream);
    workspace.upload(mixed::kPrefixTables, plan.prefix->tables, stream);
  }
  if (plan.decode) {
    prepare_decode(*plan.decode, {}, workspace, stream);
    workspace.upload(mixed::kSlots, plan.slots, stream);
  }
}

void run_mixed(const MixedPlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
               const Cublas& cublas, cudaStream_t stream) {
  static const Kernels kernels = slot_kernels();
  workspace.require(plan.workspace);
  const Problem& shape = plan.shape;
  const SlotParams params{.batch = tensors,
                          .slots = slot_tensors(plan, tensors, workspace),
                          .prefix = prefix_tensors(plan, tensors.kv, workspace),
                          .decoders = workspace.region<DecoderSlot>(mixed::kSlots),
                          .tokens = static_cast<int>(plan.bounds.decode_tokens),
                          .q_heads = static_cast<int>(shape.heads.q),
                          .group = static_cast<int>(shape.heads.group()),
                          .key_octets = static_cast<int>(shape.key_size() / 8),
                          .value_octets = static_cast<int>(shape.value_size() / 8),
                          .prefix_pages = static_cast<int>(plan.skipped_pages()),
                          .splits = plan.prefix ? plan.prefix->splits : 0,
                          .dtype = shape.dtype};
  if (plan.decode) launch(plan.steps.front(), kernels, &params, stream);
  if (plan.prefix) run_fmha(plan.prefix->fmha, params.prefix, workspace, cublas, stream);
  if (plan.prefill) run_fmha(*plan.prefill, tensors, workspace, cublas, stream);
  if (!plan.decode) return;
  run_decode(*plan.decode, params.slots, workspace, stream);
  launch(plan.steps.back(), kernels, &params, stream);
}

}  // namespace headroom
