#include "kernels/fmha/fmha.hpp"

#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

class Fmha : public GpuTest {
 protected:
  void expect_prefills(const Problem& problem) {
    validate(problem);
    expect_right(problem, std::get<FmhaPlan>(plan_fmha(problem, gpu())));
  }

  /// With every head size, on the path that this GPU prefers, the portable one and the unfused one.
  void expect_every_path_prefills(Problem problem) {
    for (const auto [key_size, value_size] :
         {HeadSizes{64, 64}, {128, 128}, {192, 128}, {256, 256}, {512, 512}}) {
      for (const Path path : {Path::automatic, Path::portable, Path::unfused}) {
        problem.heads.size = key_size;
        problem.value_channels = value_size;
        problem.path = path;
        expect_prefills(problem);
      }
    }
  }

  static Problem whole_prompts(Problem problem, std::vector<int32_t> lengths) {
    problem = with_lengths(problem, std::move(lengths));
    problem.q_len = problem.context;
    return problem;
  }
};

using FmhaLarge = Fmha;

TEST_F(Fmha, LengthsOnBothSidesOfEveryTileEdge) {
  for (const Mask mask : {Mask::causal, Mask::full}) {
    for (const DType dtype : kDTypes) {
      expect_every_path_prefills(
          whole_prompts({.heads = {2, 1}, .dtype = dtype, .mask = mask, .layout = Layout::packed},
                        {1, 15, 16, 17, 63, 64, 65, 79, 80, 81, 127, 128, 129, 191, 192, 193, 257, 385}));
    }
  }
}

TEST_F(Fmha, OneTokenAndOddGroups) {
  expect_every_path_prefills({.heads = {1, 1}, .context = 1, .layout = Layout::packed});
  expect_every_path_prefills(
      {.heads = {21, 3}, .batch = 2, .context = 130, .q_len = 130, .layout = Layout::packed});
}

TEST_F(Fmha, MoreTilesThanTheFixedRoundsCover) {
  for (const int64_t q_heads : {15, 16}) {
    expect_every_path_prefills(
        whole_prompts({.heads = {q_heads, 1}, .layout = Layout::packed}, {1300, 2, 1100, 1500, 300, 1400}));
  }
}

