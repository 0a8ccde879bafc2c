#include "bench/cases/config/model_config.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

/// Six layers of 8/8/64, unless `keys` say otherwise.
Model model_with(const std::string& keys) {
  auto config =
      nlohmann::json::parse(R"({"num_attention_heads": 8, "hidden_size": 512, "num_hidden_layers": 6})");
  config.update(nlohmann::json::parse("{" + keys + "}"));
  return read_model_config(JsonDocument(config.dump(), "config.json").root());
}

/// "2 full 8/8/64, 4 window 8/8/64 window=16".
std::string reading_of(const Model& model) {
  return joined(collect(model.attention_layers, [](const LayerGroup& group) {
    const Problem& call = group.call;
    std::string text =
        fmt::format("{} {} {}", group.count, to_string(group.kind()), geometry_text(call, '/'));
    const auto add = [&](const char* name, double value) {
      if (value != 0) text += fmt::format(" {}={:.4g}", name, value);
    };
    add("latent", call.values == Values::latent ? 1 : 0);
    add("window", static_cast<double>(call.window));
    add("chunked", static_cast<double>(call.chunked));
    add("top_k", static_cast<double>(call.top_k));
    add("top_block", call.top_block > 1 ? static_cast<double>(call.top_block) : 0);
    add("scale", call.scores.scale);
    add("softcap", call.scores.softcap);
    add("sinks", call.scores.sinks ? 1 : 0);
    add("borrowers", static_cast<double>(group.borrowers));
    return text;
  }));
}

using Examples = std::vector<std::pair<std::string, std::string>>;

void expect_readings(const Examples& examples) {
  for (const auto& [keys, reading] : examples) EXPECT_EQ(reading_of(model_with(keys)), reading) << keys;
}

TEST(ModelConfig, EveryNotationForWhichLayersHaveAttention) {
  expect_readings({
      {R"("head_dim": null, "sliding_window": null)", "6 full 8/8/64"},
      {R"("hybrid_override_pattern": "M*E-*M")", "2 full 8/8/64"},
      {R"("num_hidden_layers": null, "layers_block_type": ["mamba", "attention", "moe"])", "1 full 8/8/64"},
      {R"("num_hidden_layers": null, "num_layers": 40)", "40 full 8/8/64"},
      {R"("full_attn_idxs": [0, 5])", "2 full 8/8/64"},
      {R"("full_attn_idxs": [1, 4], "hybrid_override_pattern": "M*E-*M")", "2 full 8/8/64"},
      {R"("model_type": "bamba", "hybrid_override_pattern": "M*E-*M")", "2 full 8/8/64"},
      {R"("attn_type_list": [0, 0, 1, 0, 0, 1], "n_kv_heads": 2)", "2 full 8/2/64"},
      {R"("attn_layer_indices": [3])", "1 full 8/8/64"},
      {R"("linear_attn_config": {"full_attn_layers": [3, 6], "head_dim": 1})", "2 full 8/8/64"},
      {R"("attn_layer_period": 4, "attn_layer_offset": 1)", "2 full 8/8/64"},
      {R"("full_attention_interval": 4)", "1 full 8/8/64"},
      {R"("cross_attention_layers": [1, 4])", "4 full 8/8/64"},
      {R"("block_types": ["recurrent", "recurrent", "attention"], "attention_window_size": 16)",
       "2 window 8/8/64 window=16"},
      {R"("num_hidden_layers": 4, "block_configs": [{"attention": {"n_heads_in_group": 4}}, {"attention": {"no_op": true}},
          {"attention": {"replace_with_linear": true}}, {"attention": {"n_heads_in_group": 8}}])",
       "1 full 8/2/64, 1 full 8/1/64"},
  });
}

