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

int64_t queries_of(Op op, const Problem& problem, int64_t length) {
  return op == Op::fmha ? problem.query_tokens(length) : problem.q_len * problem.beams;
}

/// Bytes of Q and of the output together.
int64_t activation_bytes(Op op, const Problem& problem) {
  const int64_t queries =
      problem.sum_over_requests([&](int64_t length) { return queries_of(op, problem, length); });
  return checked_product({2, queries, problem.heads.q, problem.heads.size, kElementBytes});
}

/// Visible pairs of a query and a key in one sequence. The diagonal counts as half, as in published rates.
double visible_pairs(const Problem& problem, int64_t length) {
  const auto queries = static_cast<double>(problem.query_tokens(length));
  const auto keys = static_cast<double>(length);
  if (!problem.causal()) return queries * keys;
  const double window = problem.window > 0 ? static_cast<double>(problem.window) : keys;
  const auto pairs_before = [&](double position) {
    const double ramp = std::min(position, window);
    return ramp * ramp / 2 + (position - ramp) * window;
  };
  return pairs_before(keys) - pairs_before(keys - queries);
}

template <typename PerRequest>
double sum_over_calls(const Workload& workload, PerRequest per_request) {
  double sum = 0;
  for (const Layers& layers : workload.groups) {
    const Problem& problem = layers.problem;
    const int64_t repeats = layers.count * (problem.lengths.empty() ? problem.batch : 1);
    for (int64_t request = 0; request < std::max<int64_t>(std::ssize(problem.lengths), 1); ++request) {
      sum += static_cast<double>(repeats) * per_request(problem, problem.length(request));
    }
  }
  return sum;
}

Layers model_layers(const LayerGroup& group, Problem problem) {
  std::string prefix;
  if (group.window > 0 && problem.causal()) {
    prefix = "window/";
    problem.window = group.window;
  }
  if (group.cross_tokens > 0) {
    prefix = "cross/";
    problem.attention = Attention::cross;
    problem.context = group.cross_tokens;
    problem.lengths.clear();
    problem.window = 0;
  }
  const bool appends = problem.attention == Attention::self;
  problem.lengths_vary = appends;
  return {std::move(prefix), group.count, std::move(problem), appends};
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
  if (c.op != Op::tpot) return {c.op, {{.problem = std::move(problem)}}};
  Workload workload{c.op};
  c.serves() ? grow_from_context(c, problem, workload) : grow_to_context(problem, workload);
  if (workload.steps == 0 && !workload.unsupported) workload.unsupported = kNoTokenToGenerate;
  for (const LayerGroup& group : c.model.attention_layers)
    workload.groups.push_back(model_layers(group, problem));
  return workload;
}

std::map<std::string, int64_t> Workload::tensor_bytes() const {
  int64_t cache = 0;
  int64_t activations = 0;
  for (const Layers& layers : groups) {
    cache = checked_sum({cache, checked_product({layers.count, cache_bytes(layers.problem)})});
    activations =
        checked_sum({activations, checked_product({layers.count, activation_bytes(op, layers.problem)})});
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
  return static_cast<double>(step_weights(*this) * kElementBytes) +
         sum_over_calls(*this, [&](const Problem& problem, int64_t length) {
           const int64_t visible = problem.visible_tokens(length);
           const int64_t keys = visible + (problem.beams - 1) * std::min(problem.own_tokens(length), visible);
           const int64_t query_bytes =
               queries_of(op, problem, length) * problem.heads.q * problem.heads.size * kElementBytes;
           return static_cast<double>(stored_bytes(problem, keys) * problem.heads.kv + 2 * query_bytes);
         });
}

double Workload::flops() const {
  const auto rows = static_cast<double>(network ? network->step_rows : 0);
  return 2 * rows * static_cast<double>(step_weights(*this)) +
         sum_over_calls(*this, [](const Problem& problem, int64_t length) {
           return 4 * visible_pairs(problem, length) *
                  static_cast<double>(problem.beams * problem.heads.q * problem.heads.size);
         });
}

}  // namespace headroom
