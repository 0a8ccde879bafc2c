#include "bench/cases/config/model_config.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cases/config/config_tables.hpp"
#include "bench/cases/config/layer_calls.hpp"
#include "bench/cases/config/unread_keys.hpp"

namespace headroom {
namespace {

/// A multimodal model keeps its decoder's config inside its own.
JsonValue decoder_config(const JsonValue& file) {
  for (const char* key : {"thinker_config", "text_config", "llm_config", "language_config"}) {
    if (const auto inner = file.find(key)) return decoder_config(*inner);
  }
  return file;
}

ConfigKeys keys_of(const JsonValue& file, std::vector<std::string>& notes) {
  const JsonValue config = decoder_config(file);
  const auto type = config.get("model_type", file.text("model_type"));
  const std::optional<JsonValue> defaults = defaults_of_model_type(type);
  if (!defaults && !type.empty()) {
    notes.push_back(
        fmt::format("the model type {} is not known, so whatever its code adds to its config is left out",
                    in_quotes(type)));
  }
  if (type.empty() && file.find("architectures"))
    notes.emplace_back("the config has no model_type, so whatever the model's code adds to it is left out");
  if (const auto reason = defaults ? defaults->get<std::string>("refusal") : std::nullopt)
    config.fail(fmt::format("the model type {} cannot be modelled: {}", in_quotes(type), *reason));
  if (const auto note = defaults ? defaults->get<std::string>("note") : std::nullopt) notes.push_back(*note);

  ConfigKeys keys(config, defaults);
  for (const char* key : {"attn_config", "sparse_attention_config"}) {
    if (const auto section = keys.find({key})) keys = keys.under(*section);
  }
  for (const JsonValue& needed : defaults ? defaults->items("needs") : std::vector<JsonValue>()) {
    const auto key = needed.as<std::string>();
    if (!keys.find({key}))
      config.fail(
          fmt::format("\"{}\" is missing, and this model type's default for it is not known; add it", key));
  }
  return keys;
}

void require_causal(const ConfigKeys& config) {
  const auto refuse = [](const JsonValue& key) {
    key.fail("the model is not a causal decoder; give its shape with --heads, and use --op fmha --mask full");
  };
  if (const auto causal = config.find({"is_causal", "causal"}); causal && !causal->as<bool>())
    refuse(*causal);
  // With "vision", only the tokens of an image see each other.
  const auto both_ways = config.find({"use_bidirectional_attention"});
  if (both_ways && both_ways->spelling() != "false" && both_ways->spelling() != "vision") refuse(*both_ways);
}

/// The config as each layer sees it.
std::vector<ConfigKeys> keys_of_layers(const ConfigKeys& config, int64_t count) {
  std::vector<ConfigKeys> layers(count, config);
  if (const auto blocks = config.find({"block_configs"})) {
    const std::vector<JsonValue> items = blocks->items();
    if (items.size() != layers.size()) blocks->fail(fmt::format("it must list all {} layers", count));
    for (int64_t i = 0; i < count; ++i) layers[i] = config.under(items[i].at("attention"));
  }
  if (const auto overrides = config.find({"per_layer_config"})) {
    for (const JsonValue& own : overrides->members()) {
      const int64_t number =
          own.blaming([&] { return require_within(to_integer(own.key()).value_or(-1), 0, count - 1); });
      layers[number] = config.under(own);
    }
  }
  return layers;
}

/// Layers that are alike, before latent ones are split by phase.
struct AlikeLayers {
  LayerCalls calls;
  int64_t count = 0;
  int64_t borrowers = 0;
  int64_t indexers = 0;
};

/// The most keys that one query sees.
int64_t keys_in_reach(const Problem& call) {
  const int64_t limit = std::max({call.window, call.chunked, call.top_k * call.top_block});
  return limit > 0 ? limit : INT64_MAX;
}

std::vector<AlikeLayers> gather_layers(const ConfigKeys& config, std::span<const LayerRole> roles) {
  const int64_t count = std::ssize(roles);
  const std::vector<ConfigKeys> keys = keys_of_layers(config, count);
  const int64_t first_borrower = count - config.count({"num_kv_shared_layers"}, 0, count).value_or(0);
  const auto heads_of_layers = config.find({"num_attention_heads_per_layer"});
  if (heads_of_layers && heads_of_layers->items().size() != roles.size())
    heads_of_layers->fail(fmt::format("it must list all {} layers", count));

  std::vector<AlikeLayers> groups;
  for (int64_t i = 0; i < count; ++i) {
    if (roles[i] == LayerRole::none) continue;
    LayerCalls calls = read_layer_calls(keys[i], roles[i]);
    if (heads_of_layers) calls.decode.heads.q = heads_of_layers->items()[i].as<int>();
    const auto known = std::ranges::find(groups, calls, &AlikeLayers::calls);
    AlikeLayers& group = known != groups.end() ? *known : groups.emplace_back(AlikeLayers{calls});
    if (i >= first_borrower && group.count == 0)
      config.find({"num_kv_shared_layers"})
          ->fail(fmt::format("layer {} has no earlier layer of its kind whose cache it could read", i));
    if (calls.indexer.heads > 0 && (group.count == 0 || makes_own_lists(config, i))) ++group.indexers;
    ++group.count;
    group.borrowers += i >= first_borrower ? 1 : 0;
  }
  std::ranges::stable_sort(groups, std::greater(),
                           [](const AlikeLayers& group) { return keys_in_reach(group.calls.decode); });
  return groups;
}

void add_self_attention(const ConfigKeys& config, std::span<const LayerRole> roles, Model& model) {
  const auto add = [&](const AlikeLayers& alike, Problem call, std::optional<Phase> phase) {
    call.context = 1;
    config.blaming([&] { validate(call); });
    call.context = 0;
    model.attention_layers.push_back({alike.count, std::move(call), phase, alike.borrowers,
                                      alike.calls.compression, alike.calls.indexer, alike.indexers});
  };
  for (const AlikeLayers& alike : gather_layers(config, roles)) {
    add(alike, alike.calls.decode, alike.calls.prefill ? std::optional(Phase::decode) : std::nullopt);
    if (alike.calls.prefill) add(alike, *alike.calls.prefill, Phase::prefill);
  }
  if (model.attention_layers.empty()) config.fail("the model has no attention layer");
}

void add_cross_attention(const ConfigKeys& config, Model& model) {
  if (!config.find({"decoder_layers"})) return;
  LayerGroup cross{model.layers, model.attention_layers.front().call};
  cross.call.attention = Attention::cross;
  cross.call.context = config.require_count({"max_source_positions", "max_position_embeddings"});
  model.attention_layers.push_back(cross);
}

/// What scopes `block` and `model` build around attention.
void read_network_sizes(const ConfigKeys& config, Model& model) {
  model.hidden = read_hidden_size(config).value_or(0);
  model.vocabulary = config.count({"vocab_size"}).value_or(0);
  // A list has a size for each layer, which scope `model` cannot follow.
  if (const auto mlp = config.find({"intermediate_size"}); mlp && mlp->is_number())
    model.mlp = *config.count({"intermediate_size"}, 0);
  for (const char* key : {"num_experts", "num_local_experts", "n_routed_experts", "moe_num_experts"}) {
    if (const auto experts = config.find({key}); experts && experts->is_number())
      model.experts = std::max(model.experts, experts->as<int64_t>());
  }
}

void note_omissions(const JsonValue& file, const ConfigKeys& config, std::span<const LayerRole> roles,
                    Model& model) {
  const auto note = [&](std::string text) { model.notes.push_back(std::move(text)); };
  for (const LayerGroup& group : model.attention_layers) {
    if (group.kind() != LayerKind::sparse) continue;
    if (config.find({"blocksparse_block_size"})) {
      note(
          fmt::format("the {} block-sparse layers attend to seeded lists, as long as the model's are at "
                      "max_position_embeddings",
                      group.count));
    } else if (group.indexers == 0) {
      note(
          fmt::format("the indexer that chooses the keys of the {} sparse layers is left out, with its cache",
                      group.count));
    } else if (group.call.top_block > 1) {
      note("the indexer scores tokens as DeepSeek-V3.2's does, and gives each block its best token's score");
    }
  }
  if (const auto compressed = std::ranges::count(roles, LayerRole::compressed); compressed > 0) {
    note(
        fmt::format("only the windows are modelled: {} layers also attend to a compressed cache, which is "
                    "left out with its compressor and indexer",
                    compressed));
  }
  if (const auto positions = config.find({"position_embedding_type"});
      positions && positions->is(JsonType::string) && positions->as<std::string>() == "alibi")
    note(left_out_note("alibi").value());
  if (const auto cross = config.find({"cross_attention_layers"}); cross && !cross->items().empty())
    note(fmt::format("the {} layers of cross-attention to images are left out", cross->items().size()));
  for (const JsonValue& level : {file, decoder_config(file)}) {
    const auto table = level.find("quantization_config");
    if (!table || !table->is(JsonType::object) ||
        !(table->find("kv_cache_scheme") || table->find("kv_cache_quant_algo")))
      continue;
    return note("the checkpoint's quantised cache is not applied; --kv chooses the cache's format");
  }
}

}  // namespace

Model read_model_config(const JsonValue& file) {
  Model model{.attention_layers = {}};
  const ConfigKeys config = keys_of(file, model.notes);
  require_causal(config);
  const std::vector<LayerRole> roles = read_layer_pattern(config);
  model.layers = std::ssize(roles);
  add_self_attention(config, roles, model);
  add_cross_attention(config, model);
  read_network_sizes(config, model);
  note_omissions(file, config, roles, model);
  for (const std::string& note : account_for_unread_keys(config)) add_once(model.notes, note);
  return model;
}

}  // namespace headroom