TEST(ModelConfig, WindowsChunksAndLists) {
  expect_readings({
      {R"("sliding_window": 16)", "6 window 8/8/64 window=16"},
      {R"("sliding_window": 16, "use_sliding_window": false)", "6 full 8/8/64"},
      {R"("sliding_window": 16, "max_window_layers": 4)", "4 full 8/8/64, 2 window 8/8/64 window=16"},
      {R"("sliding_window": 16, "sliding_window_pattern": "LLG")",
       "2 full 8/8/64, 4 window 8/8/64 window=16"},
      {R"("sliding_window": 16, "sliding_window_pattern": 2, "num_kv_shared_layers": 3)",
       "3 full 8/8/64 borrowers=2, 3 window 8/8/64 window=16 borrowers=1"},
      {R"("hybrid_layer_pattern": [0, 1, 1, 1, 1, 0], "sliding_window": 16, "attention_chunk_size": 16, "head_dim": 192,
          "v_head_dim": 128, "num_key_value_heads": 2, "swa_num_key_value_heads": 4, "add_swa_attention_sink_bias": true)",
       "2 full 8/2/192/128, 4 window 8/4/192/128 window=16 sinks=1"},
      {R"("attention_chunk_size": 32, "no_rope_layers": [1, 1, 0, 1, 1, 1])",
       "1 full 8/8/64, 5 chunked 8/8/64 chunked=32"},
      {R"("sparse_attention_config": {"sparse_attention_freq": [0, 1, 1, 1, 1, 1], "sparse_topk_blocks": 4, "sparse_block_size": 32})",
       "1 full 8/8/64, 5 sparse 8/8/64 top_k=4 top_block=32"},
      {R"("dense_attention_every_n_layers": 2, "blocksparse_block_size": 64, "blocksparse_num_local_blocks": 16,
          "blocksparse_vert_stride": 8, "max_position_embeddings": 8192)",
       "3 full 8/8/64, 3 sparse 8/8/64 top_k=30 top_block=64"},
      {R"("per_layer_config": {"05": {"head_dim": 128}})", "5 full 8/8/64, 1 full 8/8/128"},
  });
}

TEST(ModelConfig, HeadsAndScores) {
  expect_readings({
      {R"("kv_channels": 128, "multi_query_attention": true, "multi_query_group_num": 2)", "6 full 8/2/128"},
      {R"("multi_query": true)", "6 full 8/1/64"},
      {R"("multi_query": true, "num_kv_heads": 8, "num_key_value_heads": 1)", "6 full 8/1/64"},
      {R"("attn_config": {"attn_type": "multiquery_attention"})", "6 full 8/1/64"},
      {R"("num_key_value_heads": 2, "num_kv_heads": 2)", "6 full 8/2/64"},
      {R"("model_type": "mistral", "num_kv_heads": 2, "sliding_window": null)", "6 full 8/2/64"},
      {R"("query_pre_attn_scalar": 256, "attn_logit_softcapping": 50, "final_logit_softcapping": 30)",
       "6 full 8/8/64 scale=0.0625 softcap=50"},
      {R"("attention_multiplier": 0.125)", "6 full 8/8/64"},
      {R"("kv_lora_rank": 512, "qk_nope_head_dim": 128, "qk_rope_head_dim": 64, "v_head_dim": 128,
          "rope_scaling": {"type": "yarn", "factor": 40, "mscale_all_dim": 1})",
       "6 full 8/1/576/512 latent=1 scale=0.1352, 6 full 8/8/192/128 scale=0.1352"},
  });
}

TEST(ModelConfig, AModelTypeSuppliesWhatIsLeftOutButNotWhatIsNull) {
  expect_readings({
      {R"("model_type": "gemma3_text", "sliding_window": 16)", "1 full 8/4/256, 5 window 8/4/256 window=16"},
      {R"("model_type": "gemma4_text", "attention_k_eq_v": true, "num_global_key_value_heads": 2)",
       "1 full 8/2/512 scale=1, 5 window 8/4/256 window=512 scale=1"},
      {R"("model_type": "gpt_oss")", "3 full 8/8/64 sinks=1, 3 window 8/8/64 window=128 sinks=1"},
      {R"("model_type": "mistral")", "6 window 8/8/64 window=4096"},
      {R"("model_type": "mistral", "sliding_window": null)", "6 full 8/8/64"},
      {R"("head_dim": 1, "text_config": {"n_head": 2, "n_embd": 64, "n_layer": 1})", "1 full 2/2/32"},
  });
}

