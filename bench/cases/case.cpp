#include "bench/cases/case.hpp"

#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "bench/cases/axes.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kDefaultGenerated = 64;
constexpr int64_t kMaxRaggedBatch = int64_t{1} << 20;

/// Takes the heads, the scores and the visible keys from a model's layers, unless a flag has set them.
void take_from_model(const LayerGroup& group, const Case& c, Problem& problem) {
  const Problem& own = group.call;
  problem.heads = heads_of_rank(own.heads, c.tp);
  problem.value_channels = own.value_channels;
  problem.values = own.values;
  problem.scores = own.scores;
  problem.window = own.window;
  problem.chunked = own.chunked;
  problem.top_k = own.top_k;
  problem.top_block = own.top_block;
  for (const auto& change : c.overrides) change(problem);
  if (!problem.causal()) problem.window = problem.chunked = problem.top_k = 0;
  // In a whole step, a flag changes the lists of a sparse model, and leaves its dense layers dense.
  if (c.op == Op::tpot && own.top_k == 0 &&
      std::ranges::count(c.model.attention_layers, LayerKind::sparse, &LayerGroup::kind) > 0)
    problem.top_k = 0;
  if (problem.top_k == 0) problem.top_block = 1;
}

/// Which of a latent layer's two forms a case calls. Only a dense prefill by itself decompresses the cache.
Phase form_of(const Case& c) {
  if (c.op != Op::fmha) return Phase::decode;
  Problem flags;
  for (const auto& change : c.overrides) change(flags);
  return flags.top_k > 0 ? Phase::decode : Phase::prefill;
}

Problem with_equal_lengths(const Case& c) {
  Problem problem = c.problem;
  problem.q_len = c.q_len.value_or(default_q_len(c));
  problem.generated = c.generated.value_or(default_generated(c));
  problem.layout = c.layout.value_or(default_layout(c));
  take_from_model(chosen_layers(c), c, problem);
  return c.op == Op::mixed ? with_requests(problem, c.problem.requests) : problem;
}

/// The standard fixes this engine's output but not its distributions', hence the modulo.
std::vector<int32_t> ragged_lengths(int64_t batch, int64_t context) {
  std::mt19937_64 random;
  const int64_t shortest = std::max<int64_t>(context / 8, 1);
  std::vector<int32_t> lengths{static_cast<int32_t>(context)};
  while (std::ssize(lengths) < batch) {
    lengths.push_back(static_cast<int32_t>(shortest + random() % (context - shortest + 1)));
  }
  return lengths;
}

void require_at_most(const char* axis, int64_t value, const char* limit_name, int64_t limit) {
  if (value <= limit) return;
  throw InputError(fmt::format("{} is {}; it can be at most {}, {}", axis, with_commas(value), limit_name,
                               with_commas(limit)));
}

StepLimits step_limits(const Case& c) { return {c.token_budget, c.max_requests, c.problem.prefix}; }

/// No step has more requests than the case's batch, or a longer one than its context.
void validate_trace(const Case& c) {
  if (!c.problem.requests.empty()) throw InputError("give requests or a workload, not both");
  require_schedulable(c.trace->requests, step_limits(c));
  validate(step_of(c, {{default_batch(c), 1, default_context(c)}}));
}

}  // namespace

StepScheduler steps_of(const Case& c) { return {c.trace->requests, step_limits(c)}; }

Case step_of(Case c, std::vector<RequestRun> batch) {
  c.trace.reset();
  c.problem.requests = std::move(batch);
  return c;
}

int64_t default_context(const Case& c) {
  if (c.trace) return checked_sum({c.problem.prefix, c.trace->longest_tokens});
  return c.op == Op::mixed ? with_requests({}, c.problem.requests).context : kDefaultContext;
}

int64_t default_batch(const Case& c) {
  if (c.trace) return std::min({c.max_requests, c.token_budget, std::ssize(c.trace->requests)});
  return c.op == Op::mixed ? with_requests({}, c.problem.requests).batch : 1;
}

int64_t default_generated(const Case& c) {
  const bool generates = c.serves() || (c.problem.beams > 1 && c.problem.attention == Attention::self);
  return generates ? std::min(kDefaultGenerated, c.problem.context / 2) : 0;
}

