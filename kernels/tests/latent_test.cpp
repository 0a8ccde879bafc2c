#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

Problem latent_heads(int64_t heads) {
  return {.heads = {heads, 1, 576},
          .value_channels = 512,
          .values = Values::latent,
          .scores = {.scale = 0.1352F}};
}

class Latent : public GpuTest {
 protected:
  /// On both paths, and in both formats where the sizes allow FP8.
  void expect_decodes(Problem problem) {
    for (const Path path : {Path::automatic, Path::portable}) {
      for (const KvFormat& kv : {KvFormat{}, {KvFormat::Kind::fp8}}) {
        if (kv.quantised() && problem.value_size() != 512) continue;
        problem.path = path;
        problem.kv = kv;
        validate(problem);
        expect_right(problem, std::get<DecodePlan>(plan_decode(problem, gpu())));
      }
    }
  }
};

TEST_F(Latent, AnyHeadCountAndLengthsOnBothSidesOfEachEdge) {
  for (const int64_t heads : {8, 16, 40, 64, 96, 128}) {
    Problem problem = with_lengths(latent_heads(heads), {0, 1, 31, 32, 33, 63, 64, 65, 192, 193, 1000});
    problem.dtype = heads == 40 || heads == 96 ? DType::fp16 : DType::bf16;
    problem.page_tokens = heads == 16 ? 16 : heads == 96 ? 96 : 64;
    problem.lse = true;
    expect_decodes(problem);
  }
}

TEST_F(Latent, ManyWholeUnitsForEachBlockAndManyBlocksForOneUnit) {
  for (const int64_t heads : {16, 128}) {
    Problem problem = latent_heads(heads);
    problem.batch = int64_t{6} * gpu().sm_count;
    for (const int64_t context : {20, 130}) {
      problem.context = context;
      expect_decodes(problem);
    }
    problem.batch = 1;
    problem.context = 40'000;
    problem.layout = Layout::contiguous;
    expect_decodes(problem);
  }
}

TEST_F(Latent, SpeculativeTokensAndBeams) {
  for (const int64_t heads : {8, 64, 128}) {
    Problem problem = with_lengths(latent_heads(heads), {2, 65, 66, 700});
    problem.q_len = 3;
    expect_decodes(problem);
    problem = with_lengths(problem, {30, 129, 700});
    problem.q_len = heads == 8 ? 2 : 1;
    problem.beams = 5;
    problem.generated = 70;
    expect_decodes(problem);
  }
}

TEST_F(Latent, EveryReduction) {
  Problem problem = with_lengths(latent_heads(24), {1, 300, 2000});
  for (const Reduce reduce : {Reduce::streaming, Reduce::shared, Reduce::counter}) {
    problem.reduce = reduce;
    expect_decodes(problem);
  }
}

TEST_F(Latent, OtherSizesWithWindowsSinksAndTheSoftCap) {
  for (const auto [key_size, value_size] : {HeadSizes{512, 512}, {288, 256}}) {
    Problem problem = with_lengths({.heads = {64, 1, key_size},
                                    .q_len = 2,
                                    .window = 128,
                                    .value_channels = value_size,
                                    .values = Values::latent,
                                    .scores = {.softcap = 5, .sinks = true},
                                    .lse = true},
                                   {2, 127, 150, 1001});
    expect_decodes(problem);
    problem.heads = {8, 2, key_size};
    expect_decodes(problem);
  }
}

TEST_F(Latent, PrefillWhereTheValuesAreTheWholeKeys) {
  for (const Layout layout : {Layout::packed, Layout::paged}) {
    const Problem problem{.heads = {4, 1, 512},
                          .batch = 2,
                          .context = 300,
                          .q_len = 300,
                          .window = 128,
                          .layout = layout,
                          .values = Values::latent};
    expect_right(problem, std::get<FmhaPlan>(plan_fmha(problem, gpu())));
  }
}

}  // namespace
}  // namespace headroom
