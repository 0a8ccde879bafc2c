#include <set>

#include "kernels/reference/index_check.hpp"
#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

class Sparse : public GpuTest {
 protected:
  /// Over an ordinary cache, and over a latent one on both paths and in both formats.
  void expect_attends(Problem problem, Phase phase) {
    const auto expect = [&] {
      validate(problem);
      const auto plan = phase == Phase::decode ? plan_decode : plan_sparse_prefill;
      expect_right(problem, std::get<DecodePlan>(plan(problem, gpu())));
    };
    for (const Heads& heads : {Heads{32, 2, 128}, {20, 1, 256}, {4, 4, 64}}) {
      problem.heads = heads;
      expect();
    }
    problem.values = Values::latent;
    problem.value_channels = 512;
    for (const auto& [heads, path] :
         {std::pair{128, Path::automatic}, {16, Path::automatic}, {24, Path::portable}}) {
      for (const KvFormat& kv : {KvFormat{}, {KvFormat::Kind::fp8}}) {
        problem.heads = {heads, 1, 576};
        problem.path = path;
        problem.kv = kv;
        expect();
      }
    }
  }
};

TEST_F(Sparse, DecodeOverListsOfTokensAndOfBlocks) {
  for (const auto& [top_k, top_block] : {std::pair{200, 1}, {5, 128}, {40, 6}}) {
    expect_attends(with_lengths({.q_len = 2,
                                 .page_tokens = 32,
                                 .scores = {.sinks = true},
                                 .lse = true,
                                 .top_k = top_k,
                                 .top_block = top_block},
                                {0, 1, 2, 100, 129, 3000}),
                   Phase::decode);
  }
}

TEST_F(Sparse, DecodeWithBeams) {
  for (const int64_t top_block : {1, 32}) {
    expect_attends(
        {.batch = 2, .context = 900, .beams = 3, .generated = 50, .top_k = 20, .top_block = top_block},
        Phase::decode);
  }
}

TEST_F(Sparse, PrefillOfRaggedPromptsAndOfChunks) {
  expect_attends(with_lengths({.q_len = 300, .layout = Layout::packed, .top_k = 128}, {7, 0, 300}),
                 Phase::prefill);
  expect_attends(
      {.dtype = DType::fp16, .batch = 2, .context = 2000, .q_len = 70, .top_k = 4, .top_block = 64},
      Phase::prefill);
}

TEST_F(Sparse, SeededListsAreScatteredCausalAndPartlyEmpty) {
  constexpr int64_t kTopK = 64;
  const Problem problem{.heads = {1, 1, 64}, .context = 500, .q_len = 500, .top_k = kTopK};
  const Stream stream;
  const BatchTables tables(problem, Phase::prefill);
  const SeededTensors tensors(tables, {}, stream);
  const std::vector<int> lists = download_from(tensors.view().lists, problem.q_len * kTopK, stream);
  for (int query = 0; query < problem.q_len; ++query) {
    const auto list = std::span(lists).subspan(query * kTopK, kTopK);
    std::set<int> entries(list.begin(), list.end());
    entries.erase(-1);
    EXPECT_EQ(std::ssize(entries), std::min(query + 1, 62));
    EXPECT_EQ(std::ranges::count(list, -1), kTopK - std::ssize(entries));
    EXPECT_EQ(*entries.rbegin(), query);
    EXPECT_TRUE(query < 2 || !std::ranges::is_sorted(list));
  }
}

TEST_F(Sparse, TheIndexerListsTheBestEntriesInAnyNumberOfPasses) {
  struct Shape {
    Problem problem;
    int64_t heads;
    Phase phase;
  };
  const std::vector<Shape> shapes{
      Shape{with_lengths({.heads = {8, 1, 128}, .q_len = 2, .top_k = 2048}, {0, 2048, 40'001}), 64,
            Phase::decode},
      {{.heads = {8, 1, 128}, .dtype = DType::fp16, .context = 900, .beams = 3, .generated = 60, .top_k = 7},
       20,
       Phase::decode},
      {with_lengths({.heads = {8, 4, 128}, .q_len = 70, .top_k = 4, .top_block = 48}, {30, 1500}), 1,
       Phase::prefill},
      {{.heads = {8, 1, 128}, .context = 300, .q_len = 300, .layout = Layout::contiguous, .top_k = 200},
       1,
       Phase::prefill}};
  for (const auto& [problem, heads, phase] : shapes) {
    for (const int64_t score_bytes : {kIndexScoreBytes, 50 * kKiB}) {
      SCOPED_TRACE(describe(problem));
      const auto plan = std::get<IndexerPlan>(plan_indexer(problem, {heads}, phase, gpu(), score_bytes));
      const Stream stream;
      const BatchTables tables(problem, phase);
      const SeededTensors attention(tables, {}, stream);
      const int64_t queries = tables.first_query(problem.batch);
      const SeededIndex index(problem, {heads}, queries, 9, stream);
      const IndexTensors tensors = index.tensors(attention.lists());
      const GuardedWorkspace workspace(plan.workspace, stream);
      run_indexer(plan, tensors, attention.view(), workspace.view(), stream);
      EXPECT_EQ(wrong_lists(plan, tensors, attention.view(), queries, stream), std::nullopt);
      EXPECT_EQ(workspace.overrun(stream), std::nullopt);

      attention.reseed(1, stream);
      EXPECT_NE(wrong_lists(plan, tensors, attention.view(), queries, stream), std::nullopt)
          << "seeded lists";
    }
  }
}

TEST_F(Sparse, DenseAttentionFailsTheCheck) {
  Problem problem{.heads = {8, 2, 128}, .context = 1000};
  const auto dense = std::get<DecodePlan>(plan_decode(problem, gpu()));
  problem.top_k = 500;
  const Stream stream;
  const BatchTables tables(problem, Phase::decode);
  const SeededTensors tensors(tables, {}, stream);
  const GuardedWorkspace workspace(dense.workspace, stream);
  prepare_decode(dense, tensors.view(), workspace.view(), stream);
  run_decode(dense, tensors.view(), workspace.view(), stream);
  EXPECT_NE(Reference(tensors, stream).check(tensors, stream).failure, std::nullopt);
}

}  // namespace
}  // namespace headroom