int64_t default_q_len(const Case& c) {
  if (c.trace) return std::min(c.token_budget, c.trace->longest_tokens);
  if (c.op == Op::mixed) return with_requests({}, c.problem.requests).q_len;
  return c.op == Op::fmha ? c.problem.context : 1;
}

Layout default_layout(const Case& c) { return c.op == Op::fmha ? Layout::packed : Layout::paged; }

const LayerGroup& chosen_layers(const Case& c) {
  const auto& groups = c.model.attention_layers;
  const auto in_phase = [form = form_of(c)](const LayerGroup& group) { return group.runs_in(form); };
  const auto asked = std::ranges::find_if(
      groups, [&](const LayerGroup& group) { return in_phase(group) && group.kind() == c.layer; });
  return asked != groups.end() ? *asked : *std::ranges::find_if(groups, in_phase);
}

bool runs_layers(const Case& c, const LayerGroup& group) {
  return c.op == Op::tpot ? group.runs_in(Phase::decode) : &group == &chosen_layers(c);
}

void validate(const Case& c) {
  if (c.trace) return validate_trace(c);
  if (c.op == Op::mixed && c.problem.requests.empty())
    throw InputError("mixed needs its requests, such as --requests 2q1k_32q1s8k, or a trace with --workload");
  const Problem problem = with_equal_lengths(c);
  validate(problem);
  for (const LayerGroup& group : c.model.attention_layers) {
    if (c.op == Op::tpot && runs_layers(c, group)) validate(in_layers(problem, group, c));
  }
  require_at_most("generated", c.generated.value_or(0), "half the context", c.problem.context / 2);
  require_at_most("chunk", c.chunk, "a server's usual limit", kMostChunkTokens);
  if (c.chunk < 1) throw InputError("chunk is 0; it must be at least 1");
  require_at_most("needle", c.needle, "the context", c.problem.context);
  if (c.lengths == Lengths::gaps && c.op != Op::decode && c.op != Op::fmha)
    throw InputError("only decode and fmha take requests with no tokens; use lengths equal or ragged");
  if (c.lengths != Lengths::equal)
    require_at_most("batch", c.problem.batch, "the ragged limit", kMaxRaggedBatch);
  if (c.layout == Layout::packed && c.op != Op::fmha) {
    throw InputError("only fmha has the packed layout; use paged or contiguous");
  }
}

Problem to_problem(const Case& c) {
  Problem problem = with_equal_lengths(c);
  if (c.lengths != Lengths::equal) {
    validate(c);  // The draw needs a sane batch and context.
    // Only what follows a shared prefix varies.
    const int64_t common =
        problem.prefix > 0 ? problem.prefix + std::max(problem.q_len, problem.generated) - 1 : 0;
    problem.lengths = ragged_lengths(c.problem.batch, std::max<int64_t>(c.problem.context - common, 1));
    for (int32_t& length : problem.lengths)
      length = static_cast<int32_t>(std::min(length + common, problem.context));
  }
  if (c.lengths == Lengths::gaps) {
    for (std::size_t request = 1; request < problem.lengths.size(); request += 3)
      problem.lengths[request] = 0;
  }
  return problem;
}

Problem in_layers(Problem problem, const LayerGroup& group, const Case& c) {
  if (group.is_cross()) {
    problem.attention = Attention::cross;
    problem.context = group.call.context;
    problem.lengths.clear();
  }
  take_from_model(group, c, problem);
  return problem;
}

std::string name_of(const Case& c) {
  std::string name = to_string(c.op);
  for (const Axis& axis : axes()) {
    if (axis.key != "op" && axis.is_named(c))
      name += fmt::format("/{}:{}", axis.key, to_string(axis.value(c)));
  }
  return name;
}

Params params_of(const Case& c) {
  Params params;
  params.reserve(axes().size());
  for (const Axis& axis : axes()) {
    // A bare geometry has no model.
    if (ParamValue value = axis.value(c); value != ParamValue(""))
      params.emplace_back(axis.key, std::move(value));
  }
  for (const Axis& axis : axes()) {
    if (std::string path = axis.path(c); !path.empty())
      params.emplace_back(axis.files->param.key, std::move(path));
  }
  return params;
}

}  // namespace headroom
