#include "bench/cases/model_config.hpp"

#include <algorithm>
#include <array>
#include <initializer_list>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

using Keys = std::initializer_list<std::string_view>;

const Keys kHiddenSizeKeys{"hidden_size", "d_model", "n_embd"};
constexpr int64_t kMaxLayers = 4096;
constexpr int64_t kMaxValue = int64_t{1} << 30;

struct Unmodelled {
  std::string_view key;
  std::string_view feature;
};

constexpr std::array kUnmodelled{
    Unmodelled{"kv_lora_rank", "latent attention"},
    Unmodelled{"attention_chunk_size", "chunked attention"},
    Unmodelled{"hybrid_override_pattern", "this hybrid layer pattern"},
    Unmodelled{"attn_layer_period", "this hybrid layer pattern"},
    Unmodelled{"global_head_dim", "a head size that differs between layers"},
};

/// The first of `keys` that the config has. Model families spell one thing in several ways.
std::optional<int64_t> find_count(const JsonValue& config, Keys keys, int64_t most = kMaxValue) {
  for (const std::string_view key : keys) {
    const auto value = config.find(key);
    if (!value) continue;
    const auto count = value->as<int64_t>();
    return value->blaming([&] { return require_within(count, 1, most); });
  }
  return std::nullopt;
}

int64_t require_count(const JsonValue& config, Keys keys, int64_t most = kMaxValue) {
  const auto count = find_count(config, keys, most);
  if (!count) config.fail(fmt::format("\"{}\" is missing; give the geometry with --heads", *keys.begin()));
  return *count;
}

Heads read_heads(const JsonValue& config) {
  Heads heads;
  heads.q = require_count(config, {"num_attention_heads", "decoder_attention_heads", "n_head"});
  const bool one_kv_head = config.get("multi_query", false) && !config.get("new_decoder_architecture", false);
  heads.kv = one_kv_head ? 1 : find_count(config, {"num_key_value_heads", "num_kv_heads"}).value_or(heads.q);
  if (config.get("multi_query_attention", false)) heads.kv = require_count(config, {"multi_query_group_num"});
  const auto family = config.get<std::string>("model_type", "");
  if (const auto size = find_count(config, {"head_dim", "kv_channels"})) {
    heads.size = *size;
  } else if (family == "gemma2" || family == "gemma3_text") {
    heads.size = 256;  // Their configs leave out whatever is at the family's default.
  } else {
    const int64_t hidden = require_count(config, kHiddenSizeKeys);
    if (hidden % heads.q != 0) {
      config.fail(
          fmt::format("a hidden size of {} does not divide among {} heads; add head_dim", hidden, heads.q));
    }
    heads.size = hidden / heads.q;
  }
  return heads;
}

struct LayerCounts {
  int64_t full = 0;
  int64_t sliding = 0;
};

LayerCounts count_listed_layers(const JsonValue& types) {
  LayerCounts counts;
  for (const JsonValue& layer : types.items()) {
    const auto type = layer.as<std::string>();
    if (type == "full_attention" || type == "attention") {
      ++counts.full;
    } else if (type == "sliding_attention") {
      ++counts.sliding;
    } else if (type != "linear_attention" && type != "mamba" && type != "conv") {
      layer.fail(fmt::format("a layer of type {} cannot be modelled", in_quotes(type)));
    }
  }
  return counts;
}

/// One layer in this many is full. Gemma's configs leave that to the model's code.
std::optional<int64_t> sliding_pattern(const JsonValue& config) {
  if (const auto pattern = find_count(config, {"sliding_window_pattern"})) return pattern;
  const auto family = config.get<std::string>("model_type", "");
  if (family == "gemma2") return 2;
  if (family == "gemma3_text") return 6;
  return std::nullopt;
}

LayerCounts count_layers(const JsonValue& config, int64_t layers, bool has_window) {
  if (const auto types = config.find("layer_types")) {
    if (std::ssize(types->items()) != layers) types->fail(fmt::format("it must list all {} layers", layers));
    return count_listed_layers(*types);
  }
  if (const auto interval = find_count(config, {"full_attention_interval"}))
    return {.full = layers / *interval};
  if (!has_window) return {.full = layers};
  const auto pattern = sliding_pattern(config);
  const int64_t full = pattern ? layers / *pattern
                               : std::clamp<int64_t>(config.get<int64_t>("max_window_layers", 0), 0, layers);
  return {.full = full, .sliding = layers - full};
}

}  // namespace

Model read_model_config(const JsonValue& file) {
  const JsonValue config = file.find("text_config").value_or(file);
  for (const auto& [key, feature] : kUnmodelled) {
    if (const auto value = config.find(key)) value->fail(fmt::format("{} cannot be modelled", feature));
  }

  const Problem call{.heads = read_heads(config),
                     .scores = {.softcap = static_cast<float>(config.get("attn_logit_softcapping", 0.0))}};
  Model model{.attention_layers = {}};
  model.layers = require_count(config, {"decoder_layers", "num_hidden_layers", "n_layer"}, kMaxLayers);
  model.hidden = find_count(config, kHiddenSizeKeys).value_or(0);
  model.mlp = find_count(config, {"intermediate_size"}).value_or(0);
  model.vocabulary = find_count(config, {"vocab_size"}).value_or(0);
  for (const char* key : {"num_experts", "num_local_experts", "n_routed_experts"})
    model.experts = std::max(model.experts, config.get<int64_t>(key, 0));
  const bool has_window =
      config.get("use_sliding_window", true) && config.get<int64_t>("sliding_window", 0) != 0;
  const LayerCounts counts = count_layers(config, model.layers, has_window);
  const int64_t sliding = has_window ? counts.sliding : 0;
  const int64_t full = counts.full + counts.sliding - sliding;

  const auto add_group = [&](int64_t count) -> Problem& {
    return model.attention_layers.emplace_back(LayerGroup{count, call}).call;
  };
  if (full > 0) add_group(full);
  if (sliding > 0) add_group(sliding).window = require_count(config, {"sliding_window"});
  if (config.find("decoder_layers")) {
    Problem& cross = add_group(model.layers);
    cross.attention = Attention::cross;
    cross.context = require_count(config, {"max_source_positions", "max_position_embeddings"});
  }
  if (model.attention_layers.empty()) config.fail("the model has no attention layer");
  return model;
}

}  // namespace headroom
