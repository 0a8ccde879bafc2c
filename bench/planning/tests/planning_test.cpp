// The upstream thresholds of docs/upstream-cases.md, from plans.

#include <gtest/gtest.h>

#include "bench/planning/planned_row.hpp"
#include "bench/planning/sampling.hpp"
#include "bench/planning/workload.hpp"
#include "kernels/plan/features.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

Row plan(const Case& c, const std::string& gpu, const Defects& defects = {}) {
  return planned_row(c, load_gpu(gpu), defects);
}

Case qwen(Op op, int64_t context, Reduce reduce = Reduce::automatic) {
  return {
      .op = op, .model = load_model("qwen3.6-35b-a3b"), .problem = {.context = context, .reduce = reduce}};
}

TEST(Fp8Inputs, TakeOneByteAChannelAndThreeScalesForEachRequestAndKvHead) {
  const Problem problem{.heads = {8, 2, 128}, .batch = 3, .context = 64, .q_len = 64, .fp8_inputs = true};
  EXPECT_EQ(cache_bytes(problem), 3 * 64 * 2 * 2 * 128);
  EXPECT_EQ(activation_bytes(problem, Phase::prefill), 3 * 64 * 8 * (128 + 256) + 3 * 3 * 2 * 4);
  EXPECT_EQ(unique_bytes(problem, Phase::prefill),
            cache_bytes(problem) + activation_bytes(problem, Phase::prefill));
  const auto refusal = missing_features("it", {Feature::fp8_cache}, problem);
  ASSERT_TRUE(refusal);
  EXPECT_EQ(refusal->reason, "it does not support fp8_inputs (queries, keys and values in FP8)");
}

TEST(Fp8Inputs, AreSkippedOutsideFmha) {
  for (const Op op : {Op::decode, Op::combine, Op::tpot}) {
    Case c = qwen(op, 4096);
    c.problem.fp8_inputs = true;
    const Row row = plan(c, "h100");
    EXPECT_EQ(row.status, Status::skipped);
    EXPECT_TRUE(row.message.starts_with("only fmha has dtype fp8")) << row.message;
  }
}

