#include <algorithm>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

#include "profiles/busy_time.hpp"
#include "profiles/gpus.hpp"
#include "profiles/kernel_name.hpp"
#include "profiles/launch_log.hpp"
#include "profiles/memory_ledger.hpp"

namespace headroom {
namespace {

using Kind = MemoryEvent::Kind;

std::optional<Limit> broken(const LaunchShape& shape, const KernelFacts& facts = {}) {
  return diagnose("k", shape, load_gpu("h100"), facts).broken_limit;
}

TEST(Diagnosis, EachLimitIsExact) {
  EXPECT_EQ(broken({.static_shared_bytes = 1024, .dynamic_shared_bytes = 48'128}), std::nullopt);
  EXPECT_EQ(broken({.static_shared_bytes = 1024, .dynamic_shared_bytes = 48'129}), Limit::shared_memory);
  EXPECT_EQ(broken({.dynamic_shared_bytes = 232'448, .opted_in = true}), std::nullopt);
  EXPECT_EQ(broken({.static_shared_bytes = 1, .dynamic_shared_bytes = 232'448, .opted_in = true}),
            Limit::shared_memory);
  EXPECT_EQ(broken({.grid = {kMaxGridX, 65'535, 65'535}, .block = {16, 1, 64}}), std::nullopt);
  EXPECT_EQ(broken({.grid = {1, 65'536, 1}}), Limit::grid);
  EXPECT_EQ(broken({.grid = {0, 1, 1}}), Limit::grid);
  EXPECT_EQ(broken({.block = {1025, 1, 1}}), Limit::block);
  EXPECT_EQ(broken({.block = {1, 1, 65}}), Limit::block);
  EXPECT_EQ(broken({.block = {1024, 1, 1}}, {.registers = 64}), std::nullopt);
  EXPECT_EQ(broken({.block = {1024, 1, 1}}, {.registers = 65}), Limit::registers);
  // Nine warps are counted as twelve.
  EXPECT_EQ(broken({.block = {288, 1, 1}}, {.registers = 168}), std::nullopt);
  EXPECT_EQ(broken({.block = {288, 1, 1}}, {.registers = 169}), Limit::registers);
}

TEST(Diagnosis, AnOptInThatWasTooSmallIsTheLimit) {
  EXPECT_EQ(diagnose("k", {.dynamic_shared_bytes = 70'000, .opted_in = true}, load_gpu("h100"),
                     {.dynamic_limit_bytes = 65'536})
                .reason,
            "k asks for 70,000 B of shared memory; the limit that it opted in to is 65,536 B");
}

TEST(Diagnosis, AMarginIsExactlyTheRoomLeft) {
  std::mt19937 random(3);
  const auto up_to = [&](int64_t most) { return static_cast<int64_t>(random() % most) + 1; };
  for (const std::string_view name : built_in_gpu_names()) {
    const GpuLimits gpu = load_gpu(name);
    for (int trial = 0; trial < 50; ++trial) {
      const LaunchShape shape{
          {up_to(1000), up_to(65'535), 1}, {up_to(1024), 1, 1}, up_to(9000), up_to(40'000), trial % 2 == 0};
      const Margins margins = diagnose("k", shape, gpu).margins;
      for (const int64_t past : {0, 1}) {
        const auto expect = [&](LaunchShape grown, Limit limit) {
          EXPECT_EQ(diagnose("k", grown, gpu).broken_limit, past == 1 ? std::optional(limit) : std::nullopt);
        };
        LaunchShape grown = shape;
        grown.dynamic_shared_bytes += margins.shared_bytes + past;
        expect(grown, Limit::shared_memory);
        grown = shape;
        grown.grid.y += margins.grid_blocks + past;
        expect(grown, Limit::grid);
        grown = shape;
        grown.block.x += margins.block_threads + past;
        expect(grown, Limit::block);
      }
    }
  }
}

TEST(KernelName, DropsWhatPeopleDoNotWrite) {
  EXPECT_EQ(kernel_name("_ZN8headroom14combine_sharedENS_12DecodeParamsE"), "combine_shared");
  EXPECT_EQ(kernel_name("_ZN8headroom13fmha_portableINS_4fp16ELi128EEEvNS_10FmhaParamsE"),
            "fmha_portable<fp16, 128>");
  EXPECT_EQ(kernel_name("_ZN2at1kEPFviE"), "at::k");
  EXPECT_EQ(kernel_name("f"), "f");
  EXPECT_EQ(kernel_name("_Z!"), "_Z!");
}

TEST(LaunchLog, FoldsAlikeLaunchesAndOrdersByFirstStart) {
  LaunchLog log;
  log.add(RefusedLaunch{.symbol = "a", .shape = {.grid = {1, 70'000, 1}}, .error = "cudaErrorInvalidValue"});
  log.add(KernelRun{.symbol = "a", .registers = 32, .start_ns = 5000, .end_ns = 6000});
  log.add(KernelRun{.symbol = "b", .start_ns = 9000, .end_ns = 9500});
  log.add(KernelRun{.symbol = "b", .start_ns = 1000, .end_ns = 2000});
  const std::vector<LaunchRecord> records = log.records(load_gpu("h100"));
  ASSERT_EQ(records.size(), 3U);
  EXPECT_EQ(records[0].kernel, "b");
  EXPECT_EQ(records[0].count, 2);
  EXPECT_DOUBLE_EQ(records[0].gpu_seconds.value_or(0), 1.5e-6);
  EXPECT_EQ(records[1].registers, 32);
  EXPECT_EQ(records[2].diagnosis.broken_limit, Limit::grid);
  EXPECT_EQ(records[2].gpu_seconds, std::nullopt);
}

TEST(MemoryLedger, MappedMemoryLivesUntilReleasedAndUnmapped) {
  MemoryLedger ledger;
  for (const uint64_t handle : {1, 2}) {
    ledger.apply({Kind::create, 0, 100, handle});
    ledger.apply({Kind::map, 1000 + 100 * handle, 100, handle});
  }
  ledger.apply({Kind::release, 0, 0, 1});
  EXPECT_EQ(ledger.live_bytes(), 200);
  ledger.apply({Kind::unmap, 1100, 200});
  EXPECT_EQ(ledger.live_bytes(), 100);
  ledger.apply({Kind::release, 0, 0, 2});
  EXPECT_EQ(ledger.live_bytes(), 0);
  EXPECT_EQ(ledger.peak_bytes(), 200);
}

TEST(MemoryLedger, AgreesWithAPlainArrayOnSeededHistories) {
  std::mt19937 random(9);
  for (int history = 0; history < 20; ++history) {
    MemoryLedger ledger;
    std::vector<int64_t> sizes(12);
    std::vector<int64_t> at_peak;
    int64_t peak = 0;
    for (int step = 0; step < 200; ++step) {
      const uint64_t address = random() % sizes.size();
      sizes[address] = random() % 2 == 0 ? 0 : static_cast<int64_t>(random() % 50) + 1;
      ledger.apply({sizes[address] == 0 ? Kind::free : Kind::allocate, address, sizes[address]});
      ledger.apply({Kind::fail, 0, 1 << 20});
      const int64_t live = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
      ASSERT_EQ(ledger.live_bytes(), live);
      if (live > peak) std::tie(peak, at_peak) = std::pair(live, sizes);
    }
    std::erase(at_peak, 0);
    std::sort(at_peak.rbegin(), at_peak.rend());
    at_peak.resize(std::min(at_peak.size(), MemoryLedger::kLargestKept));
    EXPECT_EQ(ledger.peak_bytes(), peak);
    EXPECT_EQ(ledger.largest_at_peak(), at_peak);
    EXPECT_EQ(ledger.failures().at(1 << 20), 200);
  }
}

TEST(Diagnosis, NamesTheLimitsThatAKernelSetsForItself) {
  const auto reason = [](const LaunchShape& shape, const KernelFacts& facts) {
    return diagnose("k", shape, load_gpu("h100"), facts).reason;
  };
  EXPECT_EQ(broken({.block = {128}}, {.max_block_threads = 128}), std::nullopt);
  EXPECT_EQ(broken({.block = {129}}, {.max_block_threads = 128}), Limit::block);
  EXPECT_EQ(reason({.block = {256}}, {.max_block_threads = 128}),
            "k asks for a block of 256 threads; the kernel allows 128, by its __launch_bounds__");
  EXPECT_EQ(broken({.block = {1024}}, {.registers = 128, .max_block_threads = 512}), Limit::registers);
  EXPECT_EQ(broken({.grid = {528}}, {.resident_blocks = 528}), std::nullopt);
  EXPECT_EQ(broken({.grid = {529}}, {.resident_blocks = 528}), Limit::cooperative);
  EXPECT_EQ(broken({.grid = {8, 4}}, {.cluster = Dim3{4, 2}, .max_cluster_blocks = 8}), std::nullopt);
  EXPECT_EQ(broken({.grid = {8, 4}}, {.cluster = Dim3{4, 4}, .max_cluster_blocks = 8}), Limit::cluster);
  EXPECT_EQ(broken({.grid = {9}}, {.cluster = Dim3{2}, .max_cluster_blocks = 8}), Limit::cluster);
  EXPECT_EQ(reason({}, {.lacks_image = true}), "k has no code that this GPU can run; compile it for sm_90");
}

TEST(TensorMap, NamesTheRuleThatIsBroken) {
  const auto explain = [](auto change) {
    TensorMapRequest map{.address = 4096,
                         .rank = 2,
                         .element_bytes = 2,
                         .swizzle_bytes = 128,
                         .extents = {64, 64},
                         .stride_bytes = {128},
                         .box = {64, 8},
                         .has_box = true};
    change(map);
    return explain_refusal(map).substr(std::string_view("a TMA descriptor asks for ").size());
  };
  EXPECT_TRUE(explain([](auto& map) {
                map.stride_bytes[0] = INT32_MIN;
              }).starts_with("a stride of -2,147,483,648 B"));
  EXPECT_TRUE(explain([](auto& map) { map.stride_bytes[0] = 136; }).starts_with("a stride of 136 B"));
  EXPECT_TRUE(explain([](auto& map) { map.address += 8; }).starts_with("the address 0x1008"));
  EXPECT_TRUE(explain([](auto& map) { map.extents[1] = 0; }).starts_with("0 elements along dimension 1"));
  EXPECT_TRUE(explain([](auto& map) { map.box[1] = 257; }).starts_with("a box of 257"));
  EXPECT_TRUE(explain([](auto& map) { map.box[0] = 128; }).starts_with("box rows of 256 B; its swizzle"));
  EXPECT_TRUE(explain([](auto& map) { map.rank = 6; }).starts_with("6 dimensions"));
}

TEST(MemoryLedger, AContextTakesItsOwnAllocationsWithIt) {
  MemoryLedger ledger;
  ledger.apply({.kind = Kind::allocate, .address = 1, .bytes = 100, .context = 7});
  ledger.apply({.kind = Kind::allocate, .address = 2, .bytes = 20, .context = 8});
  ledger.apply({.kind = Kind::allocate, .address = 3, .bytes = 3, .pooled = true});
  ledger.apply({.kind = Kind::end_context, .context = 7});
  EXPECT_EQ(ledger.live_bytes(), 23);
  EXPECT_EQ(ledger.pooled_bytes(), 3);
}

TEST(BusyTime, AgreesWithAPlainArrayOnSeededIntervals) {
  std::mt19937 random(3);
  std::vector<std::pair<uint64_t, uint64_t>> kernels(5 * BusyTime::kKeptIntervals);
  for (uint64_t i = 0; i < kernels.size(); ++i) kernels[i] = {10 * i, 10 * i + random() % 14};
  std::vector<char> is_busy(kernels.back().first + 14);
  for (const auto& [start, end] : kernels) std::fill(&is_busy[start], &is_busy[end], 1);
  constexpr std::ptrdiff_t kBufferRecords = 4096;
  for (auto first = kernels.begin(); first != kernels.end(); first += kBufferRecords)
    std::shuffle(first, first + kBufferRecords, random);

  BusyTime busy;
  for (const auto& [start, end] : kernels) busy.add(start, end);
  EXPECT_DOUBLE_EQ(busy.seconds(), static_cast<double>(std::count(is_busy.begin(), is_busy.end(), 1)) * 1e-9);
}

// nvidia-smi counts what the driver keeps for itself. A plan needs what CUDA can allocate, which is less.
TEST(BuiltInGpus, HaveLessMemoryThanNvidiaSmiShows) {
  const std::map<std::string, int64_t> shown_mib{
      {"a100", 40'960},  {"l4", 23'034},    {"l40s", 46'068},     {"rtx-4090", 24'564},    {"h100", 81'559},
      {"h200", 143'771}, {"b200", 183'359}, {"rtx-5090", 32'607}, {"rtx-pro-6000", 97'887}};
  for (const auto& [name, mib] : shown_mib) {
    EXPECT_LT(load_gpu(name).memory_bytes, (mib - 300) * kMiB) << name;
    EXPECT_GT(load_gpu(name).memory_bytes, (mib - 800) * kMiB) << name;
  }
}

}  // namespace
}  // namespace headroom
