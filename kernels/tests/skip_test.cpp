#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

class Skip : public GpuTest {
 protected:
  struct Outcome {
    double counted_share;
    double reference_share;
    double error;
    std::optional<std::string> failure_against_exact;
  };

  template <typename PlanType>
  Outcome run(const Problem& problem, const Planned<PlanType>& planned) {
    SCOPED_TRACE(describe(problem));
    const auto& plan = std::get<PlanType>(planned);
    const Stream stream;
    const BatchTables tables(problem, phase_of(plan));
    const SeededTensors tensors(tables, {.seed = 3, .pattern = Pattern::sparse}, stream);
    const GuardedWorkspace workspace(plan.workspace, stream);
    prepare_plan(plan, tensors.view(), workspace.view(), stream);
    run_plan(plan, tensors.view(), workspace.view(), stream);
    const Reference reference(tensors, stream, skip_walker(plan, tables));
    EXPECT_EQ(reference.check(tensors, stream).failure, std::nullopt);
    EXPECT_EQ(workspace.overrun(stream), std::nullopt);
    return {skipped_share(workspace.view(), stream), reference.skipped_share(),
            reference.approximation_error().value(),
            Reference(tensors, stream).check(tensors, stream).failure};
  }

  Outcome prefill(const Problem& problem) { return run(problem, plan_fmha(problem, gpu())); }
  Outcome decode(const Problem& problem) { return run(problem, plan_decode(problem, gpu())); }
};

TEST_F(Skip, FmhaSkipsTheTilesThatTheRuleNames) {
  for (const int64_t head_size : {64, 128, 256}) {
    for (const Path path : {Path::automatic, Path::portable}) {
      // Every group of rows is sampled, and alike, so the two shares are over the same tiles.
      const Outcome outcome = prefill({.heads = {2, 1, head_size},
                                       .context = 4096,
                                       .q_len = 64,
                                       .mask = Mask::full,
                                       .skip = 100,
                                       .layout = Layout::packed,
                                       .path = path});
      EXPECT_GT(outcome.counted_share, 0.2);
      EXPECT_NEAR(outcome.counted_share, outcome.reference_share, 0.02);
      EXPECT_NE(outcome.failure_against_exact, std::nullopt);
      prefill(with_lengths({.heads = {3, 1, head_size},
                            .dtype = DType::fp16,
                            .q_len = 700,
                            .window = 900,
                            .skip = 200,
                            .page_tokens = 48,
                            .path = path},
                           {1, 130, 2500}));
    }
  }
}

TEST_F(Skip, DecodeSkipsTheTilesThatTheRuleNames) {
  for (const int64_t head_size : {64, 128, 256}) {
    const Outcome outcome = decode({.heads = {8, 4, head_size}, .batch = 4, .context = 16'384, .skip = 2000});
    EXPECT_GT(outcome.counted_share, 0.2);
    EXPECT_NEAR(outcome.counted_share, outcome.reference_share, 0.02);
    decode(with_lengths({.heads = {12, 2, head_size},
                         .dtype = DType::fp16,
                         .q_len = 3,
                         .window = 20'000,
                         .skip = 3000,
                         .page_tokens = 16},
                        {3, 100, 30'001, 9000, 17'777}));
  }
}

TEST_F(Skip, ALargerFactorSkipsMoreAndErrsMore) {
  Problem problem{.heads = {2, 1, 128}, .context = 16'384, .q_len = 128, .skip = 1, .layout = Layout::packed};
  const Outcome least = prefill(problem);
  problem.skip = 4000;
  const Outcome most = prefill(problem);
  EXPECT_LT(least.counted_share, 0.01);
  EXPECT_EQ(least.failure_against_exact, std::nullopt);
  EXPECT_GT(most.counted_share, 0.85);
  EXPECT_GT(most.error, 100 * least.error);
}

}  // namespace
}  // namespace headroom
