#include "bench/planning/workload.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "kernels/plan/fmha_plan.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kMostKernelSteps = 32;
constexpr int64_t kMostChunks = 65'536;

Layers model_layers(const LayerGroup& group, const Problem& requests, const Case& c) {
  Problem problem = in_layers(requests, group, c);
  problem.lengths_vary = !group.is_cross();
  const char* prefix = group.is_cross() ? "cross/" : problem.window > 0 ? "window/" : "";
  return {prefix, group.count, std::move(problem), !group.is_cross()};
}

int64_t shortest_length(const Problem& problem) {
  return problem.lengths.empty() ? problem.context
                                 : *std::min_element(problem.lengths.begin(), problem.lengths.end());
}

/// At scope `kernels` the caches grow to the context: by as many tokens as the shortest sequence has, and
/// with beams by as many as are a beam's own.
void grow_to_context(const Problem& problem, Workload& workload) {
  const int64_t shortest = shortest_length(problem);
  workload.steps =
      std::min(kMostKernelSteps, problem.has_beam_tokens() ? problem.own_tokens(shortest) : shortest);
}

/// Otherwise they grow from it, and `problem` becomes that of the last step.
void grow_from_context(const Case& c, Problem& problem, Workload& workload) {
  workload.prompts = problem;
  workload.network.emplace(c, problem);
  workload.unsupported = unsupported_network(c);
  if (workload.prefills() &&
      problem.sum_over_requests([](int64_t length) { return length; }) / c.chunk > kMostChunks)
    workload.unsupported =
        fmt::format("the prompts make over {} chunks; use prompt filled", with_commas(kMostChunks));
  workload.steps = std::min(problem.generated, shortest_length(problem)) / problem.q_len;
  if (const int64_t tokens = workload.steps * problem.q_len;
      std::exchange(problem.generated, tokens) != tokens) {
    workload.notes.push_back(fmt::format(
        "{} tokens are generated: whole steps, and no more than the shortest prompt has", tokens));
  }
  problem.context += problem.generated;
  for (int32_t& length : problem.lengths) length += static_cast<int32_t>(problem.generated);
}

/// How many weights a step reads: all but the embedding table.
int64_t step_weights(const Workload& workload) {
  if (!workload.network) return 0;
  int64_t weights = workload.network->head_weights();
  for (const Layers& layers : workload.groups)
    weights = checked_sum(
        {weights,
         checked_product({layers.count, workload.network->layer_weights(layers.problem.attention)})});
  return weights;
}

}  // namespace

void mention_phase(const Case& c, Row& row) {
  if (row.phase.empty()) return;
  const bool after_prefill = row.phase != kPrefillPhase && c.prompt == Prompt::prefilled;
  row.message = fmt::format("{}{}{} failed: {}", after_prefill ? "prefill passed, then " : "",
                            row.phase == kFirstStepPhase ? "the " : "", row.phase, row.message);
}

Workload workload_of(const Case& c) {
  Problem problem = to_problem(c);
  if (c.op != Op::tpot) return {c.op, c.phase(), {{.problem = std::move(problem)}}};
  Workload workload{c.op};
  c.serves() ? grow_from_context(c, problem, workload) : grow_to_context(problem, workload);
  if (workload.steps == 0 && !workload.unsupported) workload.unsupported = kNoTokenToGenerate;
  for (const LayerGroup& group : c.model.attention_layers) {
    if (group.runs_in(Phase::decode)) workload.groups.push_back(model_layers(group, problem, c));
  }
  return workload;
}

std::map<std::string, int64_t> Workload::tensor_bytes() const {
  int64_t cache = 0;
  int64_t activations = 0;
  for (const Layers& layers : groups) {
    cache = checked_sum({cache, checked_product({layers.count, cache_bytes(layers.problem)})});
    activations =
        checked_sum({activations, checked_product({layers.count, activation_bytes(layers.problem, phase)})});
  }
  if (!network) return {{"kv_cache", cache}, {"activations", activations}};
  const int64_t weights = checked_sum({step_weights(*this), network->vocabulary * network->hidden});
  return {{"kv_cache", cache},
          {"activations", checked_sum({activations, network->activation_bytes()})},
          {"weights", checked_product({weights, kElementBytes})}};
}

WorkspaceLayout Workload::own_workspace() const {
  WorkspaceLayout layout;
  if (network) layout.add(unfused::kCublas, kCublasWorkspaceBytes);
  if (prefills()) layout.add(kStagedQueriesRegion, network->chunk_rows * network->q_width() * kElementBytes);
  return layout;
}

int64_t Workload::total_tensor_bytes() const {
  int64_t total = 0;
  for (const auto& [name, bytes] : tensor_bytes()) total = checked_sum({total, bytes});
  return total;
}

std::optional<std::string> Workload::reason_to_skip(int64_t memory_bytes) const {
  if (unsupported) return unsupported;
  const int64_t bytes = total_tensor_bytes();
  if (bytes <= memory_bytes) return std::nullopt;
  return fmt::format("the {} alone take {}; the GPU has {}",
                     network ? "weights, caches and activations" : "inputs and outputs",
                     readable_bytes(bytes), readable_bytes(memory_bytes));
}

double Workload::unique_bytes() const {
  auto bytes = static_cast<double>(step_weights(*this) * kElementBytes);
  for (const Layers& layers : groups)
    bytes += static_cast<double>(layers.count) * headroom::unique_bytes(layers.problem, phase);
  return bytes;
}

double Workload::flops() const {
  double total =
      2 * static_cast<double>(network ? network->step_rows : 0) * static_cast<double>(step_weights(*this));
  for (const Layers& layers : groups)
    total += static_cast<double>(layers.count) * headroom::flops(layers.problem);
  return total;
}

}  // namespace headroom
