#include <gtest/gtest.h>

#include "bench/planning/planned_row.hpp"
#include "bench/planning/prefill.hpp"
#include "bench/planning/workload.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

Case serving(const char* model, Scope scope, int64_t batch = 1) {
  return {.op = Op::tpot,
          .model = load_model(model),
          .problem = {.batch = batch, .context = 4096},
          .scope = scope};
}

Row plan(const Case& c, const Defects& defects = {}) { return planned_row(c, load_gpu("h100"), defects); }

TEST(Prefill, ChunksCutAcrossRequests) {
  const std::vector<Chunk> chunks = cut_into_chunks({.batch = 4, .context = 9, .lengths = {9, 1, 2, 5}}, 4);
  std::vector<std::array<int64_t, 4>> fields;
  fields.reserve(chunks.size());
  for (const Chunk& c : chunks) fields.push_back({c.first_request, c.requests, c.first_token, c.tokens});
  EXPECT_EQ(fields, (std::vector<std::array<int64_t, 4>>{
                        {0, 1, 0, 4}, {0, 1, 4, 4}, {0, 3, 8, 4}, {3, 1, 12, 4}, {3, 1, 16, 1}}));
}

TEST(SharedWorkspace, ScratchIsSharedAndPreparedRegionsAreNot) {
  WorkspaceLayout small;
  WorkspaceLayout large;
  small.add("partials", 100);
  small.add("counters", 8, Contents::prepared);
  large.add("partials", 1000);
  large.add("counters", 8, Contents::prepared);
  WorkspaceLayout shared;
  shared.share_with(small, "");
  shared.share_with(large, "window/");
  EXPECT_EQ(shared.total_bytes(), 1024 + 256 + 8);
  EXPECT_EQ(shared.seen_by(small, "").find("partials")->bytes, 100);
  EXPECT_EQ(shared.seen_by(small, "").find("counters")->offset, 1024);
  EXPECT_EQ(shared.seen_by(large, "window/").find("counters")->offset, 1280);
}

TEST(Serving, TheProbeMissCostsThirteenGigabytesInTenLayers) {
  const Case c = serving("qwen3.6-35b-a3b", Scope::block, 8);
  const Row fused = plan(c);
  const Row unfused = plan(c, {Defect::fmha_probe_miss});
  EXPECT_EQ(fused.fallbacks, 0);
  EXPECT_EQ(unfused.fallbacks, 10);
  EXPECT_NEAR(static_cast<double>(fused.workspace_peak_bytes.value_or(0)), 100e6, 4e6);
  // The scores in fp32 and bf16, the mask, then the padded Q and output, and K and V.
  constexpr int64_t kTokens = int64_t{8} * 4096;
  EXPECT_EQ(unfused.workspace_peak_bytes.value_or(0) / kKiB - fused.workspace_peak_bytes.value_or(0) / kKiB,
            kTokens * (6 * 16 * 4096 + 2 * 4096 + 2 * 2 * 16 * 256 + 2 * 2 * 2 * 256) / kKiB);
}

TEST(Serving, TheSharedMemoryDefectPassesPrefill) {
  Case c = serving("qwen3.6-35b-a3b", Scope::block);
  c.problem.context = 768 * kKiB;
  c.problem.reduce = Reduce::shared;
  EXPECT_EQ(plan(c).phase, std::nullopt);
  const Row row = plan(c, {Defect::combine_no_opt_in});
  EXPECT_EQ(row.status, Status::launch_failed);
  EXPECT_EQ(row.phase, ServingPhase::first_step);
  EXPECT_TRUE(row.message.starts_with("prefill passed, then the first decode step failed: combine_shared"))
      << row.message;
}

TEST(Serving, APlanSaysWhereARunWouldDiffer) {
  Case c = serving("llama-3.1-8b", Scope::model);
  EXPECT_TRUE(plan(c).notes.empty());
  c.q_len = 4;
  c.generated = 6;
  EXPECT_TRUE(plan(c).notes.at(0).starts_with("4 tokens are generated"));
  c.generated = 8;
  c.problem.context = 512 * kKiB;
  c.problem.kv = {KvFormat::Kind::fp8};
  EXPECT_TRUE(plan(c).notes.at(0).starts_with("run would skip it"));
}

TEST(Serving, OnlyDenseDecodersHaveScopeModel) {
  for (const char* name : {"llama-3.1-8b", "qwen3-8b", "gemma-3-27b", "granite-3.3-8b"})
    EXPECT_EQ(plan(serving(name, Scope::model)).status, Status::ok) << name;
  for (const char* name : {"qwen3.6-27b", "qwen3.6-35b-a3b", "nemotron-super-49b", "whisper-tiny"}) {
    EXPECT_EQ(plan(serving(name, Scope::block)).status, Status::ok) << name;
    EXPECT_TRUE(plan(serving(name, Scope::model)).message.ends_with("use scope block")) << name;
  }
}

TEST(Serving, LlamaHasItsPublishedParametersAndReadsAllButItsEmbedding) {
  const Workload workload = workload_of(serving("llama-3.1-8b", Scope::model));
  constexpr int64_t kParameters = 8'030'261'248;
  EXPECT_EQ(workload.tensor_bytes().at("weights"), 2 * kParameters);
  const double cache = 32.0 * (4096 + 64) * 4096;
  EXPECT_NEAR(workload.unique_bytes(), 2.0 * (kParameters - 128'256.0 * 4096) + cache, 1e6);
}

}  // namespace
}  // namespace headroom
