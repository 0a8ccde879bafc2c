#pragma once

#include <cstring>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "kernels/decode/decode.hpp"
#include "kernels/fmha/fmha.hpp"
#include "kernels/mixed/mixed.hpp"
#include "kernels/reference/guarded_workspace.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/runtime/stream.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {

inline std::string describe(const Problem& p) {
  return fmt::format(
      "heads {}/{}/{} {} kv {}:{}:{} batch {} context {} lengths [{}] q_len {} beams {} generated {} "
      "window {} attention {} mask {} layout {} page {} reduce {} path {} values {} sinks {} softcap {} "
      "chunked {} kept {} top_k {} x {}",
      p.heads.q, p.heads.kv, p.heads.size, to_string(p.dtype), static_cast<int>(p.kv.kind), p.kv.k_bits,
      p.kv.v_bits, p.batch, p.context, fmt::join(p.lengths, " "), p.q_len, p.beams, p.generated, p.window,
      static_cast<int>(p.attention), static_cast<int>(p.mask), static_cast<int>(p.layout), p.page_tokens,
      static_cast<int>(p.reduce), static_cast<int>(p.path), p.value_size(), p.scores.sinks, p.scores.softcap,
      p.chunked, p.kept_tokens, p.top_k, p.top_block);
}

/// `problem` with one request for each length.
inline Problem with_lengths(Problem problem, std::vector<int32_t> lengths) {
  problem.batch = std::ssize(lengths);
  problem.context = *std::max_element(lengths.begin(), lengths.end());
  problem.lengths = std::move(lengths);
  return problem;
}

// One spelling for either kind of plan.
inline Phase phase_of(const DecodePlan& plan) {
  const KeyLists& lists = plan.geometry.listing;
  return lists.entries > 0 && lists.q_len == 0 ? Phase::prefill : Phase::decode;
}
inline Phase phase_of(const FmhaPlan&) { return Phase::prefill; }
inline Phase phase_of(const MixedPlan&) { return Phase::prefill; }
inline const Cublas& test_cublas() {
  static const Cublas cublas;
  return cublas;
}
inline void prepare_plan(const MixedPlan& plan, const AttentionTensors&, const Workspace& workspace,
                         cudaStream_t stream) {
  prepare_mixed(plan, workspace, stream);
}
inline void run_plan(const MixedPlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                     cudaStream_t stream) {
  run_mixed(plan, tensors, workspace, test_cublas(), stream);
}
inline void prepare_plan(const DecodePlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                         cudaStream_t stream) {
  prepare_decode(plan, tensors, workspace, stream);
}
inline void prepare_plan(const FmhaPlan& plan, const AttentionTensors&, const Workspace& workspace,
                         cudaStream_t stream) {
  prepare_fmha(plan, workspace, stream);
}
inline void run_plan(const DecodePlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                     cudaStream_t stream) {
  run_decode(plan, tensors, workspace, stream);
}
inline void run_plan(const FmhaPlan& plan, const AttentionTensors& tensors, const Workspace& workspace,
                     cudaStream_t stream) {
  run_fmha(plan, tensors, workspace, test_cublas(), stream);
}

/// Holds a plan's output against the reference and its guard bytes. It then replays it as a graph, on
/// poisoned outputs and scratch, and expects the same bits each time.
template <typename PlanType>
void expect_right(const Problem& problem, const PlanType& plan, const Seeding& seeding = {.seed = 7}) {
  SCOPED_TRACE(describe(problem));
  const Stream stream;
  const BatchTables tables(problem, phase_of(plan));
  const SeededTensors tensors(tables, seeding, stream);
  const GuardedWorkspace workspace(plan.workspace, stream);
  prepare_plan(plan, tensors.view(), workspace.view(), stream);
  run_plan(plan, tensors.view(), workspace.view(), stream);
  ASSERT_EQ(Reference(tensors, stream).check(tensors, stream).failure, std::nullopt);

  if (tensors.output().bytes() < 64 * kMiB) {
    const std::vector<char> first = tensors.output().download<char>(stream);
    const Graph graph(stream, [&] { run_plan(plan, tensors.view(), workspace.view(), stream); });
    for (int replay = 0; replay < 2; ++replay) {
      tensors.poison_output(stream);
      workspace.poison_scratch(stream);
      graph.replay(stream);
      ASSERT_EQ(std::memcmp(tensors.output().download<char>(stream).data(), first.data(), first.size()), 0)
          << "replay " << replay;
    }
  }
  EXPECT_EQ(workspace.overrun(stream), std::nullopt);
}

}  // namespace headroom
