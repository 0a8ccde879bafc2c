// A small case of every family of kernels, which scripts/sanitize.sh runs under Compute Sanitizer. Each is
// planned for a GPU of only a few SMs, so that its blocks still go round their rings of stages, take several
// pieces of work, and merge.

#include "kernels/reference/index_check.hpp"
#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

class Small : public GpuTest {
 protected:
  static constexpr KvFormat kFp8{KvFormat::Kind::fp8};

  [[nodiscard]] GpuLimits few_sms(int count) const {
    GpuLimits limits = gpu();
    limits.sm_count = count;
    return limits;
  }

  /// Unlike expect_right, it runs the plan only once.
  template <typename PlanType>
  static void expect_runs(const Problem& problem, const Planned<PlanType>& planned) {
    SCOPED_TRACE(describe(problem));
    validate(problem);
    const auto& plan = std::get<PlanType>(planned);
    const Stream stream;
    const BatchTables tables(problem, phase_of(plan));
    const Pattern pattern = problem.skip > 0 ? Pattern::sparse : Pattern::random;
    const SeededTensors tensors(tables, {.seed = 7, .pattern = pattern}, stream);
    const GuardedWorkspace workspace(plan.workspace, stream);
    prepare_plan(plan, tensors.view(), workspace.view(), stream);
    run_plan(plan, tensors.view(), workspace.view(), stream);
    SkipWalker walker;
    if constexpr (requires { skip_walker(plan, tables); }) {
      if (problem.skip > 0) {
        walker = skip_walker(plan, tables);
        EXPECT_GT(skipped_share(workspace.view(), stream), 0);
      }
    }
    EXPECT_EQ(Reference(tensors, stream, walker).check(tensors, stream).failure, std::nullopt);
    EXPECT_EQ(workspace.overrun(stream), std::nullopt);
  }

  void expect_decodes(const Problem& problem, int sms = 1) {
    expect_runs(problem, plan_decode(problem, few_sms(sms)));
  }
  void expect_prefills(const Problem& problem) { expect_runs(problem, plan_fmha(problem, few_sms(2))); }

  void expect_prefills(Path path, const std::vector<HeadSizes>& sizes) {
    for (const auto [key_size, value_size] : sizes) {
      const Layout layout = key_size == 128 ? Layout::paged : Layout::packed;
      expect_prefills(with_lengths({.heads = {2, 1, key_size},
                                    .q_len = 140,
                                    .layout = layout,
                                    .path = path,
                                    .value_channels = value_size},
                                   {300, 20}));
    }
  }

  static Problem latent(int64_t heads, Path path, KvFormat kv = {}) {
    return with_lengths(
        {.heads = {heads, 1, 576}, .kv = kv, .path = path, .value_channels = 512, .values = Values::latent},
        {70, 1, 500});
  }
  static Problem with_lists(Problem problem, int64_t top_k) {
    problem.top_k = top_k;
    return problem;
  }
};

TEST_F(Small, Decode) {
  for (const Reduce reduce : {Reduce::streaming, Reduce::shared, Reduce::counter})
    expect_decodes(with_lengths({.heads = {4, 1, 128}, .q_len = 2, .reduce = reduce}, {70, 0, 500}));
  expect_decodes({.heads = {8, 1, 256}, .context = 200, .beams = 3, .generated = 20});
  for (const int64_t head_size : {64, 72, 512})
    expect_decodes(with_lengths({.heads = {2, 1, head_size}}, {5, head_size == 512 ? 150 : 500}));
}

TEST_F(Small, DecodeOfRequestsThatAreAlike) {
  expect_decodes({.heads = {4, 1, 128}, .context = 500}, 8);  // In one cluster.
  expect_decodes({.heads = {4, 1, 128}, .context = 1500}, 3);
  expect_decodes({.heads = {2, 1, 192}, .context = 400, .value_channels = 128}, 2);
  expect_decodes({.heads = {2, 1, 512}, .context = 200}, 2);
}

TEST_F(Small, DecodeWithSkipSoftmax) {
  expect_decodes({.heads = {2, 1, 128}, .context = 4096, .skip = 2000});
}

