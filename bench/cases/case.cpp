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

Problem with_equal_lengths(const Case& c) {
  return {.heads = c.model.heads,
          .dtype = c.dtype,
          .batch = c.batch,
          .context = c.context,
          .q_len = c.q_len.value_or(default_q_len(c)),
          .beams = c.beams,
          .generated = c.generated.value_or(default_generated(c)),
          .window = c.window,
          .attention = c.attention,
          .mask = c.mask,
          .skip = c.skip,
          .kv = c.kv,
          .layout = c.layout.value_or(default_layout(c)),
          .page_tokens = c.page,
          .reduce = c.reduce,
          .path = c.path};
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
  const bool generates = c.serves() || (c.beams > 1 && c.attention == Attention::self);
  return generates ? std::min(kDefaultGenerated, c.context / 2) : 0;
}

int64_t default_q_len(const Case& c) { return c.op == Op::fmha ? c.context : 1; }

Layout default_layout(const Case& c) { return c.op == Op::fmha ? Layout::packed : Layout::paged; }

void validate(const Case& c) {
  validate(with_equal_lengths(c));
  require_at_most("generated", c.generated.value_or(0), "half the context", c.context / 2);
  require_at_most("chunk", c.chunk, "a server's usual limit", kMostChunkTokens);
  if (c.chunk < 1) throw InputError("chunk is 0; it must be at least 1");
  require_at_most("needle", c.needle, "the context", c.context);
  if (c.lengths == Lengths::ragged) require_at_most("batch", c.batch, "the ragged limit", kMaxRaggedBatch);
  if (c.layout == Layout::packed && c.op != Op::fmha) {
    throw InputError("only fmha has the packed layout; use paged or contiguous");
  }
}

Problem to_problem(const Case& c) {
  Problem problem = with_equal_lengths(c);
  if (c.lengths == Lengths::ragged) {
    validate(c);  // The draw needs a sane batch and context.
    problem.lengths = ragged_lengths(c.batch, c.context);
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