TEST(ModelConfig, WhatIsNotUnderstoodIsRefusedByName) {
  const Examples refusals{
      {R"("strided_attention_every": 3)",
       "config.json: strided_attention_every: this key may change attention"},
      {R"("use_cla": true)", "use_cla: this key"},
      {R"("linear_attention_layers": [1])", "linear_attention_layers: this key"},
      {R"("mamba_layers": [1])", "mamba_layers: this key"},
      {R"("kv_drop_ratio": 0.5)", "kv_drop_ratio: this key"},
      {R"("normalized_attention_window": 4)", "normalized_attention_window: this key"},
      {R"("local_attention": true)", "local_attention: this key"},
      {R"("attn_type": "linear")", "attn_type: attention of this type cannot"},
      {R"("num_key_value_heads": 4, "num_kv_heads": 2)", "num_kv_heads: it contradicts num_key_value_heads"},
      {R"("sliding_window": 4, "sliding_window_size": 8)",
       "sliding_window_size: it contradicts sliding_window"},
      {R"("attn_type_list": [0, 0, 1, 0, 0, 1], "hybrid_override_pattern": "M*E-*M")",
       "attn_type_list: it contradicts hybrid_override_pattern"},
      {R"("attn_type_list": [0, 0, 1, 0, 0, 1], "full_attn_idxs": [2])", "full_attn_idxs: it contradicts"},
      {R"("n_heads_in_group": 3)", "n_heads_in_group: it must divide the 8 query heads"},
      {R"("model_type": "nemotron-nas")", "\"block_configs\" is missing"},
      {R"("sparse_attention_config": {"stride": 4})", "sparse_attention_config.stride: this key"},
      {R"("num_hidden_layers": 1, "block_configs": [{"attention": {"num_sink_tokens": 4}}])",
       "block_configs[0].attention.num_sink_tokens: this key"},
      {R"("hybrid_override_pattern": "M*E-*X")", "hybrid_override_pattern: a layer of type 'X'"},
      {R"("layer_types": ["full_attention"])", "layer_types: it must list all 6 layers"},
      {R"("num_hidden_layers": 1, "layer_types": ["sliding_attention"])", "\"sliding_window\" is missing"},
      {R"("full_attn_idxs": [6])", "full_attn_idxs[0]: it must be from 0 to 5"},
      {R"("full_attn_idxs": [])", "the model has no attention layer"},
      {R"("num_key_value_heads": 3)", "config.json: 8 query heads do not divide among 3 KV heads"},
      {R"("num_kv_shared_layers": 6)", "num_kv_shared_layers: layer 0 has no earlier layer"},
      {R"("kv_lora_rank": 512)", "\"qk_rope_head_dim\" is missing"},
      {R"("use_bidirectional_attention": true)", "not a causal decoder"},
      {R"("model_type": "diffllama")", "the model type 'diffllama' cannot be modelled"},
      {R"("model_type": "zamba", "attention_head_dim": 64)", "\"layer_types\" is missing"},
  };
  for (const auto& refusal : refusals)
    EXPECT_TRUE(holds(refusal_of([&] { model_with(refusal.first); }), refusal.second));
}

TEST(ModelConfig, WhatIsLeftOutIsNoted) {
  EXPECT_TRUE(
      model_with(R"("model_type": "llama", "new_attention": false, "attention_dropout": 0.1)").notes.empty());
  const Examples notes{
      {R"("alibi": true)", "ALiBi"},
      {R"("model_type": "brand_new")", "'brand_new' is not known"},
      {R"("architectures": ["GptOssForCausalLM"])", "no model_type"},
      {R"("position_embedding_type": "alibi")", "ALiBi"},
      {R"("index_topk": 64)", "the indexer"},
      {R"("sliding_window": 16, "compress_ratios": [0, 0, 4, 128, 4, 128, 0])",
       "4 layers also attend to a compressed"},
      {R"("quantization_config": {"kv_cache_quant_algo": "FP8"})", "--kv chooses"},
  };
  for (const auto& [keys, note] : notes) EXPECT_TRUE(holds(joined(model_with(keys).notes), note));
}

TEST(ModelConfig, EachWayToSayWhichLayersHaveAnIndexerIsRead) {
  const auto indexers = [](const std::string& keys) {
    return model_with(R"("index_topk": 64, "index_n_heads": 8, "index_head_dim": 128, )" + keys)
        .attention_layers.front()
        .indexers;
  };
  EXPECT_EQ(indexers(R"("index_topk_freq": 4)"), 3);
  EXPECT_EQ(indexers(R"("index_topk_freq": 4, "indexer_types": null, "index_topk_pattern": "FFFSFF")"), 5);
  EXPECT_EQ(indexers(R"("indexer_types": ["full", "shared", "shared", "full", "shared", "shared"])"), 2);
  EXPECT_THROW(indexers(R"("index_topk_pattern": "FFF")"), InputError);
  EXPECT_THROW(indexers(R"("index_topk_pattern": "FFXFFF")"), InputError);
}

class Describe : public Command {};