TEST_F(Fmha, LongPromptsWithOddGroupsPairTheirTiles) {
  for (const Mask mask : {Mask::causal, Mask::full}) {
    for (const int64_t head_size : {64, 128, 256})
      expect_prefills(whole_prompts({.heads = {3, 1, head_size}, .mask = mask, .layout = Layout::packed},
                                    {1, 129, 12'400, 256, 0, 385}));
  }
}

TEST_F(Fmha, Windows) {
  for (const int64_t window : {1, 64, 129}) {
    expect_every_path_prefills(
        whole_prompts({.heads = {2, 1}, .window = window, .layout = Layout::packed}, {60, 700}));
  }
}

TEST_F(Fmha, ChunksAndCrossAttentionInEveryLayout) {
  for (const Layout layout : {Layout::packed, Layout::contiguous, Layout::paged}) {
    for (const Attention attention : {Attention::self, Attention::cross}) {
      expect_every_path_prefills(with_lengths({.heads = {4, 2},
                                               .q_len = 140,
                                               .attention = attention,
                                               .layout = layout,
                                               .page_tokens = attention == Attention::self ? 48 : 128},
                                              {1, 139, 141, 640, 777}));
    }
  }
}

TEST_F(Fmha, NarrowerHeadsRunInTheNextKernel) {
  for (const auto [key_size, value_size] : {HeadSizes{8, 8},
                                            {40, 40},
                                            {72, 72},
                                            {80, 80},
                                            {96, 96},
                                            {136, 136},
                                            {192, 192},
                                            {248, 248},
                                            {320, 320},
                                            {96, 64},
                                            {64, 128}}) {
    for (const Path path : {Path::automatic, Path::portable}) {
      for (const Layout layout : {Layout::packed, Layout::paged}) {
        const Problem problem = whole_prompts({.heads = {4, 2, key_size},
                                               .layout = layout,
                                               .page_tokens = 16,
                                               .path = path,
                                               .value_channels = value_size},
                                              {5, 299});
        EXPECT_TRUE(std::get<FmhaPlan>(plan_fmha(problem, gpu())).fused);
        expect_prefills(problem);
      }
    }
  }
}

TEST_F(Fmha, Chunks) {
  for (const int64_t chunked : {1, 100, 256}) {
    expect_every_path_prefills(
        whole_prompts({.heads = {2, 1}, .layout = Layout::packed, .chunked = chunked}, {60, 700}));
    expect_every_path_prefills(
        with_lengths({.heads = {2, 1}, .q_len = 150, .window = 70, .chunked = chunked}, {60, 700, 300}));
  }
}

TEST_F(Fmha, SinksAndLogSumExpsWithEmptyRequests) {
  for (const bool sinks : {false, true}) {
    for (const Attention attention : {Attention::self, Attention::cross}) {
      expect_every_path_prefills(with_lengths({.heads = {6, 2},
                                               .dtype = sinks ? DType::fp16 : DType::bf16,
                                               .q_len = 200,
                                               .attention = attention,
                                               .scores = {.sinks = sinks},
                                               .lse = true},
                                              {0, 1, 0, 0, 385, 200, 0}));
    }
  }
}

TEST_F(Fmha, PagesOutsideTheWindowAreReused) {
  expect_every_path_prefills(with_lengths(
      {.heads = {2, 1}, .q_len = 90, .window = 40, .page_tokens = 16, .kept_tokens = 129}, {60, 700, 1001}));
}

// The needle's score passes all before it by about 2^70 at head size 64, and by more than a float holds at
// 256.
TEST_F(Fmha, ALateScoreFarAboveTheRestMovesTheReference) {
  for (const DType dtype : kDTypes) {
    for (const int64_t head_size : {64, 128, 256, 512}) {
      for (const int64_t needle : {300, 599}) {
        const Problem problem{.heads = {1, 1, head_size}, .dtype = dtype, .context = 700, .q_len = 100};
        expect_right(problem, std::get<FmhaPlan>(plan_fmha(problem, gpu())), {.seed = 7, .needle = needle});
      }
    }
  }
}

class FmhaFp8 : public Fmha {
 protected:
  void expect_both_sizes_prefill(Problem problem) {
    if (gpu().sm != kHopperSm) GTEST_SKIP() << "FP8 prefill needs Hopper";
    problem.fp8_inputs = true;
    for (const int64_t head_size : {128, 256}) {
      problem.heads.size = head_size;
      expect_prefills(problem);
    }
  }
};

TEST_F(FmhaFp8, LengthsOnBothSidesOfEveryTileEdge) {
  for (const Mask mask : {Mask::causal, Mask::full}) {
    expect_both_sizes_prefill(whole_prompts({.heads = {4, 2}, .mask = mask, .layout = Layout::packed},
                                            {1, 0, 15, 17, 63, 64, 65, 95, 96, 97, 127, 128, 129, 193, 385}));
  }
}

TEST_F(FmhaFp8, CachedTokensInEveryLayout) {
  for (const Layout layout : {Layout::packed, Layout::contiguous, Layout::paged}) {
    expect_both_sizes_prefill(with_lengths(
        {.heads = {6, 2}, .q_len = 140, .layout = layout, .page_tokens = 48}, {1, 139, 141, 640, 1777}));
  }
}

TEST_F(FmhaFp8, WindowsChunksAndScoreOptions) {
  expect_both_sizes_prefill(with_lengths(
      {.heads = {2, 1}, .q_len = 90, .window = 40, .page_tokens = 16, .kept_tokens = 129}, {60, 700, 1001}));
  expect_both_sizes_prefill(whole_prompts(
      {.heads = {2, 1}, .scores = {.scale = 0.1F, .softcap = 7, .sinks = true}, .chunked = 400}, {60, 900}));
}

TEST_F(FmhaFp8, OptionsOnRowsThatCarryTheirOutput) {
  expect_both_sizes_prefill(
      with_lengths({.heads = {4, 2}, .q_len = 400, .window = 4000, .scores = {.softcap = 7, .sinks = true}},
                   {3073, 6300, 9000}));
  expect_both_sizes_prefill(with_lengths({.heads = {3, 1}, .q_len = 400, .chunked = 3100}, {3300, 6300}));
}

TEST_F(FmhaFp8, ALongPromptWithAnOddGroup) {
  expect_both_sizes_prefill(whole_prompts({.heads = {3, 1}, .layout = Layout::packed}, {12'400, 129}));
}

// Values of one sign make a sum that grows, and an FP8 product drops the small terms of a large sum.
TEST_F(FmhaFp8, ALongRowOfPositiveValuesDoesNotShrink) {
  if (gpu().sm != kHopperSm) GTEST_SKIP() << "FP8 prefill needs Hopper";
  constexpr int kKeys = 200'000;
  for (const int64_t head_size : {128, 256}) {
    Problem problem{.heads = {2, 1, head_size}, .context = kKeys, .q_len = 300, .layout = Layout::contiguous};
    problem.fp8_inputs = true;
    const auto plan = std::get<FmhaPlan>(plan_fmha(problem, gpu()));
    const Stream stream;
    const BatchTables tables(problem, Phase::prefill);
    const SeededTensors tensors(tables, {.seed = 7}, stream);
    stream.synchronize();
    std::vector<uint8_t> codes(kKeys * head_size);
    ASSERT_EQ(cudaMemcpy(codes.data(), tensors.view().kv.v, codes.size(), cudaMemcpyDefault), cudaSuccess);
    for (uint8_t& code : codes) code &= 0x7f;
    ASSERT_EQ(cudaMemcpyAsync(tensors.view().kv.v, codes.data(), codes.size(), cudaMemcpyDefault, stream),
              cudaSuccess);

    const GuardedWorkspace workspace(plan.workspace, stream);
    prepare_plan(plan, tensors.view(), workspace.view(), stream);
    run_plan(plan, tensors.view(), workspace.view(), stream);
    EXPECT_EQ(Reference(tensors, stream).check(tensors, stream).failure, std::nullopt) << head_size;
  }
}

TEST_F(Fmha, AnyOtherHeadSizeFallsBack) {
  for (const int64_t head_size : {1, 100, 520}) {
    expect_prefills(whole_prompts({.heads = {4, 2, head_size}, .layout = Layout::packed}, {5, 99}));
  }
}

TEST_F(FmhaLarge, ABatchOf70000) {
  expect_every_path_prefills(
      {.heads = {2, 1}, .batch = 70'000, .context = 5, .q_len = 5, .layout = Layout::packed});
}

TEST_F(FmhaLarge, OffsetsPast2To31) {
  if (gpu().memory_bytes < 16 * kGiB) GTEST_SKIP() << "it takes 12 GB";
  // The output has 2.3e9 elements, and QKV 3.5e9.
  for (const Path path : {Path::automatic, Path::portable}) {
    expect_prefills({.heads = {32, 8, 128},
                     .batch = 2200,
                     .context = 256,
                     .q_len = 256,
                     .layout = Layout::packed,
                     .path = path});
  }
}

TEST_F(Fmha, ASoftCapAndAModelsOwnScale) {
  for (const DType dtype : kDTypes) {
    for (const Scores& scores :
         {Scores{.softcap = 50}, {.softcap = 2}, {.scale = 0.05F}, {.scale = 0.1F, .softcap = 7}})
      expect_every_path_prefills(
          whole_prompts({.heads = {4, 2}, .dtype = dtype, .window = 150, .scores = scores}, {1, 200, 385}));
  }
}

}  // namespace
}  // namespace headroom
