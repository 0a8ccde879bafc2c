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

/// Takes the heads and the scores from a model's layers, unless a flag has set them.
void take_from_model(const LayerGroup& group, const Case& c, Problem& problem) {
  problem.heads = group.call.heads;
  problem.value_channels = group.call.value_channels;
  problem.values = group.call.values;
  problem.scores = group.call.scores;
  for (const auto& change : c.overrides) change(problem);
}

Problem with_equal_lengths(const Case& c) {
  Problem problem = c.problem;
  problem.q_len = c.q_len.value_or(default_q_len(c));
  problem.generated = c.generated.value_or(default_generated(c));
  problem.layout = c.layout.value_or(default_layout(c));
  const auto& groups = c.model.attention_layers;
  take_from_model(
      *std::find_if(groups.begin(), groups.end(), [&](const LayerGroup& g) { return g.runs_in(c.phase()); }),
      c, problem);
  return problem;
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

}  // namespace

int64_t default_generated(const Case& c) {
  const bool generates = c.serves() || (c.problem.beams > 1 && c.problem.attention == Attention::self);
  return generates ? std::min(kDefaultGenerated, c.problem.context / 2) : 0;
}

int64_t default_q_len(const Case& c) { return c.op == Op::fmha ? c.problem.context : 1; }

Layout default_layout(const Case& c) { return c.op == Op::fmha ? Layout::packed : Layout::paged; }

void validate(const Case& c) {
  validate(with_equal_lengths(c));
  require_at_most("generated", c.generated.value_or(0), "half the context", c.problem.context / 2);
  require_at_most("chunk", c.chunk, "a server's usual limit", kMostChunkTokens);
  if (c.chunk < 1) throw InputError("chunk is 0; it must be at least 1");
  require_at_most("needle", c.needle, "the context", c.problem.context);
  if (c.lengths == Lengths::ragged)
    require_at_most("batch", c.problem.batch, "the ragged limit", kMaxRaggedBatch);
  if (c.layout == Layout::packed && c.op != Op::fmha) {
    throw InputError("only fmha has the packed layout; use paged or contiguous");
  }
}

Problem to_problem(const Case& c) {
  Problem problem = with_equal_lengths(c);
  if (c.lengths == Lengths::ragged) {
    validate(c);  // The draw needs a sane batch and context.
    problem.lengths = ragged_lengths(c.problem.batch, c.problem.context);
  }
  return problem;
}

Problem in_layers(Problem problem, const LayerGroup& group, const Case& c) {
  take_from_model(group, c, problem);
  if (problem.causal()) problem.window = group.call.window;
  if (group.is_cross()) {
    problem.attention = Attention::cross;
    problem.context = group.call.context;
    problem.lengths.clear();
  }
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
