#include <limits>
#include <random>
#include <set>

#include <gtest/gtest.h>

#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/fmha_plan.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

GpuLimits hopper() { return {"hopper", 90, 132, 232'448, 233'472, 80 * kGiB}; }
GpuLimits small_gpu() { return {"small", 120, 48, 101'376, 102'400, 16 * kGiB}; }

Problem random_decode(std::mt19937& random) {
  const auto between = [&](int64_t low, int64_t high) {
    return low + static_cast<int64_t>(random() % (high - low + 1));
  };
  const int64_t kv_heads = between(1, 4);
  Problem problem{.heads = {kv_heads * between(1, 20), kv_heads, 64 << between(0, 2)},
                  .batch = between(0, 3) == 0 ? between(1, 150) : between(1, 4),
                  .context = between(8, 1500),
                  .q_len = between(0, 1) == 0 ? 1 : between(1, 8),
                  .beams = between(0, 1) == 0 ? 1 : between(1, 9),
                  .generated = between(0, 130),
                  .window = between(0, 3) == 0 ? between(1, 300) : 0,
                  .reduce = static_cast<Reduce>(between(0, 3))};
  if (between(0, 1) == 0) {
    for (int64_t i = 0; i < problem.batch; ++i)
      problem.lengths.push_back(static_cast<int32_t>(between(1, problem.context)));
  }
  return problem;
}

/// Calls `visit(problem, plan)` on seeded decode plans, their schedules pointing at the host's table.
template <typename Visit>
void for_each_random_plan(Visit visit) {
  std::mt19937 random(11);
  for (int trial = 0; trial < 150; ++trial) {
    SCOPED_TRACE(trial);
    const Problem problem = random_decode(random);
    auto plan = std::get<DecodePlan>(
        (trial % 5 == 0 ? plan_combine : plan_decode)(problem, trial % 2 == 0 ? hopper() : small_gpu()));
    if (!plan.tiles_before.empty()) plan.geometry.schedule.tiles_before = plan.tiles_before.data();
    visit(problem, plan);
  }
}

TEST(Divisor, DividesExactlyUpToTheLargestInt) {
  constexpr int kLargest = std::numeric_limits<int>::max();
  std::mt19937 random(3);
  std::vector<int> values{1, 3, 7, kLargest - 1, kLargest};
  for (int bit = 1; bit < 31; ++bit) {
    values.insert(values.end(),
                  {(1 << bit) - 1, 1 << bit, (1 << bit) + 1, 1 + static_cast<int>(random() >> (32 - bit))});
  }
  for (const int value : values) {
    const Divisor divisor = value;
    const int last_multiple = kLargest / value * value;
    for (const int dividend :
         {0, value - 1, value, last_multiple - 1, last_multiple, kLargest, static_cast<int>(random() / 2)}) {
      ASSERT_EQ(dividend / divisor, dividend / value) << dividend << " / " << value;
      ASSERT_EQ(dividend % divisor, dividend % value) << dividend << " % " << value;
    }
  }
}

TEST(DecodePlan, OnlyAShortCallLeavesManyPlacesIdleToSpareItsMerge) {
  const auto shares = [](int64_t batch, int64_t context) {
    const Problem problem{
        .heads = {32, 8, 128}, .batch = batch, .context = context, .reduce = Reduce::streaming};
    return std::get<DecodePlan>(plan_decode(problem, hopper())).geometry.schedule.shares;
  };
  EXPECT_EQ(shares(24, 512), 192);
  EXPECT_EQ(shares(24, 2048), 264);
  EXPECT_EQ(shares(48, 2048), 264);
  EXPECT_EQ(shares(32, 2048), 256);
}

TEST(DecodePlan, AShortCallOnHopperMergesWithinAClusterAndHasNoWorkspace) {
  Problem problem{.heads = {32, 8, 128}, .context = 1024};
  const auto plan = std::get<DecodePlan>(plan_decode(problem, hopper()));
  ASSERT_EQ(plan.steps.size(), 1U);
  EXPECT_EQ(plan.steps[0].kernel, "decode_hopper<bf16, 128>");
  EXPECT_EQ(plan.steps[0].shape.grid, (Dim3{8, 8, 1}));
  EXPECT_EQ(plan.steps[0].cluster_blocks, 8);
  EXPECT_EQ(plan.workspace.total_bytes(), 0);

  problem.path = Path::portable;
  EXPECT_EQ(std::get<DecodePlan>(plan_decode(problem, hopper())).steps.at(0).cluster_blocks, 1);
}

