#include "bench/cases/config/layer_calls.hpp"

#include <cmath>

#include <fmt/core.h>

namespace headroom {
namespace {

bool has_window(LayerRole role) { return role == LayerRole::window || role == LayerRole::compressed; }

bool is_multi_query(const ConfigKeys& layer) {
  const auto type = layer.find({"attn_type"});  // MPT's.
  const std::string name = type ? type->spelling() : "multihead_attention";
  if (name != "multihead_attention" && name != "grouped_query_attention" && name != "multiquery_attention")
    type->fail("attention of this type cannot be modelled");
  return layer.is_on("multi_query") || name == "multiquery_attention";
}

int64_t read_kv_heads(const ConfigKeys& layer, int64_t q_heads) {
  const ConfigKeys::Spellings kv_heads{"num_key_value_heads", "num_kv_heads", "kv_n_heads",
                                       "n_kv_heads",          "n_head_kv",    "num_query_groups"};
  // Falcon's two names differ when it has one KV head.
  const auto stated = is_multi_query(layer) ? layer.count(kv_heads) : layer.agreed_count(kv_heads);
  const auto groups = layer.count({"multi_query_group_num"});
  const bool ignores_multi_query = layer.is_on("new_decoder_architecture");
  if (is_multi_query(layer) && !ignores_multi_query) return 1;
  if (layer.is_on("multi_query_attention")) return groups.value_or(1);
  const auto group_size = layer.count({"n_heads_in_group"}, 1, q_heads);
  if (group_size && q_heads % *group_size != 0)
    layer.find({"n_heads_in_group"})->fail(fmt::format("it must divide the {} query heads", q_heads));
  return group_size ? q_heads / *group_size : stated.value_or(q_heads);
}

int64_t read_head_size(const ConfigKeys& layer, int64_t q_heads) {
  if (const auto size = layer.count({"attention_head_dim", "head_dim", "kv_channels"})) return *size;
  const auto hidden = read_hidden_size(layer);
  if (!hidden) return layer.require_count({"hidden_size"});
  if (*hidden % q_heads != 0)
    layer.fail(
        fmt::format("a hidden size of {} does not divide among {} heads; add head_dim", *hidden, q_heads));
  return *hidden / q_heads;
}

/// MiMo gives its windowed layers sizes of their own, and Gemma 4 its full ones.
void read_sizes_of_role(const ConfigKeys& layer, LayerRole role, Problem& call) {
  const auto replace = [&](int64_t& size, std::string_view key, bool applies) {
    if (const auto own = layer.count({key}); own && applies) size = *own;
  };
  const bool windowed = has_window(role);
  replace(call.heads.q, "swa_num_attention_heads", windowed);
  if (windowed) call.heads.kv *= layer.count({"swa_kv_heads_factor"}).value_or(1);
  replace(call.heads.kv, "swa_num_key_value_heads", windowed);
  replace(call.heads.size, "swa_head_dim", windowed);
  replace(call.value_channels, "swa_v_head_dim", windowed);

  const bool global = !layer.find({"per_layer_config"}) && !windowed;
  replace(call.heads.size, "global_head_dim", global);
  replace(call.heads.kv, "num_global_key_value_heads", layer.is_on("attention_k_eq_v", true) && global);
}

/// Under YaRN, latent models sharpen their scores.
double yarn_factor(const ConfigKeys& layer) {
  const auto rope = layer.find({"rope_parameters", "rope_scaling"});
  if (!rope) return 1;
  const double factor = rope->get("factor", 1.0);
  const double magnitude = factor > 1 ? 0.1 * rope->get("mscale_all_dim", 0.0) * std::log(factor) + 1 : 1;
  return magnitude * magnitude;
}

double read_scale(const ConfigKeys& layer, int64_t key_size) {
  const auto size = static_cast<double>(key_size);
  const auto stated = layer.positive_number({"attention_multiplier", "softmax_scale"});
  const double divisor = layer.positive_number({"query_pre_attn_scalar"}).value_or(size);
  const double factor = layer.positive_number({"attention_scale_factor"}).value_or(1);
  const auto mup = layer.positive_number({"mup_attn_multiplier"});
  if (!layer.is_on("scale_attn_weights", true)) return 1;
  return layer.is_on("mup_use_scaling") && mup ? *mup / size : stated.value_or(factor / std::sqrt(divisor));
}

/// The usual scale is left unsaid, so that a backend without the feature is still offered the call.
void set_scale(double scale, Problem& call) {
  constexpr double kRounding = 1e-6;
  call.scores.scale = 0;
  if (std::abs(scale / call.scale() - 1) > kRounding) call.scores.scale = static_cast<float>(scale);
}

struct KeyLists {
  int64_t entries;
  int64_t entry_tokens;
};

std::optional<KeyLists> read_key_lists(const ConfigKeys& layer) {
  std::optional<KeyLists> lists;
  if (const auto tokens = layer.count({"index_topk"})) lists = {*tokens, 1};
  if (const auto blocks = layer.count({"sparse_topk_blocks", "index_topk_blocks"}))
    lists = {*blocks, layer.require_count({"sparse_block_size", "index_block_size"})};
  if (const auto tokens = layer.count({"indexer_budget"})) {
    const int64_t block = layer.require_count({"indexer_compress_ratio"}, *tokens);
    lists = {*tokens / block, block};
  }
  // Phi-3-small sees its latest blocks, and one in every few of the others.
  if (const auto block = layer.count({"blocksparse_block_size"})) {
    const int64_t blocks = ceil_div(layer.require_count({"max_position_embeddings"}), *block);
    const int64_t latest = std::min(blocks, layer.require_count({"blocksparse_num_local_blocks"}));
    lists = {latest + (blocks - latest) / layer.require_count({"blocksparse_vert_stride"}), *block};
  }
  return lists;
}

void read_visibility(const ConfigKeys& layer, LayerRole role, Problem& call) {
  const std::optional<KeyLists> lists = read_key_lists(layer);
  if (has_window(role)) call.window = read_window(layer);
  if (role == LayerRole::chunked) call.chunked = layer.require_count({"attention_chunk_size"});
  if (role != LayerRole::sparse) return;
  call.top_k = lists ? lists->entries : layer.require_count({"index_topk"});
  call.top_block = lists ? lists->entry_tokens : 1;
}

Indexer read_indexer(const ConfigKeys& layer, const Problem& call) {
  const int64_t heads = layer.count({"index_n_heads", "sparse_num_index_heads"}).value_or(0);
  const bool is_modelled = call.top_k > 0 &&
                           layer.count({"index_head_dim", "sparse_index_dim"}) == Indexer::kSize &&
                           heads % call.heads.kv == 0 && heads / call.heads.kv <= Indexer::kMostHeads;
  return {is_modelled ? heads / call.heads.kv : 0};
}

/// Prefill decompresses the cache into a head for each query head. Decode folds that into the query instead.
LayerCalls latent_calls(const ConfigKeys& layer, int64_t rank, Problem call) {
  const int64_t rotary = layer.require_count({"qk_rope_head_dim"});
  Problem prefill = call;
  prefill.heads = {call.heads.q, call.heads.q, layer.require_count({"qk_nope_head_dim"}) + rotary};
  prefill.value_channels = layer.require_count({"v_head_dim"});
  const double scale = read_scale(layer, prefill.key_size()) * yarn_factor(layer);
  set_scale(scale, prefill);

  call.heads = {call.heads.q, 1, rank + rotary};
  call.value_channels = rank;
  call.values = Values::latent;
  set_scale(scale, call);
  // Each query of a sparse layer has its own keys, so decompressing them would save nothing.
  return {call, call.top_k > 0 ? std::nullopt : std::optional(prefill),
          Compression{layer.count({"q_lora_rank"}, 0).value_or(0), prefill.key_size() - rotary,
                      prefill.value_size()},
          read_indexer(layer, call)};
}

}  // namespace

bool makes_own_lists(const ConfigKeys& config, int64_t number) {
  if (const auto types = config.find({"indexer_types", "index_topk_pattern"})) {
    const bool in_letters = types->is(JsonType::string);
    if (number >= (in_letters ? std::ssize(types->as<std::string>()) : std::ssize(types->items())))
      types->fail("it must list every layer");
    const std::string type =
        in_letters ? types->as<std::string>().substr(number, 1) : types->items()[number].as<std::string>();
    if (type == "full" || type == "F") return true;
    if (type == "shared" || type == "S") return false;
    types->fail(fmt::format("layer {} is '{}', which is neither full (F) nor shared (S)", number, type));
  }
  const int64_t skipped = config.count({"index_skip_topk_offset"}, 0).value_or(2);
  return std::max<int64_t>(number + 1 - skipped, 0) % config.count({"index_topk_freq"}).value_or(1) == 0;
}

std::optional<int64_t> read_hidden_size(const ConfigKeys& config) {
  return config.count({"hidden_size", "d_model", "n_embd", "n_embed"});
}

LayerCalls read_layer_calls(const ConfigKeys& layer, LayerRole role) {
  const auto rank = layer.count({"kv_lora_rank"});
  Problem call;
  call.heads.q = layer.require_count({"num_attention_heads", "decoder_attention_heads", "n_head", "n_heads",
                                      "num_heads", "attention_heads"});
  call.heads.kv = read_kv_heads(layer, call.heads.q);
  call.heads.size = rank ? layer.count({"head_dim"}, 0).value_or(0) : read_head_size(layer, call.heads.q);
  call.value_channels = layer.count({"v_head_dim"}).value_or(0);
  call.values = layer.is_on("values_are_keys") ? Values::latent : Values::own;
  read_sizes_of_role(layer, role, call);
  read_visibility(layer, role, call);

  call.scores.softcap = static_cast<float>(layer.positive_number({"attn_logit_softcapping"}).value_or(0));
  const bool window_sinks = layer.is_on("add_swa_attention_sink_bias");
  const bool full_sinks = layer.is_on("add_full_attention_sink_bias");
  call.scores.sinks = layer.is_on("attention_sinks") || (has_window(role) ? window_sinks : full_sinks);

  if (rank) return latent_calls(layer, *rank, call);
  if (call.value_channels == call.key_size()) call.value_channels = 0;
  set_scale(read_scale(layer, call.key_size()), call);
  return {.decode = call, .indexer = read_indexer(layer, call)};
}

}  // namespace headroom
