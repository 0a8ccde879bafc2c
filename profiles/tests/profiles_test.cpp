#include <algorithm>
#include <numeric>
#include <random>

#include <gtest/gtest.h>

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

}  // namespace
}  // namespace headroom
