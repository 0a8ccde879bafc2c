// A latent layer has three forms: decompressed in one piece, decompressed in slices, and absorbed. They share
// no product, so a tiny model must give the same logits in each.

#include "bench/measure/measurement.hpp"
#include "bench/measure/tpot/serving_fixture.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {
namespace {

Case tiny_latent(int64_t query_rank, int64_t top_k = 0) {
  const LayerGroup group{.count = 3,
                         .call = {.heads = {4, 1, 576},
                                  .value_channels = 512,
                                  .values = Values::latent,
                                  .scores = {.scale = 0.1352F},
                                  .top_k = top_k},
                         .compression = Compression{query_rank, 128, 128},
                         .indexer = {8},
                         .indexers = 2};
  return {.op = Op::tpot,
          .model = {.layers = 3, .attention_layers = {group}, .hidden = 72, .mlp = 104, .vocabulary = 101},
          .problem = {.dtype = DType::fp16, .batch = 3, .context = 170, .page_tokens = 16},
          .generated = 4,
          .lengths = Lengths::ragged,
          .scope = Scope::model,
          .chunk = 48};
}

class LatentLayer : public GpuTest {
 protected:
  static std::vector<float> first_logits(const Case& c, const Defects& defects = {}) {
    Card card(0, defects, false);
    ServingFixture fixture(card, card.backend(c), c);
    Row row;
    fixture.seed_inputs();
    fixture.prepare_workspace();
    fixture.start(row);
    return fixture.network().choice().logits.download<float>(card.stream);
  }

  static void expect_close(const std::vector<float>& actual, const std::vector<float>& expected) {
    for (std::size_t i = 0; i < expected.size(); ++i) ASSERT_NEAR(actual[i], expected[i], 0.03) << i;
  }
};

TEST_F(LatentLayer, EveryFormOfPrefillGivesTheSameLogits) {
  for (const int64_t query_rank : {0, 40}) {
    const Case absorbed = tiny_latent(query_rank, 256);  // Its lists hold every token.
    const Case sliced = tiny_latent(query_rank);
    Case whole = sliced;
    whole.chunk = kMostChunkTokens;
    const std::vector<float> expected = first_logits(whole);
    expect_close(first_logits(sliced), expected);
    expect_close(first_logits(sliced, {Defect::latent_prefix_unchunked}), expected);
    expect_close(first_logits(absorbed), expected);
  }
}

TEST_F(LatentLayer, DenseAndSparseStepsPassTheirChecksAndMatchTheirPlans) {
  Card card(0, {}, true);
  for (const int64_t top_k : {0, 32}) {
    for (const Scope scope : {Scope::kernels, Scope::block, Scope::model}) {
      Case c = tiny_latent(40, top_k);
      c.scope = scope;
      c.problem.beams = scope == Scope::block ? 1 : 2;
      c.problem.kv = {scope == Scope::block ? KvFormat::Kind::fp8 : KvFormat::Kind::plain};
      const Row row = measure(card, card.backend(c), c, [](int64_t count, const auto& sample) {
        for (int64_t i = 0; i < count; ++i) sample();
      });
      EXPECT_EQ(row.status, Status::ok) << row.name << ": " << row.message;
      EXPECT_EQ(std::ranges::count(*row.launches, kIndexSelect, &LaunchRecord::kernel) > 0, top_k > 0);
    }
  }
}

}  // namespace
}  // namespace headroom
