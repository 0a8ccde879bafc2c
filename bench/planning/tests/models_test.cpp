#include <set>

#include <gtest/gtest.h>

#include "analysis/tests/fixtures.hpp"
#include "bench/cases/suite.hpp"
#include "bench/planning/planned_row.hpp"
#include "bench/planning/prefill.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

Case step_of(std::string_view model, int64_t tp = 1) {
  return {.op = Op::tpot, .model = load_model(model), .problem = {.context = 32 * kKiB}, .tp = tp};
}

Row h100_row(const Case& c) { return planned_row(c, load_gpu("h100"), {}); }

TEST(ModelPlans, CachesAreAsLargeAsAServersAre) {
  struct Expected {
    std::string_view model;
    int64_t bytes;
    int64_t ring_bytes_per_token;  ///< Of the windowed and chunked layers, which may keep two more pages.
  };
  for (const auto& [model, bytes, ring_bytes_per_token] : {Expected{"nemotron-super-49b", 6'576'668'672, 0},
                                                           {"nemotron-3-super-120b", 268'435'456, 0},
                                                           {"gpt-oss-20b", 808'452'096, 24'576},
                                                           {"mimo-v2-flash", 780'533'760, 199'680},
                                                           {"gemma-4-26b-a4b", 880'803'840, 204'800},
                                                           {"llama-4-scout", 2'818'572'288, 147'456},
                                                           {"deepseek-r1", 2'302'672'896, 0},
                                                           {"kimi-k3", 905'969'664, 0}}) {
    const int64_t planned = h100_row(step_of(model)).other_memory_bytes.at("kv_cache");
    EXPECT_GE(planned, bytes) << model;
    EXPECT_LE(planned, bytes + ring_bytes_per_token * 2 * 64) << model;
  }
}

TEST(ModelPlans, ARingHoldsTheWindowTheReplayedStepsAndOnePass) {
  Case c = step_of("gemma-3-27b");
  EXPECT_EQ(workload_of(c).groups.at(0).problem.kept_tokens, 0);
  EXPECT_EQ(workload_of(c).groups.at(1).problem.kept_tokens, 1024 + 32);
  c.scope = Scope::block;
  c.chunk = 512;
  const Workload served = workload_of(c);
  EXPECT_EQ(served.groups.at(1).problem.kept_tokens, 1024 + 64 + 512);
  EXPECT_NO_THROW(validate(prefill_problem(served, served.groups.at(1))));
  c.backend = "cudnn";
  EXPECT_EQ(workload_of(c).groups.at(1).problem.kept_tokens, 0);
  EXPECT_TRUE(holds(joined(workload_of(c).notes), "keep the pages that they no longer see"));
}

TEST(ModelPlans, ARankHasItsShareOfTheCacheAndTheWeights) {
  const auto bytes = [](std::string_view model, int64_t tp, Scope scope, const char* what) {
    Case c = step_of(model, tp);
    c.scope = scope;
    return workload_of(c).tensor_bytes().at(what);
  };
  const auto share = [&](std::string_view model, int64_t tp, Scope scope, const char* what) {
    return static_cast<double>(bytes(model, tp, scope, what)) /
           static_cast<double>(bytes(model, 1, scope, what));
  };
  EXPECT_EQ(share("llama-3.1-70b", 4, Scope::kernels, "kv_cache"), 0.25);
  EXPECT_EQ(share("llama-3.1-70b", 16, Scope::kernels, "kv_cache"), 0.125);
  EXPECT_EQ(share("deepseek-r1", 8, Scope::kernels, "kv_cache"), 1);
  EXPECT_NEAR(share("llama-3.1-70b", 4, Scope::model, "weights"), 0.25, 1e-4);
  EXPECT_TRUE(
      holds(joined(h100_row(step_of("llama-3.1-70b", 4)).notes), "communication between them is not"));
}

TEST(ModelPlans, ProjectionsFollowEachGroupsOwnSizes) {
  Case c = step_of("mimo-v2-flash");
  c.scope = Scope::block;
  const auto layer = [](int64_t kv_heads) {
    return 4096 * (int64_t{64} * 192 + kv_heads * 320 + int64_t{64} * 128);
  };
  EXPECT_EQ(workload_of(c).tensor_bytes().at("weights"), 2 * (9 * layer(4) + 39 * layer(8)));
  c.model = load_model("deepseek-v4-flash");
  EXPECT_TRUE(holds(h100_row(c).message, "a latent cache without a kv_lora_rank; use scope kernels"));
}

int64_t region_bytes(const Row& row, std::string_view name) {
  const auto region = std::ranges::find(row.workspace, name, &RegionUse::name);
  return region != row.workspace.end() ? region->bytes : 0;
}

TEST(ModelPlans, ALatentLayerHasDeepSeeksWeightsAndEntries) {
  Case c = step_of("deepseek-r1");
  c.problem.kv = {KvFormat::Kind::fp8};
  EXPECT_EQ(workload_of(c).tensor_bytes().at("kv_cache"), int64_t{61} * 656 * 32'768);
  c.scope = Scope::block;
  constexpr int64_t kLayer = 7168 * (1536 + 576) + 1536 * 128 * 192 + 512 * 128 * 256 + 128 * 128 * 7168;
  EXPECT_EQ(workload_of(c).tensor_bytes().at("weights"), kLayer * 61 * 2);
}

TEST(ModelPlans, ACachedPrefixIsDecompressedInSlicesUnlessTheDefectIsOn) {
  Case c = step_of("deepseek-r1");
  c.scope = Scope::block;
  for (const int64_t context : {32 * kKiB, 256 * kKiB}) {
    c.problem.context = context;
    EXPECT_EQ(region_bytes(h100_row(c), "decompressed_k"), int64_t{8192} * 128 * 192 * 2);
    const Row unchunked = planned_row(c, load_gpu("h100"), {Defect::latent_prefix_unchunked});
    EXPECT_EQ(region_bytes(unchunked, "decompressed_k"), (context - 8192) * 128 * 192 * 2);
  }
}

TEST(ModelPlans, TheIndexerHasItsOwnCacheAndBoundedScores) {
  Case c = step_of("glm-5.2", 8);
  EXPECT_EQ(h100_row(c).other_memory_bytes.at("indexer_cache"), int64_t{21} * 132 * 32'768);
  c.scope = Scope::block;
  EXPECT_EQ(region_bytes(h100_row(c), "index_scores"), 256 * kMiB);
  EXPECT_EQ(region_bytes(planned_row(c, load_gpu("h100"), {Defect::indexer_unchunked}), "index_scores"),
            int64_t{8192} * 32'768 * 4);
}

TEST(ModelPlans, LatentAndSparseDecodeNeedNoMoreWorkspaceAtALongerContext) {
  for (const auto* gpu : {"h100", "rtx-5090"}) {
    for (const auto* model : {"deepseek-r1", "deepseek-v3.2", "minimax-m3"}) {
      Case c{.model = load_model(model), .problem = {.context = 128 * kKiB}};
      if (c.model.attention_layers.size() > 1 && c.model.attention_layers.back().call.top_k > 0)
        c.layer = LayerKind::sparse;
      const Row shorter = planned_row(c, load_gpu(gpu), {});
      c.problem.context = 8 * kMiB;
      const Row longer = planned_row(c, load_gpu(gpu), {});
      EXPECT_EQ(longer.status, Status::ok) << longer.message;
      EXPECT_LE(*longer.workspace_peak_bytes, *shorter.workspace_peak_bytes * 21 / 20) << model << ' ' << gpu;
    }
  }
}

Case with_top_k(Case c, int64_t top_k) {
  c.overrides.emplace_back([=](Problem& problem) { problem.top_k = top_k; });
  return c;
}

TEST(ModelPlans, OnlyADensePrefillDecompressesALatentCache) {
  Case c = step_of("deepseek-r1");
  c.op = Op::fmha;
  EXPECT_EQ(to_problem(c).heads.kv, 128);
  EXPECT_EQ(to_problem(with_top_k(c, 2048)).values, Values::latent);
  c.op = Op::mixed;
  c.problem.requests = {{32, 1, 8192}};
  EXPECT_TRUE(h100_row(c).message.starts_with("a mixed batch does not support latent"));
}

TEST(ModelPlans, ATopKChangesOnlyASparseModelsSparseLayers) {
  const Workload sparse = workload_of(with_top_k(step_of("minimax-m3"), 32));
  EXPECT_EQ(collect(sparse.groups, [](const Layers& layers) { return layers.problem.top_k; }),
            (std::vector<int64_t>{0, 32}));
  EXPECT_EQ(model_notes(with_top_k(step_of("deepseek-r1"), 2048)),
            std::vector<std::string>{"the model has no indexer, so its layers attend to seeded lists"});
}

TEST(ModelPlans, EveryScopeNamesTheLayersThatAreLeftOut) {
  Case c = step_of("kimi-k3");
  for (const Scope scope : {Scope::kernels, Scope::block}) {
    c.scope = scope;
    EXPECT_TRUE(h100_row(c).notes.at(0).starts_with("69 of the 93 layers"));
  }
}

TEST(ModelPlans, LayersThatShareACacheAttendAndStoreNothing) {
  const Workload workload = workload_of(step_of("gemma-3n-e4b"));
  EXPECT_EQ(workload.groups.at(0).count + workload.groups.at(1).count, 20);
  EXPECT_EQ(workload.groups.at(0).calls() + workload.groups.at(1).calls(), 35);
}

TEST(ModelPlans, EveryGroupHasItsOwnRegions) {
  Case c = step_of("gemma-3-27b");
  c.model.attention_layers.insert(c.model.attention_layers.end(), 2, c.model.attention_layers.front());
  EXPECT_EQ(collect(workload_of(c).groups, [](const Layers& layers) { return layers.prefix; }),
            (std::vector<std::string>{"", "window/", "full/", "full2/"}));
}

TEST(ModelPlans, TheSuiteHasEveryKindOfLayerOfEveryModel) {
  std::set<std::tuple<std::string, Op, LayerKind>> covered;
  for (const Case& c : expand(load_suite("models").sweeps))
    covered.emplace(c.model.name, c.op, chosen_layers(c).kind());
  for (const std::string_view name : built_in_model_names()) {
    const std::vector<LayerGroup> groups = load_model(name).attention_layers;
    for (const LayerGroup& group : groups) {
      for (const Op op : {Op::decode, Op::fmha})
        EXPECT_TRUE(group.is_cross() || covered.contains({std::string(name), op, group.kind()})) << name;
    }
    EXPECT_TRUE(covered.contains({std::string(name), Op::tpot, groups.front().kind()})) << name;
  }
}

}  // namespace
}  // namespace headroom