TEST_F(Small, DecodeOverFp8) { expect_decodes(with_lengths({.heads = {4, 1, 128}, .kv = kFp8}, {70, 1000})); }

TEST_F(Small, DecodeOverKvarn) {
  expect_decodes({.heads = {4, 1, 128}, .context = 400, .kv = {KvFormat::Kind::kvarn, 4, 3}});
}

TEST_F(Small, FmhaWithNarrowHeads) { expect_prefills(Path::automatic, {{64, 64}, {128, 128}}); }
TEST_F(Small, FmhaWithWideHeads) { expect_prefills(Path::automatic, {{256, 256}, {512, 512}}); }
TEST_F(Small, PortableFmha) { expect_prefills(Path::portable, {{128, 128}, {512, 512}}); }

TEST_F(Small, FmhaInFp8) {
  if (gpu().sm != kHopperSm) GTEST_SKIP() << "FP8 prefill needs Hopper";
  for (const int64_t head_size : {128, 256})
    expect_prefills(with_lengths({.heads = {2, 1, head_size}, .q_len = 140, .fp8_inputs = true}, {300, 20}));
}

TEST_F(Small, FmhaInFp8WithACarriedOutput) {
  if (gpu().sm != kHopperSm) GTEST_SKIP() << "FP8 prefill needs Hopper";
  expect_prefills({.heads = {2, 1, 128}, .context = 3200, .q_len = 16, .fp8_inputs = true});
}

TEST_F(Small, FmhaWithSkipSoftmax) {
  for (const Path path : {Path::automatic, Path::portable}) {
    expect_prefills({.heads = {2, 1, 64},
                     .context = 2048,
                     .q_len = 16,
                     .skip = 1000,
                     .layout = Layout::packed,
                     .path = path});
  }
}

TEST_F(Small, Latent) {
  for (const int64_t heads : {16, 128}) expect_decodes(latent(heads, Path::automatic), 4);
}
TEST_F(Small, LatentOverFp8) { expect_decodes(latent(128, Path::automatic, kFp8), 4); }

TEST_F(Small, SparseOverALatentCache) {
  const Problem prefill = with_lists(latent(128, Path::automatic), 200);
  expect_runs(prefill, plan_sparse_prefill(prefill, few_sms(4)));
  expect_decodes(with_lists(latent(16, Path::automatic, kFp8), 100));
}

TEST_F(Small, PortableLatentAndSparse) {
  expect_decodes(latent(16, Path::portable));
  expect_decodes(with_lists(latent(16, Path::portable, kFp8), 100));
  for (const int64_t top_block : {1, 32})
    expect_decodes({.heads = {4, 1, 128}, .context = 500, .top_k = 320 / top_block, .top_block = top_block});
}

TEST_F(Small, Indexer) {
  const Problem problem{.heads = {8, 1, 128}, .context = 500, .q_len = 2, .top_k = 50};
  const auto plan = std::get<IndexerPlan>(plan_indexer(problem, {20}, Phase::decode, few_sms(4)));
  const Stream stream;
  const BatchTables tables(problem, Phase::decode);
  const SeededTensors attention(tables, {}, stream);
  const SeededIndex index(problem, {20}, problem.q_len, 9, stream);
  const IndexTensors tensors = index.tensors(attention.lists());
  const GuardedWorkspace workspace(plan.workspace, stream);
  run_indexer(plan, tensors, attention.view(), workspace.view(), stream);
  EXPECT_EQ(wrong_lists(plan, tensors, attention.view(), problem.q_len, stream), std::nullopt);
}

TEST_F(Small, Mixed) {
  for (const Path path : {Path::automatic, Path::portable}) {
    const Problem problem = with_requests({.heads = {2, 1, 64}, .path = path, .prefix = 256},
                                          {{1, 70, 340}, {3, 1, 300}, {1, 2, 400}});
    expect_runs(problem, plan_mixed(problem, few_sms(8)));
  }
}

}  // namespace
}  // namespace headroom