TEST(Upstream, SharedMemoryRunsOutAtTheKnownContexts) {
  const auto expect_edge = [](int64_t last_good, const std::string& gpu, const Defects& defects) {
    for (const Op op : {Op::decode, Op::combine, Op::tpot}) {
      if (op == Op::tpot && last_good > kMiB) continue;  // Ten such caches outgrow the card.
      EXPECT_EQ(plan(qwen(op, last_good, Reduce::shared), gpu, defects).status, Status::ok) << gpu;
      EXPECT_EQ(plan(qwen(op, last_good + 1, Reduce::shared), gpu, defects).status, Status::launch_failed)
          << gpu;
    }
  };
  expect_edge(770'048, "h100", {Defect::combine_no_opt_in});
  expect_edge(1'605'632, "rtx-5090", {});
  expect_edge(2'654'208, "a100", {});
  expect_edge(3'702'784, "h100", {});
  const Row row = plan(qwen(Op::combine, 786'432, Reduce::shared), "h100", {Defect::combine_no_opt_in});
  EXPECT_EQ(row.message,
            "combine_shared asks for 50,176 B of shared memory; the limit without opt-in is 49,152 B");
  EXPECT_EQ(row.workspace_peak_bytes, 202'899'456);
}

TEST(Upstream, TheCounterFloorHidesTheDefectAtSmallBatches) {
  const auto status = [](int64_t batch, const std::string& gpu, const Defects& defects) {
    return plan({.model = load_model("whisper-tiny"),
                 .problem = {.batch = batch,
                             .context = 1500,
                             .beams = 2,
                             .attention = Attention::cross,
                             .reduce = Reduce::counter}},
                gpu, defects)
        .status;
  };
  for (int64_t batch = 1; batch <= 32; ++batch) {
    EXPECT_EQ(status(batch, "b200", {Defect::counter_ignores_beams}),
              batch < 13 ? Status::ok : Status::workspace_too_small);
    EXPECT_EQ(status(batch, "h100", {Defect::counter_ignores_beams}),
              batch < 12 ? Status::ok : Status::workspace_too_small);
    EXPECT_EQ(status(batch, "b200", {}), Status::ok);
  }
}

TEST(Upstream, AMissedKernelCostsGigabytesOrTheWholeCard) {
  Case c = qwen(Op::fmha, 4096);
  c.problem.batch = 8;
  const Row missed = plan(c, "gb10", {Defect::fmha_probe_miss});
  EXPECT_EQ(missed.status, Status::ok);
  EXPECT_EQ(missed.fallbacks, 1);
  constexpr int64_t kPairs = int64_t{8} * 4096 * 4096;
  EXPECT_EQ(missed.workspace_peak_bytes,
            (6 * 16 + 2) * kPairs + int64_t{8} * 4096 * 256 * 2 * (16 + 16 + 2 + 2) + 32 * kMiB);
  EXPECT_LT(plan(c, "gb10").workspace_peak_bytes, kKiB);
  c.problem.batch = 16;
  EXPECT_EQ(plan(c, "l4", {Defect::fmha_probe_miss}).status, Status::out_of_memory);
}

TEST(Upstream, TheSubsetProbeSaysYesAndDispatchFindsNothing) {
  Case c = qwen(Op::fmha, 4096);
  EXPECT_EQ(plan(c, "gb10", {Defect::fmha_probe_subset}).status, Status::ok);
  c.problem.mask = Mask::full;
  const Row row = plan(c, "gb10", {Defect::fmha_probe_subset});
  EXPECT_EQ(row.status, Status::launch_failed);
  EXPECT_EQ(row.fallbacks, 0);
}

TEST(PlannedRow, InputsThatOutgrowTheCardAreSkipped) {
  EXPECT_EQ(plan(qwen(Op::decode, 16 * kMiB), "l4").status, Status::skipped);
}

TEST(PlannedRow, TpotCountsEveryAttentionLayer) {
  int64_t appends = 0;
  int64_t decodes = 0;
  const Row row =
      plan({.op = Op::tpot, .model = load_model("whisper-tiny"), .problem = {.context = 448}}, "h100");
  for (const LaunchRecord& launch : row.launches.value_or(std::vector<LaunchRecord>{})) {
    if (launch.kernel == "kv_append") appends += launch.count;
    if (launch.kernel.starts_with("decode_")) decodes += launch.count;
  }
  EXPECT_EQ(appends, 4);
  EXPECT_EQ(decodes, 8);
}

TEST(PlanMismatch, AnyDifferenceInALaunchOrThePeakIsOne) {
  const Case c = qwen(Op::decode, 65'536, Reduce::streaming);
  const auto mismatch = [&](void (*change)(std::vector<LaunchRecord>&, int64_t&)) {
    Row row = plan(c, "h100");
    change(row.launches.value(), row.workspace_peak_bytes.value());
    return plan_mismatch(c, load_gpu("h100"), {}, row).has_value();
  };
  EXPECT_FALSE(mismatch([](auto&, auto&) {}));
  EXPECT_TRUE(mismatch([](auto&, auto& peak) { ++peak; }));
  EXPECT_TRUE(mismatch([](auto& launches, auto&) { launches.pop_back(); }));
  EXPECT_TRUE(mismatch([](auto& launches, auto&) { ++launches[0].count; }));
  EXPECT_TRUE(mismatch([](auto& launches, auto&) { ++launches[0].shape.static_shared_bytes; }));
  EXPECT_TRUE(mismatch([](auto& launches, auto&) { launches.push_back({.kernel = "stray", .count = 1}); }));
}

TEST(Workload, BeamsCountThePromptOnceAndACausalMaskHalf) {
  const Model model = load_model("llama-3.1-8b");
  EXPECT_EQ(workload_of({.model = model, .problem = {.context = 1000, .beams = 4}}).unique_bytes(),
            ((1000 + 3 * 64) * 8 + 4 * 32) * 512);
  EXPECT_EQ(workload_of({.op = Op::fmha, .model = model, .problem = {.batch = 3, .context = 1024}}).flops(),
            4.0 * 3 * 32 * 1024 * 1024 * 128 / 2);
}

TEST(Sampling, NoiseAsksForMoreAndTimeForFewer) {
  EXPECT_EQ(samples_wanted({1, 1, 1}, 1e-3), 15);
  EXPECT_EQ(samples_wanted({0.9, 1, 1.1}, 1e-3), 100);
  EXPECT_EQ(samples_wanted({0.9, 1, 1.1}, 1e-2), 25);
  EXPECT_EQ(samples_wanted({0.9, 1, 1.1}, 10), 5);
}

TEST(ClockGuard, RetakesWhatTheClockSlowedUntilItsBudgetIsSpent) {
  const std::vector<ClockGuard::Sample> samples{{1, 1980}, {2, 1700}, {3, 1965},
                                                {4, 1700}, {5, 1700}, {6, std::nullopt}};
  ClockGuard guard({{1, 1980}, {1, 1980}, {1, 1500}}, 2);
  auto next = samples.begin();
  int rests = 0;
  std::vector<double> kept;
  while (next != samples.end()) kept.push_back(guard.take([&] { return *next++; }, [&] { ++rests; }));
  EXPECT_EQ(kept, (std::vector<double>{1, 3, 5, 6}));
  EXPECT_EQ(rests, 2);
  EXPECT_EQ(guard.retaken(), 2);
  EXPECT_EQ(guard.kept_slow(), 1);
}

TEST(Features, ARefusalNamesWhatIsMissing) {
  const Problem plain{.heads = {8, 2, 128}, .context = 100};
  EXPECT_EQ(missing_features("it", {}, plain), std::nullopt);
  Problem problem = plain;
  problem.window = 10;
  problem.value_channels = 64;
  EXPECT_EQ(missing_features("it", {Feature::window, Feature::value_size}, problem), std::nullopt);
  EXPECT_EQ(missing_features("it", {Feature::value_size}, problem)->reason,
            "it does not support window (a sliding window)");
}

TEST(Sizes, CountLatentValuesOnceAndEachRequestsOwnTokens) {
  const Problem latent{
      .heads = {128, 1, 576}, .context = 4096, .value_channels = 512, .values = Values::latent};
  EXPECT_EQ(cache_bytes(latent), 4096 * 1152);
  EXPECT_EQ(activation_bytes(latent, Phase::decode), 128 * (576 + 512) * 2);

  const Problem mixed{.heads = {4, 4, 64},
                      .batch = 5,
                      .context = 800,
                      .q_len = 100,
                      .mask = Mask::full,
                      .layout = Layout::packed,
                      .requests = {{2, 100, 100}, {3, 1, 800}}};
  validate(mixed);
  EXPECT_EQ(mixed.length(2), 800);
  EXPECT_EQ(query_count(mixed, Phase::prefill), 203);
  EXPECT_EQ(flops(mixed), (2 * 100 * 100 + 3 * 800) * 4 * 4 * 64);
  EXPECT_EQ(cache_rows(mixed), 2600 * 4);
}

}  // namespace
}  // namespace headroom
