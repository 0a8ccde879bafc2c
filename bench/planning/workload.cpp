#include "bench/planning/workload.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kMostKernelSteps = 32;
constexpr int64_t kMostChunks = 65'536;

/// A server reuses the pages that a window or a chunk has left behind. The ring must hold what a query sees,
/// the steps that are wound back and replayed, and the prompt tokens that one pass appends before it attends.
void keep_visible_pages(const Case& c, Problem& problem, Workload& workload) {
  if (problem.layout != Layout::paged || (problem.window == 0 && problem.chunked == 0)) return;
  const int64_t pass =
      workload.network ? std::min(workload.network->chunk_rows, workload.prompts.context) : 0;
  const int64_t kept = problem.most_visible_tokens() + workload.steps * problem.q_len + pass;
  if (kept >= problem.context) return;
  if (c.backend == kBuiltInBackend) {
    problem.kept_tokens = kept;
    return;
  }
  add_once(workload.notes,
           "with this backend, windowed and chunked layers keep the pages that they no longer see");
}

/// A group's regions are named after its kind, and numbered where a kind comes again.
std::string region_prefix(LayerKind kind, const std::vector<Layers>& earlier) {
  if (earlier.empty() && kind == LayerKind::full) return "";
  std::string prefix = fmt::format("{}/", to_string(kind));
  for (int number = 2; std::ranges::count(earlier, prefix, &Layers::prefix) > 0; ++number)
    prefix = fmt::format("{}{}/", to_string(kind), number);
  return prefix;
}

void add_layers(const LayerGroup& group, const Problem& requests, const Case& c, Workload& workload) {
  Problem problem = in_layers(requests, group, c);
  problem.lengths_vary = !group.is_cross();
  keep_visible_pages(c, problem, workload);
  Layers layers{region_prefix(group.kind(), workload.groups), group.count - group.borrowers,
                std::move(problem), !group.is_cross(), group.borrowers};
  if (layers.problem.values == Values::latent) layers.compression = group.compression;
  if (layers.problem.top_k > 0)
    std::tie(layers.indexer, layers.indexers) = std::tie(group.indexer, group.indexers);
  workload.groups.push_back(std::move(layers));
}

int64_t shortest_length(const Problem& problem) {
  return problem.lengths.empty() ? problem.context : std::ranges::min(problem.lengths);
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

/// The keys that a group's indexers score in one step. A request that can list all its tokens needs none.
double indexed_tokens(const Layers& layers) {
  const Problem& problem = layers.problem;
  return static_cast<double>(layers.indexers) *
         static_cast<double>(problem.sum_over_requests(
             [&](int64_t length) { return length > problem.top_k * problem.top_block ? length : 0; }));
}

/// How many weights a step reads: all but the embedding table.
int64_t step_weights(const Workload& workload) {
  if (!workload.network) return 0;
  int64_t weights = workload.network->head_weights();
  for (const Layers& layers : workload.groups)
    weights = checked_sum({weights, workload.network->weights_of(layers)});
  return weights;
}

}  // namespace

std::vector<std::string> model_notes(const Case& c) {
  std::vector<std::string> notes = c.model.notes;
  if (c.op == Op::tpot) {
    if (auto note = other_layers_note(c.model)) notes.push_back(std::move(*note));
    const auto made_sparse = [&](const LayerGroup& group) {
      return group.call.top_k == 0 && in_layers(c.problem, group, c).top_k > 0;
    };
    if (std::ranges::any_of(c.model.attention_layers, made_sparse))
      notes.emplace_back("the model has no indexer, so its layers attend to seeded lists");
  }
  if (c.tp > 1)
    notes.push_back(fmt::format(
        "this is one of {} tensor-parallel ranks; communication between them is not measured", c.tp));
  return notes;
}

void mention_phase(const Case& c, Row& row) {
  if (!row.phase) return;
  const bool after_prefill = row.phase != ServingPhase::prefill && c.prompt == Prompt::prefilled;
  row.message =
      fmt::format("{}{}{} failed: {}", after_prefill ? "prefill passed, then " : "",
                  row.phase == ServingPhase::first_step ? "the " : "", to_string(*row.phase), row.message);
}

