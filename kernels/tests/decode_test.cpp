#include "kernels/decode/decode.hpp"

#include <random>

#include "kernels/tests/attention_test.hpp"
#include "kernels/tests/late_copy.hpp"

namespace headroom {
namespace {

constexpr std::array kReductions{Reduce::automatic, Reduce::streaming, Reduce::shared, Reduce::counter};

/// A function that gives one of its values at random.
auto picker(std::mt19937& random) {
  return
      [&random](std::initializer_list<int64_t> values) { return values.begin()[random() % values.size()]; };
}

class Decode : public GpuTest {
 protected:
  void expect_decodes(const Problem& problem) {
    validate(problem);
    expect_right(problem, std::get<DecodePlan>(plan_decode(problem, gpu())));
  }

  void expect_every_reduction_decodes(Problem problem) {
    for (const Reduce reduce : kReductions) {
      problem.reduce = reduce;
      expect_decodes(problem);
    }
  }
};

using DecodeLarge = Decode;

TEST_F(Decode, LengthsOnBothSidesOfEveryTileAndPageEdge) {
  for (const int64_t head_size : {64, 128, 256}) {
    for (const int64_t page : {16, 48, 256}) {
      expect_every_reduction_decodes(with_lengths(
          {.heads = {8, 2, head_size}, .page_tokens = page},
          {1, 2, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65, 127, 128, 129, 255, 256, 257, 513}));
    }
    // On Hopper, short caches of head size 64 otherwise go to the brief kernel.
    expect_decodes(with_lengths({.heads = {8, 2, head_size}, .page_tokens = 48, .path = Path::portable},
                                {1, 31, 32, 33, 127, 128, 129, 513}));
    for (const int64_t context : {1, 31, 32, 33, 63, 64, 65, 1025}) {
      expect_decodes({.heads = {8, 2, head_size},
                      .dtype = DType::fp16,
                      .batch = 3,
                      .context = context,
                      .layout = Layout::contiguous});
    }
  }
}

TEST_F(Decode, RequestsThatAreAlikeAtEverySizeOfCluster) {
  std::mt19937 random(9);
  const auto pick = picker(random);
  for (int trial = 0; trial < 100; ++trial) {
    const int64_t kv_heads = pick({1, 2, 3});
    const int64_t mask = pick({0, 0, 1, 2});
    Problem problem{.heads = {kv_heads * pick({1, 3, 4, 8}), kv_heads, pick({64, 128, 192, 256, 512})},
                    .dtype = static_cast<DType>(pick({0, 1})),
                    .batch = pick({1, 1, 2, 5, 9, 20, 40, 130}),
                    .context = pick({2, 65, 129, 300, 700, 1025, 2500, 9000}),
                    .q_len = pick({1, 1, 2}),
                    .window = mask == 1 ? pick({1, 100, 1000}) : 0,
                    .layout = pick({0, 0, 1}) == 0 ? Layout::paged : Layout::contiguous,
                    .page_tokens = pick({16, 64, 112}),
                    .scores = {.softcap = static_cast<float>(pick({0, 0, 5})), .sinks = pick({0, 1}) == 1},
                    .chunked = mask == 2 ? pick({100, 512}) : 0,
                    .lse = pick({0, 1}) == 1};
    if (problem.heads.size == 192) problem.value_channels = 128;
    expect_decodes(problem);

    // The same plan serves any shorter lengths.
    problem.lengths_vary = true;
    const auto plan = std::get<DecodePlan>(plan_decode(problem, gpu()));
    for (int64_t i = 0; i < problem.batch; ++i)
      problem.lengths.push_back(static_cast<int32_t>(i == 1 ? 0 : 1 + random() % problem.context));
    expect_right(problem, plan);
  }
}

TEST_F(Decode, JustPastTheEdgeOfALongChunk) {
  for (const int64_t context : {8192, 8193, 8500, 9000, 12'000})
    expect_decodes({.heads = {10, 2, 128}, .context = context, .chunked = 8192});
}

TEST_F(Decode, AnyGroupSize) {
  for (const int64_t group : {1, 3, 7, 16, 17, 33, 71}) {
    for (const int64_t head_size : {64, 128, 256})
      expect_decodes({.heads = {2 * group, 2, head_size}, .batch = 2, .context = 300});
  }
}

TEST_F(Decode, UnequalNarrowAndWideHeads) {
  for (const auto [key_size, value_size] : {HeadSizes{192, 128},
                                            {512, 512},
                                            {8, 8},
                                            {72, 72},
                                            {80, 80},
                                            {96, 96},
                                            {136, 136},
                                            {248, 248},
                                            {104, 104},
                                            {192, 192},
                                            {96, 64},
                                            {64, 128}}) {
    Problem problem =
        with_lengths({.heads = {10, 2, key_size}, .page_tokens = 16, .value_channels = value_size},
                     {1, 15, 16, 17, 33, 1000});
    expect_every_reduction_decodes(problem);
    problem.beams = 5;
    problem.generated = 9;
    expect_decodes(problem);
    problem.kv = {KvFormat::Kind::fp8};
    if (key_size % 16 == 0 && key_size <= 256) expect_decodes(problem);
  }
}

TEST_F(Decode, SinksAndLogSumExpsWithEmptyRequests) {
  for (const bool sinks : {false, true}) {
    for (const KvFormat& kv : {KvFormat{}, {KvFormat::Kind::fp8}, {KvFormat::Kind::kvarn, 4, 4}}) {
      expect_every_reduction_decodes(
          with_lengths({.heads = {8, 2, 128}, .q_len = 2, .kv = kv, .scores = {.sinks = sinks}, .lse = true},
                       {0, 1, 0, 0, 3000, 200, 0}));
    }
  }
}

TEST_F(Decode, Chunks) {
  for (const int64_t chunked : {1, 100, 256}) {
    for (const int64_t beams : {1, 3}) {
      expect_every_reduction_decodes(with_lengths(
          {.heads = {8, 2, 128}, .q_len = 3, .beams = beams, .generated = 30, .chunked = chunked},
          {60, 255, 256, 257, 258, 259, 499, 513}));
    }
  }
}

TEST_F(Decode, PagesOutsideTheWindowAreReused) {
  for (const int64_t beams : {1, 3}) {
    expect_decodes(with_lengths({.heads = {8, 2, 64},
                                 .q_len = 2,
                                 .beams = beams,
                                 .generated = 30,
                                 .window = 100,
                                 .page_tokens = 16,
                                 .kept_tokens = 101},
                                {60, 128, 700, 1001}));
  }
}

TEST_F(Decode, BeamsFollowTheirTableAndShareThePrompt) {
  for (const int64_t beams : {2, 5, 16}) {
    for (const Layout layout : {Layout::paged, Layout::contiguous}) {
      expect_every_reduction_decodes(with_lengths(
          {.heads = {12, 2, 128}, .beams = beams, .generated = 70, .layout = layout, .page_tokens = 16},
          {1, 64, 134, 500}));
    }
    expect_every_reduction_decodes(
        {.heads = {6, 6, 64}, .batch = 3, .context = 150, .beams = beams, .attention = Attention::cross});
  }
}

TEST_F(Decode, SplitsPastTheLengthOnTheDeviceAreEmpty) {
  // Planned for 2,000 tokens each, and run on far fewer.
  const Problem actual = with_lengths({.heads = {8, 2, 128}}, {1, 70, 2000});
  for (const Reduce reduce : kReductions) {
    Problem planned = actual;
    planned.lengths.clear();
    planned.reduce = reduce;
    expect_right(actual, std::get<DecodePlan>(plan_decode(planned, gpu())));
  }
}

TEST_F(Decode, SeesTablesThatThePreviousKernelWritesAtItsVeryEnd) {
  constexpr Heads kHeads{8, 2, 128};
  const std::vector<Problem> problems{
      {.heads = kHeads, .batch = 3, .context = 700},
      with_lengths({.heads = kHeads}, {5, 700, 130}),
      {.heads = {8, 2, 64}, .context = 700, .window = 100},
      {.heads = kHeads, .context = 700, .beams = 2, .generated = 30},
      {.heads = kHeads, .context = 700, .layout = Layout::contiguous},
      {.heads = kHeads, .context = 700, .kv = {KvFormat::Kind::fp8}, .page_tokens = 16},
      {.heads = kHeads, .context = 700, .kv = {KvFormat::Kind::kvarn, 4, 4}}};
  const Stream stream;
  for (const Problem& problem : problems) {
    SCOPED_TRACE(describe(problem));
    const auto plan = std::get<DecodePlan>(plan_decode(problem, gpu()));
    const BatchTables tables(problem, Phase::decode);
    const SeededTensors tensors(tables, {.seed = 7}, stream);
    const Reference reference(tensors, stream);
    const GuardedWorkspace workspace(plan.workspace, stream);
    AttentionTensors view = tensors.view();
    prepare_decode(plan, view, workspace.view(), stream);

    const auto expect_seen = [&](auto& table, int64_t entries) {
      const int* right = table;
      const Buffer stale(entries * int64_t{sizeof(int)});
      table = stale.data<int>();
      const Graph graph(stream, [&] {
        copy_late(stale.data<int>(), right, static_cast<int>(entries), stream);
        run_decode(plan, view, workspace.view(), stream);
      });
      std::vector<int> one_wrong = download_from(right, entries, stream);
      one_wrong[entries / 2] /= 2;
      for (const std::vector<int>& contents : {one_wrong, std::vector(entries, 0), std::vector(entries, -1),
                                               std::vector(entries, 0x7F7F'7F7F)}) {
        check(cudaMemcpyAsync(stale.data(), contents.data(), stale.bytes(), cudaMemcpyHostToDevice, stream),
              "spoiling a table");
        tensors.poison_output(stream);
        graph.replay(stream);
        EXPECT_EQ(reference.check(tensors, stream).failure, std::nullopt)
            << "a table that began " << contents.front();
      }
      view = tensors.view();
    };
    expect_seen(view.kv.lengths, problem.batch);
    if (problem.layout == Layout::paged)
      expect_seen(view.kv.page_table, problem.sequences() * view.kv.pages_per_sequence);
    if (problem.has_beam_tokens()) expect_seen(view.kv.prompt_lengths, problem.batch);
  }
}

TEST_F(Decode, EachReductionRunsAlone) {
  for (const Reduce reduce : kReductions) {
    for (const int64_t batch : {1, 200}) {
      const Problem problem{
          .heads = {16, 2, 256}, .batch = batch, .context = batch == 1 ? 5000 : 70, .reduce = reduce};
      expect_right(problem, std::get<DecodePlan>(plan_combine(problem, gpu())));
    }
  }
}

TEST_F(Decode, SeededMixturesOfEveryFeature) {
  std::mt19937 random(5);
  const auto pick = picker(random);
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t kv_heads = pick({1, 2, 3});
    Problem problem{.heads = {kv_heads * pick({1, 4, 6, 8}), kv_heads, pick({64, 128, 256})},
                    .dtype = static_cast<DType>(pick({0, 1})),
                    .batch = pick({1, 2, 9, 150}),
                    .context = pick({8, 65, 200, 700}),
                    .q_len = pick({1, 1, 2, 5, 8}),
                    .beams = pick({1, 1, 3, 8}),
                    .generated = pick({0, 5, 64}),
                    .window = pick({0, 0, 1, 40, 128}),
                    .page_tokens = pick({16, 64, 112}),
                    .reduce = static_cast<Reduce>(pick({0, 1, 2, 3})),
                    .path = pick({0, 1}) == 0 ? Path::automatic : Path::portable};
    if (problem.window == 0) problem.mask = static_cast<Mask>(pick({0, 0, 1}));
    if (pick({0, 1}) == 1) {
      for (int64_t i = 0; i < problem.batch; ++i)
        problem.lengths.push_back(static_cast<int32_t>(1 + random() % problem.context));
    }
    expect_decodes(problem);
  }
}

TEST_F(Decode, AnFp8CacheHasEveryFeature) {
  constexpr KvFormat kFp8{KvFormat::Kind::fp8};
  for (const int64_t head_size : {64, 128, 256}) {
    for (const DType dtype : kDTypes) {
      expect_every_reduction_decodes(
          with_lengths({.heads = {6, 2, head_size}, .dtype = dtype, .kv = kFp8, .page_tokens = 16},
                       {1, 17, 63, 64, 127, 128, 129, 900}));
    }
    expect_decodes({.heads = {8, 2, head_size},
                    .batch = 2,
                    .context = 700,
                    .q_len = 3,
                    .beams = 4,
                    .generated = 40,
                    .window = 300,
                    .kv = kFp8});
  }
}

TEST_F(Decode, AKvarnCacheAtEveryBitWidthAndGroupEdge) {
  for (const int64_t head_size : {128, 256}) {
    for (const auto& [k_bits, v_bits] :
         {std::pair(2, 3), std::pair(3, 5), std::pair(5, 6), std::pair(6, 2), std::pair(8, 8)}) {
      expect_decodes({.heads = {8, 2, head_size},
                      .dtype = DType::fp16,
                      .context = 1000,
                      .q_len = 5,
                      .kv = {KvFormat::Kind::kvarn, k_bits, v_bits},
                      .layout = Layout::contiguous});
    }
    expect_every_reduction_decodes(
        with_lengths({.heads = {6, 2, head_size}, .q_len = 2, .kv = {KvFormat::Kind::kvarn, 4, 4}},
                     {1, 127, 128, 129, 255, 256, 257, 384, 2001}));
  }
}

TEST_F(Decode, AShortRegionIsRefusedBeforeAnyLaunch) {
  const auto plan = std::get<DecodePlan>(plan_decode({.heads = {8, 2, 128}, .context = 65'536}, gpu()));
  EXPECT_THROW(run_decode(plan, {}, {}, nullptr), WorkspaceError);
}

TEST_F(DecodeLarge, ABatchOf70000) {
  expect_every_reduction_decodes({.heads = {2, 1, 64}, .batch = 70'000, .context = 70, .page_tokens = 16});
}

TEST_F(DecodeLarge, OffsetsPast2To31) {
  if (gpu().memory_bytes < 16 * kGiB) GTEST_SKIP() << "it takes 10 GB";
  // K and V have 2.4e9 elements each.
  for (const Layout layout : {Layout::paged, Layout::contiguous}) {
    expect_decodes({.heads = {8, 8, 128}, .batch = 72, .context = 32'768, .layout = layout});
  }
}

TEST_F(Decode, ASoftCapAndAModelsOwnScale) {
  for (const KvFormat kv : {KvFormat{}, {KvFormat::Kind::fp8}, {KvFormat::Kind::kvarn, 4, 4}}) {
    for (const Scores& scores :
         {Scores{.softcap = 50}, {.softcap = 2}, {.scale = 0.05F}, {.scale = 0.1F, .softcap = 7}}) {
      for (const DType dtype : kDTypes)
        expect_decodes(with_lengths(
            {.heads = {8, 2, 128}, .dtype = dtype, .q_len = 2, .kv = kv, .scores = scores}, {2, 300, 5000}));
    }
  }
}

}  // namespace
}  // namespace headroom
