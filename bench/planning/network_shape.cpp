#include "bench/planning/network_shape.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "kernels/plan/kernel_table.hpp"

namespace headroom {
namespace {

bool has_encoder(const Model& model) {
  return std::ranges::any_of(model.attention_layers, &LayerGroup::is_cross);
}

int64_t hidden_of(const Model& model) {
  return model.hidden > 0 ? model.hidden : model.heads().q * model.heads().size;
}

std::optional<std::string> why_not_dense(const Model& model) {
  if (model.experts > 1) return fmt::format("its MLPs are mixtures of {} experts", model.experts);
  if (has_encoder(model)) return "it has an encoder";
  if (const int64_t others = model.layers - model.self_attention_layers(); others > 0)
    return fmt::format("{} of its layers are not softmax attention", others);
  return std::nullopt;
}

/// Why the projections around these layers' attention cannot be built, if they cannot.
std::optional<std::string> why_no_block(const Layers& layers, bool prefills) {
  const Problem& problem = layers.problem;
  if (problem.values == Values::latent && !layers.compression)
    return "the projections of a latent cache without a kv_lora_rank";
  if (layers.compression && (problem.window > 0 || problem.chunked > 0 || problem.scores.sinks) &&
      problem.top_k == 0)
    return "dense latent attention with windows, chunks or sinks";
  if (layers.compression && layers.compression->value_size > FmhaConfig::kMostPartChannels)
    return "latent attention with values of over 256";
  if (prefills && problem.top_k > 0 && layers.indexers == 0) return "a sparse prefill without an indexer";
  if (prefills && (problem.top_k > 0 || layers.compression) && problem.layout != Layout::paged)
    return "a latent or sparse prefill over a contiguous cache";
  if (layers.borrowers > 0) return "layers that share a cache";
  return std::nullopt;
}

}  // namespace

int64_t query_width(const Layers& layers) {
  return layers.problem.heads.q * (layers.compression ? layers.plain_key_size() : layers.problem.key_size());
}

int64_t projected_width(const Layers& layers) {
  const Problem& problem = layers.problem;
  if (layers.compression) return problem.key_size();
  // Cross-attention's keys and values are the encoder's work.
  const int64_t kv_heads = problem.attention == Attention::self ? problem.heads.kv : 0;
  return query_width(layers) + kv_heads * (problem.key_size() + problem.value_size());
}

int64_t attended_width(const Layers& layers) {
  return layers.problem.heads.q *
         (layers.compression ? layers.compression->value_size : layers.problem.value_size());
}

int64_t query_source_width(const Layers& layers, int64_t hidden) {
  return layers.compression && layers.compression->query_rank > 0 ? layers.compression->query_rank : hidden;
}

NetworkShape::NetworkShape(const Case& c, const Problem& prompts)
    : dtype(prompts.dtype),
      whole(c.scope == Scope::model),
      hidden(hidden_of(c.model)),
      mlp(whole ? ceil_div(c.model.mlp, c.tp) : 0),
      vocabulary(whole ? ceil_div(c.model.vocabulary, c.tp) : 0),
      beams(prompts.beams),
      step_rows(checked_product({prompts.sequences(), prompts.q_len})),
      chunk_rows(c.prompt == Prompt::filled
                     ? 0
                     : std::min(c.chunk, prompts.sum_over_requests([](int64_t length) { return length; }))) {}

void NetworkShape::make_room_for(const Layers& layers) {
  most_projected_width = std::max(most_projected_width, projected_width(layers));
  most_attended_width = std::max(most_attended_width, attended_width(layers));
  if (!layers.compression) return;
  most_query_rank = std::max(most_query_rank, layers.compression->query_rank);
  most_latent_query_width = std::max(most_latent_query_width, query_width(layers));
}

int64_t NetworkShape::weights_of(const Layers& layers) const {
  const Problem& problem = layers.problem;
  const int64_t source = query_source_width(layers, hidden);
  int64_t each =
      checked_product({hidden, projected_width(layers) + attended_width(layers) + 3 * mlp + (whole ? 2 : 0)});
  if (const auto& compression = layers.compression) {
    each += hidden * compression->query_rank + source * query_width(layers) +
            problem.heads.q * (compression->plain_channels + compression->value_size) * problem.value_size();
  }
  return checked_sum({checked_product({layers.count, each}),
                      layers.indexers * source * layers.indexer.input_width(problem.heads.kv)});
}

int64_t NetworkShape::activation_bytes() const {
  const int64_t row = 2 * hidden + most_projected_width + most_attended_width + most_query_rank +
                      most_latent_query_width + 3 * mlp;
  return checked_sum({checked_product({most_rows(), row, kElementBytes}),
                      checked_product({step_rows, vocabulary, sizeof(float)})});
}

std::optional<std::string> unsupported_network(const Case& c, std::span<const Layers> groups) {
  const Model& model = c.model;
  std::vector<int64_t> sizes{hidden_of(model), c.scope == Scope::model ? ceil_div(model.mlp, c.tp) : 0};
  for (const Layers& layers : groups) {
    if (const auto missing = why_no_block(layers, c.prompt == Prompt::prefilled))
      return fmt::format("scopes block and model do not have {}; use scope kernels", *missing);
    const Compression compression = layers.compression.value_or(Compression{});
    sizes.insert(sizes.end(), {layers.problem.key_size(), layers.problem.value_size(), compression.query_rank,
                               compression.plain_channels, compression.value_size});
  }
  if (std::ranges::any_of(sizes, [](int64_t size) { return size % 8 != 0; }))
    return "scopes block and model need hidden, head and MLP sizes that are multiples of 8";
  if (c.scope != Scope::model) return std::nullopt;
  if (const auto reason = why_not_dense(model))
    return fmt::format("scope model runs dense decoders, and this is not one: {}; use scope block", *reason);
  if (model.mlp == 0 || model.vocabulary == 0)
    return "scope model needs intermediate_size and vocab_size in the config; add them, or use scope block";
  if (const int64_t most = std::min<int64_t>(kWarpThreads, ceil_div(model.vocabulary, c.tp));
      c.problem.beams > most)
    return fmt::format("the beam search takes at most {} beams", most);
  if (c.problem.beams > 1 && c.q_len > 1)
    return "a beam search takes one token a step; use q_len 1 or beams 1";
  return std::nullopt;
}

std::string scope_note(const Case& c) {
  const bool indexes = std::ranges::any_of(c.model.attention_layers, [&](const LayerGroup& group) {
    return group.indexers > 0 && in_layers(c.problem, group, c).top_k > 0;
  });
  if (c.scope == Scope::kernels)
    return fmt::format("TPOT covers attention only: each attention layer's cache append{} and decode",
                       indexes ? ", indexer" : "");
  if (c.scope == Scope::model) return "TPOT covers the whole step, on seeded random weights";
  return fmt::format(
      "TPOT covers the attention layers with their projections, on seeded random weights; it leaves out "
      "{}norms, MLPs and the output head",
      has_encoder(c.model) ? "the encoder, " : "");
}

}  // namespace headroom