TEST_F(Describe, GivesOneRanksLayersAsJson) {
  ASSERT_EQ(shell("headroom describe deepseek-r1 --tp 8 --format json"), 0) << err;
  const auto model = nlohmann::json::parse(out);
  ASSERT_EQ(model["layers"].size(), 1U);
  const auto& layers = model["layers"][0];
  EXPECT_EQ(layers["count"], 61);
  EXPECT_EQ(layers["q_heads"], 16);
  EXPECT_EQ(layers["key_size"], 576);
  EXPECT_EQ(layers["prefill"]["kv_heads"], 16);
  EXPECT_EQ(model["cache_bytes_per_token"], 61 * 1152);
  EXPECT_EQ(shell("headroom describe deepseek-r1 --tp 7"), 2);
  EXPECT_EQ(shell("headroom describe"), 2);
}

TEST_F(Describe, GivesASparseLatentModelsIndexerAndHeads) {
  ASSERT_EQ(shell("headroom describe deepseek-v3.2"), 0) << err;
  EXPECT_TRUE(holds(out, "grows by 70,272 B per token, and the indexer's by another 8,052 B")) << out;
  ASSERT_EQ(shell("headroom describe deepseek-v3.2 --format json"), 0) << err;
  const auto model = nlohmann::json::parse(out);
  EXPECT_EQ(model["indexer_bytes_per_token"], 61 * 132);
  EXPECT_EQ(model["layers"][0]["decompressed"],
            (nlohmann::json{{"kv_heads", 128}, {"key_size", 192}, {"value_size", 128}}));
}

TEST_F(Describe, AWindowedLayerFitsAtAnyContextAndRanksAreNotSearched) {
  EXPECT_EQ(shell("headroom plan --gpu h100 --op decode,tpot --model phi-3-mini --context 128K --batch 64"),
            0);
  EXPECT_TRUE(holds(out, "2 cases: 2 ok")) << out;
  expect_refused("headroom find --gpu h100 --op tpot --axis tp=1..8");
}

TEST_F(Describe, CompareSaysThatAConfigChanged) {
  for (const int layers : {3, 6}) {
    scratch.write("my/config.json", fmt::format(R"({{"n_head": 2, "n_embd": 128, "n_layer": {}}})", layers));
    ASSERT_EQ(shell(fmt::format("headroom plan --gpu h100 --model my/ -o {}.json", layers)), 0) << err;
  }
  shell("headroom compare 3.json 6.json");
  EXPECT_TRUE(holds(out, "The config of 'my' differs")) << out;
}

TEST_F(Describe, TakesInfinityAndAHugeQuantisationTable) {
  std::string table;
  for (int matrix = 0; matrix < 50'000; ++matrix)
    table += fmt::format(R"("experts.{}": {{"bits": 4}},)", matrix);
  scratch.write(
      "m/config.json",
      R"({"n_head": 2, "n_embd": 64, "n_layer": 3, "time_step_limit": [0, Infinity], "quantization_config": {)" +
          table + "}}");
  ASSERT_EQ(shell("headroom describe m"), 0) << err;
  EXPECT_TRUE(holds(out, "grows by 768 B per token"));
}

TEST_F(Describe, FindsARepositoryInTheLocalCache) {
  const std::string repository = "hf/hub/models--acme--Tiny-1B/";
  scratch.write(repository + "snapshots/aa/config.json", R"({"n_head": 2, "n_embd": 64, "n_layer": 3})");
  scratch.write(repository + "snapshots/bb/config.json", R"({"n_head": 2, "n_embd": 64, "n_layer": 5})");
  const std::string describe =
      "env -u HF_HUB_CACHE -u HUGGINGFACE_HUB_CACHE HF_HOME=hf " HEADROOM_PROGRAM " describe ";
  EXPECT_EQ(shell(describe + "acme/Tiny-1B"), 2);
  EXPECT_TRUE(holds(err, "holds 2 revisions, and none is main"));
  scratch.write(repository + "refs/main", "bb\n");
  ASSERT_EQ(shell(describe + "acme/Tiny-1B"), 0) << err;
  EXPECT_TRUE(holds(out, "tiny-1b has 5 layers"));
  std::filesystem::remove_all(scratch / (repository + "snapshots/bb"));
  EXPECT_EQ(shell(describe + "acme/Tiny-1B"), 2) << "an older revision was read";
  EXPECT_EQ(shell(describe + "acme/Other"), 2);
  EXPECT_TRUE(holds(err, "hf download acme/Other config.json"));
}

}  // namespace
}  // namespace headroom
