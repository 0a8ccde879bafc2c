#include "kernels/plan/mixed_plan.hpp"

#include <random>
#include <set>

#include <gtest/gtest.h>

#include "kernels/plan/tensor_sizes.hpp"

namespace headroom {
namespace {

const GpuLimits kMixedGpu{
    .sm = 90, .sm_count = 132, .shared_opt_in_bytes = 232'448, .shared_per_sm_bytes = 233'472};

MixedPlan mixed_plan_of(const Problem& problem) {
  return std::get<MixedPlan>(plan_mixed(problem, kMixedGpu));
}

TEST(MixedPlans, EveryTileIsListedOnceAndEveryKeyHasOneShare) {
  std::mt19937 random(1);
  for (int round = 0; round < 40; ++round) {
    const auto draw = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
    const int64_t prompt = 16 + draw(3000);
    const int64_t decoders = draw(200);
    const MixedPlan plan = mixed_plan_of(with_requests(
        {.heads = {32, 8, 128}}, {{decoders, 1, draw(20'000)}, {1, 0, 0}, {2, prompt, prompt + draw(9000)}}));

    const std::vector<int32_t>& list = plan.prefill->work_list;
    std::set<std::array<int, 3>> items;
    for (int item = 0; item < 2 * list.front(); ++item) {
      const FmhaWork work = FmhaWorkList{list.data()}.work(item, plan.prefill->geometry.schedule);
      ASSERT_TRUE(work.request > decoders && work.tile * int64_t{128} < prompt &&
                  work.head / 4 == work.kv_head);
      ASSERT_TRUE(items.insert({work.request, work.head, work.tile}).second);
    }
    EXPECT_EQ(std::ssize(items), ceil_div<int64_t>(prompt, 128) * 2 * 32);

    DecodeSchedule schedule = plan.decode->geometry.schedule;
    schedule.tiles_before = plan.decode->tiles_before.data();
    ASSERT_LE(schedule.shares_in_use(), schedule.shares);
    ASSERT_EQ(schedule.share_begin(schedule.shares_in_use()), schedule.total_tiles);
    for (int share = 0; share < schedule.shares_in_use(); ++share) {
      ASSERT_EQ(schedule.share_of(schedule.share_begin(share)), share);
      ASSERT_EQ(schedule.share_of(schedule.share_begin(share + 1) - 1), share);
    }
  }
}

TEST(MixedPlans, PrefillKeepsMoreSmsAsItHasMoreOfTheWork) {
  const auto clusters = [](int64_t prompt, int64_t decoders) {
    return mixed_plan_of(with_requests({.heads = {32, 8, 128}}, {{1, prompt, prompt}, {decoders, 1, 8192}}))
        .prefill->work_list.at(1);
  };
  EXPECT_LT(clusters(2048, 64), clusters(8192, 16));
  EXPECT_LT(clusters(8192, 16), clusters(8192, 1));
  EXPECT_LE(clusters(8192, 1), 66);
}

TEST(MixedPlans, AShortPromptDoesNotPadTheDecoders) {
  const auto decode_tokens = [](const RequestRun& other) {
    return bounds_of(with_requests({.heads = {32, 8, 128}}, {{100, 1, 4096}, other})).decode_tokens;
  };
  EXPECT_EQ(decode_tokens({1, 12, 300}), 1);
  EXPECT_EQ(decode_tokens({1, 12, 300'000}), 12);
  EXPECT_EQ(decode_tokens({50, 4, 4096}), 4);
  EXPECT_EQ(decode_tokens({1, 17, 300'000}), 1);
}

TEST(MixedPlans, SharesOfEqualDecodersKeepToTheirEdges) {
  const auto shares = [](const std::vector<RequestRun>& requests) {
    MixedPlan plan = mixed_plan_of(with_requests({.heads = {32, 8, 128}}, {{100, 1, 1024}}));
    schedule_batch(plan, requests);
    DecodeSchedule schedule = plan.decode->geometry.schedule;
    schedule.tiles_before = plan.decode->tiles_before.data();
    return schedule.shares_in_use();
  };
  EXPECT_EQ(shares({{64, 1, 256}}), 64 * 8 / 2);
  EXPECT_EQ(shares({{63, 1, 256}, {1, 1, 1024}}), 2 * kMixedGpu.sm_count);
}

TEST(MixedPlans, ASharedPrefixIsStoredAndCountedOnce) {
  const Problem problem = with_requests({.heads = {32, 8, 128}, .prefix = 32'768}, {{64, 1, 33'024}});
  constexpr int64_t kBytes = int64_t{32'768 + 64 * 256} * 4096;
  EXPECT_EQ(cache_bytes(problem), kBytes);
  EXPECT_EQ(unique_bytes(problem, Phase::prefill), kBytes + activation_bytes(problem, Phase::prefill));
  EXPECT_EQ(mixed_plan_of(problem).decode->geometry.schedule.total_tiles, 64 * 8 * 256 / 64);
}

}  // namespace
}  // namespace headroom
