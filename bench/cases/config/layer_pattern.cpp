#include "bench/cases/config/layer_pattern.hpp"

#include <algorithm>
#include <array>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/quantity.hpp"

namespace headroom {
namespace {

using Roles = std::vector<LayerRole>;

constexpr int64_t kMaxLayers = 4096;

struct RoleName {
  std::string_view name;
  LayerRole role;
};

constexpr auto kLayerTypes = std::to_array<RoleName>({
    {"full_attention", LayerRole::full},
    {"attention", LayerRole::full},
    {"global", LayerRole::full},
    {"hybrid", LayerRole::full},
    {"sliding_attention", LayerRole::window},
    {"local", LayerRole::window},
    {"hybrid_sliding", LayerRole::window},
    {"chunked_attention", LayerRole::chunked},
    {"indexed_attention", LayerRole::sparse},
    {"deepseek_sparse_attention", LayerRole::sparse},
    {"compressed_sparse_attention", LayerRole::compressed},
    {"heavily_compressed_attention", LayerRole::compressed},
    {"linear_attention", LayerRole::none},
    {"mamba", LayerRole::none},
    {"conv", LayerRole::none},
    {"moe", LayerRole::none},
    {"mlp", LayerRole::none},
});
constexpr auto kBlockTypes =
    std::to_array<RoleName>({{"attention", LayerRole::window}, {"recurrent", LayerRole::none}});
constexpr auto kHybridLetters = std::to_array<RoleName>(
    {{"*", LayerRole::full}, {"M", LayerRole::none}, {"E", LayerRole::none}, {"-", LayerRole::none}});
constexpr auto kWindowLetters = std::to_array<RoleName>({{"L", LayerRole::window}, {"G", LayerRole::full}});

LayerRole role_named(std::string_view name, std::span<const RoleName> names, const JsonValue& place) {
  const auto entry = std::ranges::find(names, name, &RoleName::name);
  if (entry == names.end()) place.fail(fmt::format("a layer of type {} cannot be modelled", in_quotes(name)));
  return entry->role;
}

Roles from_names(const JsonValue& list, std::span<const RoleName> names) {
  return collect(list.items(),
                 [&](const JsonValue& item) { return role_named(item.as<std::string>(), names, item); });
}

Roles from_letters(const JsonValue& text, std::span<const RoleName> letters) {
  return collect(text.as<std::string>(), [&](char letter) {
    return role_named({&letter, 1}, letters, text);
  });
}

Roles from_flags(const JsonValue& list, LayerRole zero, LayerRole otherwise) {
  return collect(list.items(),
                 [&](const JsonValue& item) { return item.as<int64_t>() == 0 ? zero : otherwise; });
}

/// A list of the layers that have `role`, which counts them from `first`.
void mark_listed(const JsonValue& list, int64_t first, LayerRole role, Roles& roles) {
  for (const JsonValue& item : list.items()) {
    const auto number = item.as<int64_t>();
    roles.at(item.blaming([&] { return require_within(number, first, first + std::ssize(roles) - 1); }) -
             first) = role;
  }
}

/// Reads the notations. Each is asked for even when another has answered, since a config often says one thing
/// in several of them.
class PatternReader {
 public:
  explicit PatternReader(const ConfigKeys& config)
      : config_(config),
        layers_(config.count({"decoder_layers", "num_hidden_layers", "n_layer", "n_layers", "num_layers"}, 1,
                             kMaxLayers)) {
    if (const auto blocks = config.count({"attentions_per_layer"}, 1, kMaxLayers))
      layers_ = *blocks * config.require_count({"num_layers"}, kMaxLayers / *blocks);
  }

  Roles read() {
    read_lists();
    read_numbered_layers();
    refuse_unknown_order();
    read_periods();
    read_defaults();
    if (const auto list = config_.find({"cross_attention_layers"}))
      mark_listed(*list, 0, LayerRole::none, *roles_);
    if (config_.is_on("last_layer_is_full")) roles_->back() = LayerRole::full;
    return std::move(*roles_);
  }

 private:
  [[nodiscard]] int64_t layers() const {
    return layers_ ? *layers_ : config_.require_count({"num_hidden_layers"});
  }

  [[nodiscard]] bool has_chunks() const { return config_.count({"attention_chunk_size"}, 0).value_or(0) > 0; }

  /// The first notation to answer counts, but two lists in the config must agree.
  void take_list(const JsonValue& place, Roles roles) {
    if (roles_) {
      if (list_ && roles != *roles_ && !config_.is_default(place)) refuse_contradiction(place, *list_);
      return;
    }
    if (roles.empty() || std::ssize(roles) > kMaxLayers)
      place.fail(fmt::format("it must list from 1 to {} layers", kMaxLayers));
    if (layers_ && *layers_ != std::ssize(roles))
      place.fail(fmt::format("it must list all {} layers", *layers_));
    roles_ = std::move(roles);
    if (!config_.is_default(place)) list_ = place;
  }

  void take_each(auto role_of_layer) {
    if (roles_) return;
    roles_.emplace();
    for (int64_t layer = 0; layer < layers(); ++layer) roles_->push_back(role_of_layer(layer));
  }

  void take_cycle(const JsonValue& place, const Roles& cycle) {
    if (cycle.empty()) place.fail("it must list at least one layer");
    take_each([&](int64_t layer) { return cycle[layer % cycle.size()]; });
  }

  /// The last layer of each period is full.
  void take_period(int64_t period, LayerRole others) {
    take_each([&](int64_t layer) { return (layer + 1) % period == 0 ? LayerRole::full : others; });
  }

