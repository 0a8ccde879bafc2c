#include "bench/planning/network_shape.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/plan/launch_shape.hpp"

namespace headroom {
namespace {

int64_t count_layers(const Model& model, bool cross) {
  int64_t count = 0;
  for (const LayerGroup& group : model.attention_layers)
    count += group.is_cross() == cross && group.runs_in(Phase::decode) ? group.count : 0;
  return count;
}

int64_t hidden_of(const Model& model) {
  return model.hidden > 0 ? model.hidden : model.heads().q * model.heads().size;
}

std::optional<std::string> why_not_dense(const Model& model) {
  if (model.experts > 1) return fmt::format("its MLPs are mixtures of {} experts", model.experts);
  if (count_layers(model, true) > 0) return "it has an encoder";
  if (const int64_t others = model.layers - count_layers(model, false); others > 0)
    return fmt::format("{} of its layers are not softmax attention", others);
  if (model.mlp == 0 || model.vocabulary == 0) return "it gives no intermediate_size or no vocab_size";
  return std::nullopt;
}

}  // namespace

NetworkShape::NetworkShape(const Case& c, const Problem& prompts)
    : heads(prompts.heads),
      dtype(prompts.dtype),
      whole(c.scope == Scope::model),
      hidden(hidden_of(c.model)),
      mlp(whole ? c.model.mlp : 0),
      vocabulary(whole ? c.model.vocabulary : 0),
      beams(prompts.beams),
      step_rows(checked_product({prompts.sequences(), prompts.q_len})),
      chunk_rows(c.prompt == Prompt::filled
                     ? 0
                     : std::min(c.chunk, prompts.sum_over_requests([](int64_t length) { return length; }))) {}

int64_t NetworkShape::layer_weights(Attention attention) const {
  return checked_product({hidden, projected_width(attention) + q_width() + 3 * mlp + (whole ? 2 : 0)});
}

int64_t NetworkShape::activation_bytes() const {
  const int64_t row = 2 * hidden + projected_width(Attention::self) + q_width() + 3 * mlp;
  return checked_sum({checked_product({most_rows(), row, kElementBytes}),
                      checked_product({step_rows, vocabulary, sizeof(float)})});
}

std::optional<std::string> unsupported_network(const Case& c) {
  const Model& model = c.model;
  if (hidden_of(model) % 8 != 0 || model.heads().size % 8 != 0 ||
      (c.scope == Scope::model && model.mlp % 8 != 0))
    return "scopes block and model need hidden, head and MLP sizes that are multiples of 8";
  if (c.scope != Scope::model) return std::nullopt;
  if (const auto reason = why_not_dense(model))
    return fmt::format("scope model runs dense decoders, and this is not one: {}; use scope block", *reason);
  if (const int64_t most = std::min<int64_t>(kWarpThreads, model.vocabulary); c.problem.beams > most)
    return fmt::format("the beam search takes at most {} beams", most);
  if (c.problem.beams > 1 && c.q_len > 1)
    return "a beam search takes one token a step; use q_len 1 or beams 1";
  return std::nullopt;
}

std::string scope_note(const Case& c) {
  if (c.scope == Scope::kernels)
    return "TPOT covers attention only: each attention layer's cache append and decode";
  if (c.scope == Scope::model) return "TPOT covers the whole step, on seeded random weights";
  const int64_t others = c.model.layers - count_layers(c.model, false);
  return fmt::format(
      "TPOT covers the attention layers with their projections, on seeded random weights; it leaves out "
      "{}{}norms, MLPs and the output head",
      others > 0 ? fmt::format("the {} layers that are not softmax attention, ", others) : "",
      count_layers(c.model, true) > 0 ? "the encoder, " : "");
}

}  // namespace headroom