TEST(DecodePlan, ALongCallWithABlockForEachSmLeavesNoRoomThereForTheNextCall) {
  const auto blocks_per_sm = [](int64_t context) {
    const auto plan =
        std::get<DecodePlan>(plan_decode({.heads = {32, 8, 128}, .context = context}, hopper()));
    EXPECT_EQ(plan.steps.at(0).shape.grid, (Dim3{16, 8, 1}));
    return hopper().shared_per_sm_bytes / (plan.steps.at(0).shape.shared_bytes() + kReservedSharedBytes);
  };
  EXPECT_EQ(blocks_per_sm(4096), 2);
  EXPECT_EQ(blocks_per_sm(32'768), 1);
}

// The merge takes a share without a tile to have stored nothing.
TEST(DecodePlan, NeverHasMoreSharesThanTiles) {
  for (const bool lengths_vary : {false, true}) {
    for (int64_t context = 1; context < 20'000; context += 97) {
      for (const auto& [window, chunked] : {std::pair{0, 0}, {3000, 0}, {0, 8192}}) {
        const Problem problem{.heads = {8, 1, 128},
                              .context = context,
                              .lengths_vary = lengths_vary,
                              .window = window,
                              .chunked = chunked};
        const DecodeSchedule schedule =
            std::get<DecodePlan>(plan_decode(problem, hopper())).geometry.schedule;
        ASSERT_LE(schedule.shares, schedule.total_tiles) << context;
      }
    }
  }
}

TEST(DecodePlan, TwoBlocksOfAClusterFitOnAnSm) {
  for (const int64_t head_size : {64, 128, 256}) {
    for (int64_t group = 1; group <= kMmaRows; ++group) {
      const auto plan =
          std::get<DecodePlan>(plan_decode({.heads = {group, 1, head_size}, .context = 512}, hopper()));
      EXPECT_LE(2 * (plan.steps.at(0).shape.shared_bytes() + kReservedSharedBytes),
                hopper().shared_per_sm_bytes);
    }
  }
}

TEST(DecodePlan, AStreamingMergeTakesNoMoreLanesThanItsPiecesOrTheGpuCanUse) {
  const auto lanes = [](Problem problem) {
    problem.reduce = Reduce::streaming;
    return int{std::get<DecodePlan>(plan_decode(problem, hopper())).geometry.merge_lanes};
  };
  EXPECT_EQ(lanes({.heads = {32, 8, 128}, .context = 256}), 4);
  EXPECT_EQ(lanes({.heads = {32, 8, 128}, .context = kMiB}), 16);
  EXPECT_EQ(lanes({.heads = {32, 8, 128}, .batch = 16, .context = 128}), 1);
  EXPECT_EQ(lanes({.heads = {16, 2, 256}, .batch = 8, .context = 32'768}), 2);
  // The longest request decides.
  std::vector<int32_t> lengths(100, 64);
  lengths.back() = 65'536;
  EXPECT_EQ(lanes({.heads = {32, 8, 128}, .batch = 100, .context = 65'536, .lengths = lengths}), 4);
}

TEST(DecodeSchedule, SharesCoverEveryTileAndNoSlotIsUsedTwice) {
  for_each_random_plan([](const Problem&, const DecodePlan& plan) {
    const DecodeSchedule& schedule = plan.geometry.schedule;
    ASSERT_EQ(schedule.share_begin(schedule.shares), schedule.total_tiles);
    std::set<int> slots;
    std::set<int> split_units;
    Unit unit = schedule.unit(0, 0);
    for (int share = 0; share < schedule.shares; ++share) {
      const int begin = schedule.share_begin(share);
      const int end = schedule.share_begin(share + 1);
      ASSERT_LT(begin, end);
      if (begin == unit.end_tile()) unit = schedule.unit_after(unit);
      ASSERT_EQ(schedule.number_of(schedule.unit_at(begin)), schedule.number_of(unit));
      for (;; unit = schedule.unit_after(unit)) {
        const Pieces pieces = schedule.pieces_of(unit);
        ASSERT_EQ(pieces.count == 1, unit.first_tile >= begin && unit.end_tile() <= end);
        if (pieces.count > 1 || plan.geometry.finish == Finish::store_all) {
          const int slot = schedule.slot(share, unit.first_tile >= begin);
          ASSERT_EQ(slot, schedule.slot(pieces, share - pieces.first_share));
          ASSERT_LT(slot, schedule.slots());
          ASSERT_TRUE(slots.insert(slot).second);
          split_units.insert(schedule.number_of(unit));
        }
        if (unit.end_tile() >= end) break;
      }
    }
    ASSERT_EQ(schedule.number_of(unit), schedule.units() - 1);
    ASSERT_TRUE(slots.empty() || plan.workspace.find(kPartialsRegion) != nullptr);

    std::multiset<int> at_sites;
    for (int site = 0; site < schedule.merge_sites(); ++site) {
      if (const Unit found = schedule.unit_at_site(site); found.tiles > 0)
        at_sites.insert(schedule.number_of(found));
    }
    for (const int number : split_units) ASSERT_EQ(at_sites.count(number), 1U);
  });
}

TEST(DecodeSchedule, EveryQueryRowIsInExactlyOneUnit) {
  for_each_random_plan([](const Problem& problem, const DecodePlan& plan) {
    const DecodeGeometry& geometry = plan.geometry;
    std::vector<int> seen(problem.sequences() * problem.q_len * problem.heads.q);
    for (int number = 0; number < geometry.schedule.units(); ++number) {
      for (int index = 0; index < geometry.rows.rows_per_unit; ++index) {
        const QueryRow row = geometry.rows.row(geometry.schedule.unit_numbered(number), index);
        if (row.exists) ++seen.at(row.offset);
      }
    }
    ASSERT_EQ(std::count(seen.begin(), seen.end(), 1), std::ssize(seen));
    ASSERT_LE(geometry.schedule.units() * int64_t{sizeof(uint32_t)}, counter_bytes(problem, small_gpu()));
  });
}

TEST(DecodePlan, OnlyFixedSplitsGrowWithTheContext) {
  const auto workspace_bytes = [](int64_t context, Reduce reduce) {
    return std::get<DecodePlan>(
               plan_decode({.heads = {16, 2, 256}, .context = context, .reduce = reduce}, hopper()))
        .workspace.total_bytes();
  };
  EXPECT_EQ(workspace_bytes(786'432, Reduce::shared), 16 * 12'288 * (4 * 256 + 8));
  EXPECT_EQ(workspace_bytes(4 * kMiB, Reduce::automatic), workspace_bytes(kMiB, Reduce::automatic));
  EXPECT_LT(workspace_bytes(4 * kMiB, Reduce::automatic), 16 * kMiB);
}

TEST(DecodePlan, RefusalsNameTheCause) {
  const auto reason = [](const Problem& problem, const GpuLimits& gpu) {
    return std::get<Refusal>(plan_decode(problem, gpu)).reason;
  };
  EXPECT_EQ(
      reason({.heads = {8, 8, 100}, .context = 9}, hopper()),
      "no decode kernel has head size 100; use multiples of 8 up to 256, or 512 for both keys and values");
  EXPECT_EQ(reason({.heads = {8, 8, 64}, .context = 9, .path = Path::hopper}, small_gpu()),
            "path hopper needs sm_90; this GPU is sm_120");
  EXPECT_EQ(reason({.heads = {8, 8, 64}, .context = 99, .q_len = 65}, hopper()),
            "decode takes at most 64 new tokens, not 65; use fmha");
}

TEST(KernelTable, EveryPortableKernelFits99KiB) {
  for (const DecodeConfig& config : kDecodeKernels) {
    if (config.kind == DecodeKind::latent_hopper) continue;
    const KvFormat widest =
        config.kind == DecodeKind::kvarn ? KvFormat{KvFormat::Kind::kvarn, 8, 8} : KvFormat{};
    EXPECT_LE(config.shared_bytes(widest), 99 * kKiB);
    EXPECT_GE(config.stages(widest), 2);
  }
  for (const FmhaConfig& config : kFmhaKernels)
    EXPECT_EQ(config.runs_on(small_gpu()), config.path == Path::portable);
}

TEST(FmhaSchedule, VisitsEveryTileOnceAndTheLongestOfASectionFirst) {
  for (const int section_heads : {1, 4, 15}) {
    const FmhaSchedule schedule{
        .batch = 5, .kv_heads = 3, .group = 2, .query_tiles = 7, .section_heads = section_heads};
    std::set<std::tuple<int, int, int>> seen;
    for (int item = 0; item < schedule.items(); ++item) {
      const FmhaWork work = schedule.work(item);
      ASSERT_TRUE(work.request < 5 && work.head < 6 && work.kv_head == work.head / 2 && work.tile >= 0 &&
                  work.tile < 7);
      seen.emplace(work.request, work.head, work.tile);
    }
    EXPECT_EQ(seen.size(), 5U * 6 * 7);
    EXPECT_EQ(schedule.work(2 * section_heads - 1).tile, 6);
    EXPECT_EQ(schedule.work(2 * section_heads).tile, 5);
  }
}

TEST(FmhaClaims, GiveEachClaimOnceAndEndOnTheLastDraw) {
  for (const int count : {5, 9, 15, 16, 41}) {
    const FmhaClaims claims{.count = count, .clusters = 5};
    std::multiset<int> seen;
    for (int i = 0; i < claims.first_free(); ++i) seen.insert(claims.fixed(i / 5, i % 5));
    for (int draw = 0; draw <= claims.last_draw(); ++draw) seen.insert(claims.first_free() + draw);
    for (int claim = 0; claim < count; ++claim) EXPECT_EQ(seen.count(claim), 1U);
    // Past the end there is one draw for each cluster, which stops it.
    EXPECT_EQ(std::distance(seen.lower_bound(std::max(count, claims.first_free())), seen.end()), 5);
  }
}

TEST(FmhaPlan, AFallbackSaysWhyAndAChosenPathNeverFallsBack) {
  Problem problem{.heads = {8, 8, 100}, .context = 1024, .q_len = 1024, .layout = Layout::packed};
  EXPECT_EQ(std::get<FmhaPlan>(plan_fmha(problem, hopper())).fallback,
            "no fused kernel serves bf16, head size 100, a causal mask on sm_90: falling back to unfused "
            "attention, which takes 92.5 MB of workspace");
  problem.path = Path::unfused;
  EXPECT_EQ(std::get<FmhaPlan>(plan_fmha(problem, hopper())).fallback, std::nullopt);
  problem.path = Path::portable;
  EXPECT_TRUE(std::holds_alternative<Refusal>(plan_fmha(problem, hopper())));
}

TEST(Problem, ChunksBoundWhatIsSeenAndComputed) {
  Problem problem{.heads = {1, 1, 64}, .context = 250, .chunked = 100};
  EXPECT_EQ(problem.visible_tokens(200), 100);
  EXPECT_EQ(problem.visible_tokens(201), 1);
  EXPECT_EQ(problem.most_visible_tokens(), 100);
  problem.q_len = 250;
  EXPECT_EQ(flops(problem), 4 * 64 * (100 * 100 + 100 * 100 + 50 * 50) / 2);
}

TEST(Problem, ARingOfPagesDoesNotGrowWithTheContext) {
  const auto pages = [](int64_t context) {
    return cache_rows({.heads = {1, 1, 64}, .context = context, .window = 128, .kept_tokens = 128}) / 64;
  };
  EXPECT_EQ(pages(100), 2);
  EXPECT_EQ(pages(129), 3);
  EXPECT_EQ(pages(kMiB), 3);
}

TEST(Problem, NonsenseIsAnInputError) {
  const Problem fine{.heads = {8, 2, 64}, .context = 100};
  EXPECT_NO_THROW(validate(fine));
  const std::vector<void (*)(Problem&)> faults{
      [](Problem& p) { p.batch = 0; },
      [](Problem& p) { p.heads.kv = 3; },
      [](Problem& p) { p.q_len = 101; },
      [](Problem& p) { p.page_tokens = 24; },
      [](Problem& p) { p.lengths = {101}; },
      [](Problem& p) { p.batch = p.context = 1 << 30; },
      [](Problem& p) { p.window = 8, p.mask = Mask::full; },
  };
  for (const auto fault : faults) {
    Problem problem = fine;
    fault(problem);
    EXPECT_THROW(validate(problem), InputError);
  }
}

TEST(TensorSizes, BeamsShareThePromptsWholePages) {
  const Problem problem{.heads = {8, 2, 64}, .context = 200, .beams = 4, .generated = 30};
  EXPECT_EQ(request_pages(problem, 200), 2 + 4 * 2);
  EXPECT_EQ(cache_bytes(problem), 10 * 64 * 2 * 64 * 2 * 2);
}

TEST(WorkspaceLayout, RegionsAreAlignedAndAShortOneIsNamed) {
  WorkspaceLayout layout;
  layout.add("a", 10);
  layout.add("b", 1500);
  EXPECT_EQ(layout.find("b")->offset, 256);
  EXPECT_EQ(layout.total_bytes(), 1756);
  EXPECT_EQ(layout.with_gaps(512).find("b")->offset, 1280);
  WorkspaceLayout demand;
  demand.add("b", 1501);
  EXPECT_EQ(layout.shortfall(demand), "the launch needs 1,501 B for 'b'; the workspace gives it 1,500 B");
  EXPECT_EQ(layout.with_gaps(512).shortfall(layout), std::nullopt);
}

TEST(Text, NumbersReadWell) {
  EXPECT_EQ(with_commas(-123'456), "-123,456");
  EXPECT_EQ(with_commas(1000), "1,000");
  EXPECT_EQ(readable_bytes(999'600), "1 MB");
  EXPECT_EQ(readable_bytes(13'388'350'208), "13.4 GB");
}

}  // namespace
}  // namespace headroom