  void take_numbered(const JsonValue& list, int64_t first) {
    if (roles_ && config_.is_default(list)) return;
    Roles roles(roles_ ? std::ssize(*roles_) : layers(), LayerRole::none);
    mark_listed(list, first, LayerRole::full, roles);
    take_list(list, std::move(roles));
  }

  void read_lists() {
    if (const auto list = config_.find({"layer_types", "layers_block_type", "attention_layers"}))
      take_list(*list, from_names(*list, kLayerTypes));
    if (roles_ && std::ranges::count(*roles_, LayerRole::window) > 0 && read_window(config_) == 0 &&
        config_.is_on("use_sliding_window", true))
      config_.fail("\"sliding_window\" is missing, and some layers are listed as having a window; add it");
    if (const auto text = config_.find({"hybrid_override_pattern"}))
      take_list(*text, from_letters(*text, kHybridLetters));
    if (const auto list = config_.find({"hybrid_layer_pattern"}))
      take_list(*list, from_flags(*list, LayerRole::full, LayerRole::window));
    if (const auto list = config_.find({"attn_type_list"}))
      take_list(*list, from_flags(*list, LayerRole::none, LayerRole::full));
    if (const auto list = config_.find({"sparse_attention_freq"});
        config_.is_on("use_sparse_attention", true) && list)
      take_list(*list, from_flags(*list, LayerRole::full, LayerRole::sparse));
    if (const auto list = config_.find({"compress_ratios"})) {
      Roles roles = from_flags(*list, LayerRole::window, LayerRole::compressed);
      if (std::ssize(roles) > layers()) roles.resize(layers());  // The rest are for multi-token prediction.
      take_list(*list, std::move(roles));
    }
    if (const auto list = config_.find({"block_configs"})) {
      take_list(*list, collect(list->items(), [](const JsonValue& block) {
        const JsonValue attention = block.at("attention");
        if (attention.get("no_op", false) || attention.get("replace_with_linear", false))
          return LayerRole::none;
        return attention.find("window_length") ? LayerRole::window : LayerRole::full;
      }));
    }
    if (const auto list = config_.find({"block_types"})) take_cycle(*list, from_names(*list, kBlockTypes));
  }

  void read_numbered_layers() {
    if (const auto list = config_.find({"full_attn_idxs", "attn_layer_indices"})) take_numbered(*list, 0);
    if (const auto linear = config_.find({"linear_attn_config"});
        linear && (!roles_ || linear->find("full_attn_layers")))
      take_numbered(linear->at("full_attn_layers"), 1);
  }

  void read_periods() {
    const int64_t offset = config_.count({"attn_layer_offset"}, 0).value_or(0);
    if (const auto period = config_.count({"attn_layer_period"}))
      take_each([&](int64_t layer) { return layer % *period == offset ? LayerRole::full : LayerRole::none; });
    if (const auto period = config_.count({"full_attention_interval"})) take_period(*period, LayerRole::none);
    if (const auto period = config_.count({"dense_attention_every_n_layers"}))
      take_period(*period, LayerRole::sparse);

    // Llama 4's layers with rotary positions are its chunked ones.
    const auto rotary = config_.find({"no_rope_layers"});
    const auto period = config_.count({"no_rope_layer_interval"});
    if (has_chunks() && rotary && !rotary->items().empty())
      take_list(*rotary, from_flags(*rotary, LayerRole::full, LayerRole::chunked));
    if (has_chunks() && period) take_period(*period, LayerRole::chunked);

    const ConfigKeys::Spellings window_period{"sliding_window_pattern", "_sliding_window_pattern",
                                              "global_attn_every_n_layers",
                                              "global_attention_every_n_layers"};
    const auto pattern = config_.find(window_period);
    if (!pattern || roles_) return;
    if (pattern->is(JsonType::string)) return take_cycle(*pattern, from_letters(*pattern, kWindowLetters));
    take_period(*config_.count(window_period), LayerRole::window);
  }

  void read_defaults() {
    const int64_t full_layers = config_.count({"max_window_layers"}, 0).value_or(0);
    const bool is_sparse = config_.find({"index_topk"}).has_value();
    const bool has_window = read_window(config_) > 0;
    take_each([&](int64_t layer) {
      if (is_sparse) return LayerRole::sparse;
      if (has_window) return layer < full_layers ? LayerRole::full : LayerRole::window;
      return has_chunks() ? LayerRole::chunked : LayerRole::full;
    });
  }

  /// Some model types lay out their layers by a rule in their code, unless the config lists them.
  void refuse_unknown_order() const {
    if (!roles_ && config_.is_on("needs_layer_types") && config_.is_on("use_sliding_window", true))
      config_.fail(
          "\"layer_types\" is missing, and this model type's own order of layers is not known; add it");
  }

  ConfigKeys config_;
  std::optional<int64_t> layers_;
  std::optional<Roles> roles_;
  std::optional<JsonValue> list_;  ///< The config's own list that gave them, if one did.
};

}  // namespace

std::vector<LayerRole> read_layer_pattern(const ConfigKeys& config) { return PatternReader(config).read(); }

int64_t read_window(const ConfigKeys& config) {
  // Some configs write -1 for none.
  const auto window = config.agreed_count(
      {"window_length", "sliding_window", "sliding_window_size", "attention_window_size", "window_size"}, -1);
  return config.is_on("use_sliding_window", true) ? std::max<int64_t>(window.value_or(0), 0) : 0;
}

}  // namespace headroom