Workload workload_of(const Case& c) {
  Problem problem = to_problem(c);
  if (c.op != Op::tpot) {
    Workload workload{.op = c.op, .phase = c.phase(), .notes = model_notes(c)};
    // A window that only a flag gives is a mask over a whole cache, and a needle may lie outside it.
    const LayerKind kind = chosen_layers(c).kind();
    if ((kind == LayerKind::window || kind == LayerKind::chunked) && c.needle == 0 && problem.prefix == 0)
      keep_visible_pages(c, problem, workload);
    workload.groups.push_back({.problem = std::move(problem)});
    return workload;
  }
  Workload workload{.op = c.op, .notes = model_notes(c)};
  c.serves() ? grow_from_context(c, problem, workload) : grow_to_context(problem, workload);
  if (workload.steps == 0 && !workload.unsupported)
    workload.unsupported = "there is no token to generate; raise generated or context";
  for (const LayerGroup& group : c.model.attention_layers) {
    if (runs_layers(c, group)) add_layers(group, problem, c, workload);
  }
  if (!workload.network) return workload;
  for (const Layers& layers : workload.groups) workload.network->make_room_for(layers);
  if (auto reason = unsupported_network(c, workload.groups)) workload.unsupported = std::move(reason);
  return workload;
}

std::map<std::string, int64_t> Workload::tensor_bytes() const {
  std::map<std::string, int64_t> bytes;
  const auto add = [&](const char* name, int64_t count, int64_t each) {
    bytes[name] = checked_sum({bytes[name], checked_product({count, each})});
  };
  for (const Layers& layers : groups) {
    const Problem& problem = layers.problem;
    add("kv_cache", layers.count, cache_bytes(problem));
    add("activations", layers.count, activation_bytes(problem, phase));
    if (layers.indexers == 0) continue;
    add("indexer_cache", layers.indexers, index_cache_tokens(problem) * Indexer::kKeyBytes);
    add("activations", layers.indexers,
        query_count(problem, phase) * layers.indexer.input_width(problem.heads.kv) * kElementBytes);
  }
  if (!network) return bytes;
  add("activations", 1, network->activation_bytes());
  add("weights", checked_sum({step_weights(*this), network->vocabulary * network->hidden}), kElementBytes);
  return bytes;
}

int64_t Workload::total_tensor_bytes() const {
  int64_t total = 0;
  for (const auto& [name, bytes] : tensor_bytes()) total = checked_sum({total, bytes});
  return total;
}

std::optional<std::string> Workload::reason_to_skip(int64_t memory_bytes) const {
  if (op != Op::fmha && groups.front().problem.fp8_inputs)
    return "only fmha has dtype fp8; decode and tpot can have an FP8 cache instead, with kv fp8";
  if (unsupported) return unsupported;
  const int64_t bytes = total_tensor_bytes();
  if (bytes <= memory_bytes) return std::nullopt;
  return fmt::format("the {} alone take {}; the GPU has {}",
                     network ? "weights, caches and activations" : "inputs and outputs",
                     readable_bytes(bytes), readable_bytes(memory_bytes));
}

double Workload::unique_bytes() const {
  auto bytes = static_cast<double>(step_weights(*this) * kElementBytes);
  for (const Layers& layers : groups) {
    bytes += static_cast<double>(layers.calls()) * headroom::unique_bytes(layers.problem, phase);
    bytes += indexed_tokens(layers) * Indexer::kKeyBytes;
  }
  return bytes;
}

double Workload::flops() const {
  double total =
      2 * static_cast<double>(network ? network->step_rows : 0) * static_cast<double>(step_weights(*this));
  for (const Layers& layers : groups) {
    const Problem& problem = layers.problem;
    total += static_cast<double>(layers.calls()) * headroom::flops(problem);
    total += 2 * indexed_tokens(layers) * Indexer::kSize *
             static_cast<double>(problem.beams * problem.q_len * problem.heads.kv * layers.indexer.heads);
  }
  return total;
}

}  // namespace headroom
