// What a recording says of where its memory went, why the GPU waited and which attention ran.

#include "analysis/compare/compare.hpp"
#include "analysis/present/recording_text.hpp"
#include "analysis/result/call_site.hpp"
#include "analysis/tests/recorded_fixture.hpp"
#include "analysis/tests/schema_check.hpp"
#include "analysis/text/short_names.hpp"

namespace headroom {
namespace {

class Explained : public Recorded {
 protected:
  static constexpr uint64_t kMillisecond = 1'000'000;

  /// The stack of that line of the user's program.
  StackId line(int number) {
    send(StackFrame{static_cast<StackId>(number), 0, "forward", "/home/me/model.py", number});
    return number;
  }
  void segment(uint64_t at, int64_t bytes) {
    reserved_bytes_ += bytes;
    send(MemoryEvent{.kind = MemoryEvent::Kind::allocate,
                     .address = at,
                     .bytes = bytes,
                     .cache = FrameworkCache::pytorch});
  }
  void tensor(uint64_t at, int64_t bytes, int made_at = 1) {
    send(TensorEvent{at, bytes, reserved_bytes_, line(made_at)});
  }

  static std::string summary_of(const Result& result) {
    std::ostringstream text;
    print_recording(result, text);
    return text.str();
  }

 private:
  int64_t reserved_bytes_ = 0;
};

TEST_F(Explained, EachLayerHasItsOwnPeakThoughTheyShareASegment) {
  segment(kGiB, 10 * kMiB);
  tensor(kGiB, kMiB, 5);
  for (const int layer : {0, 1}) {
    push("layer:" + std::to_string(layer));
    if (layer == 0) segment(2 * kGiB, 100 * kMiB);
    tensor(2 * kGiB, (60 - layer) * kMiB, 20 + layer);
    tensor(2 * kGiB, -(60 - layer) * kMiB);
    pop();
  }
  const Result result = finish();
  const Row& run = result.rows.at(0);
  EXPECT_EQ(run.counters.at("tensor_peak_bytes"), 61 * kMiB);
  EXPECT_EQ(run.counters.at("occupied_peak_bytes"), 110 * kMiB);
  EXPECT_EQ(result.rows.at(2).counters.at("tensor_peak_bytes"), 59 * kMiB);
  EXPECT_EQ(result.rows.at(2).workspace_peak_bytes, 0);
  EXPECT_EQ(*find_param(result.rows.at(2).params, "layer"), ParamValue(int64_t{1}));
  ASSERT_EQ(run.explanation.peak_owners.size(), 2U);
  EXPECT_EQ(call_site(run.explanation.peak_owners[0].stack), "model.py:20 in forward");
  EXPECT_EQ(std::ranges::max(run.explanation.timeline->tensor_bytes), 61 * kMiB);
  EXPECT_EQ(run.explanation.site_peaks.at("model.py:21 in forward"), 60 * kMiB);
  EXPECT_EQ(collect(run.explanation.tensor_trace, &TracedTensor::freed_before),
            (std::vector<std::size_t>{SIZE_MAX, 2, 3}));
}

TEST(Shortage, IsDemandOnlyIfEvenTheUnusedMemoryWouldNotDo) {
  EXPECT_EQ(cause_of(CacheShortage{8 * kGiB, 75 * kGiB, 77 * kGiB, 2 * kGiB}), ShortageCause::demand);
  EXPECT_EQ(cause_of(CacheShortage{8 * kGiB, 68 * kGiB, 74 * kGiB, 5 * kGiB}), ShortageCause::fragmentation);
  EXPECT_EQ(cause_of(CacheShortage{8 * kGiB, 4 * kGiB, 5 * kGiB, 70 * kGiB}), ShortageCause::limit);
}

TEST(Growth, ALeakIsMeasuredAndWarmUpStepsAndSawteethAreNot) {
  const auto rate_of = [](int64_t visits, const auto& level) {
    GrowthTracker tracker;
    MemoryLedger memory;
    for (int64_t visit = 0; visit < visits; ++visit) {
      memory.apply({MemoryEvent::Kind::allocate, 1, kGiB + level(visit)});
      tracker.end_visit(memory);
    }
    return tracker.growth().value_or(MemoryGrowth{-1}).bytes_per_visit;
  };
  for (const int64_t visits : {8, 100, 5000}) {
    EXPECT_NEAR(rate_of(visits, [](int64_t n) { return n * 2 * kMiB + (n > 0 ? kGiB : 0); }), 2 * kMiB, 1);
    EXPECT_EQ(rate_of(visits, [&](int64_t n) { return n > visits / 2 ? kGiB : 0; }), 0);
    EXPECT_EQ(rate_of(visits, [&](int64_t n) { return n % (visits / 4) * kMiB; }), 0);
  }
  EXPECT_NEAR(rate_of(400, [](int64_t n) { return n / 16 * 32 * kMiB; }), 2 * kMiB, 0.05 * 2 * kMiB);
  EXPECT_EQ(rate_of(3, [](int64_t n) { return n; }), -1);
}

TEST_F(Explained, GrowthNamesTheLineThatHoldsItAndFailsAComparison) {
  tensor(1, kGiB, 3);
  for (int step = 0; step < 20; ++step) {
    push("step");
    tensor(100 + step, 2 * kMiB, 12);
    pop();
  }
  const Result leaky = finish();
  EXPECT_TRUE(
      holds(summary_of(leaky),
            "grows by 2.1 MB with each visit to 'step'; the largest part is allocated at model.py:12"));
  const auto changes = [&](std::optional<double> base_bytes) {
    Row row = leaky.rows.at(1);
    std::array<Side, 2> sides;
    sides[1].add_row(row);
    base_bytes ? void(row.counters["growth_bytes_per_visit"] = *base_bytes)
               : void(row.counters.erase("growth_bytes_per_visit"));
    sides[0].add_row(row);
    for (Side& side : sides) side.end_file({.context = leaky.context});
    return collect(compare(sides[0], sides[1], {}).cases.at(0).findings, &Finding::change);
  };
  EXPECT_EQ(changes(0), std::vector{Change::more_memory});
  EXPECT_EQ(changes(2 * kMiB), std::vector<Change>{});
  EXPECT_EQ(changes(std::nullopt), std::vector{Change::unsure});
}

TEST_F(Explained, IdleTimeIsChargedToWhatTheHostWasDoing) {
  for (int step = 0; step < 6; ++step) {
    push("token");
    now_ns += step == 0 ? 1000 * kMillisecond : 4 * kMillisecond;
    send(ModuleLoaded{});
    now_ns += 3 * kMillisecond;
    send(SlowCall{HostWork::allocating, 2 * kMillisecond});
    launch("k", 2 * kMillisecond);
    held_back.back().start_ns += kMillisecond;
    held_back.back().end_ns += kMillisecond;
    pop();
    now_ns += 50 * kMillisecond;
  }
  const Result result = finish({}, "token");
  EXPECT_NEAR(result.rows.at(1).counters.at("gpu_idle_share"), 0.8, 1e-4);
  EXPECT_TRUE(holds(summary_of(result),
                    "'token' is bound by the host: the GPU is idle for 80% of a visit's 10 ms (40% loading "
                    "and compiling modules, 20% allocating, 10% "));
  EXPECT_TRUE(holds(summary_of(result), "'token' loads a new module at each visit"));
}

TEST_F(Explained, AHostThatRunsAheadOfTheGpuLeavesItNoIdleTime) {
  for (uint64_t step = 0; step < IdleClock::kQueued / 3; ++step) {
    push("token");
    if (step % 16 == 0) send(ModuleLoaded{});
    launch("k", 0);
    pop();
    held_back.back().start_ns = 100 + step * kMillisecond;
    held_back.back().end_ns = 100 + (step + 1) * kMillisecond;
    send(held_back.back());
    held_back.clear();
  }
  const Result result = finish({}, "token");
  EXPECT_LT(result.rows.at(1).counters.at("gpu_idle_share"), 1e-3);
  EXPECT_TRUE(holds(summary_of(result), "loads a new module at each 16th visit"));
}

TEST_F(Explained, LostKernelsAreNotTakenForIdleTime) {
  push("token");
  launch("k");
  pop();
  held_back.clear();
  EXPECT_FALSE(finish().rows.at(1).counters.contains("gpu_idle_share"));
}

TEST_F(Explained, UnfusedAttentionIsCountedButASamplersSoftmaxIsNot) {
  push("eager");
  launch("nvjet_tst_128x64");
  launch("vectorized_elementwise_kernel");
  tensor(1, kMiB, 31);
  for (const char* kernel : {"cunn_SoftMaxForward", "elementwise_kernel", "sm90_xmma_gemm"}) launch(kernel);
  pop();
  push("fused");
  for (const char* kernel : {"flash_fwd_kernel", "cudnn_generated_fort_native_sdpa_sm90_flash_fprop",
                             "nvjet_tst_128x64", "cunn_SoftMaxForward", "gatherTopK", "nvjet_tst_128x64"})
    launch(kernel);
  pop();
  push("unknown");
  launch("my_attention");
  pop();
  const Result result = finish();
  EXPECT_EQ(collect(result.rows, &Row::fallbacks),
            (std::vector<std::optional<int64_t>>{1, 1, 0, std::nullopt}));
  EXPECT_EQ(collect(result.rows.at(2).explanation.attention, &AttentionUse::path),
            (std::vector<std::string>{"FlashAttention", "cuDNN"}));
  EXPECT_TRUE(holds(summary_of(result), "unfused kernels 1 time at model.py:31 in forward"));
}

TEST_F(Explained, EverythingSurvivesAFileAndHostileNamesStayText) {
  send(StackFrame{7, 0, kHostileName, kHostileName, 1});
  for (int step = 0; step < 5; ++step) {
    push("step");
    send(TensorEvent{1U + step, kMiB, kGiB, 7});
    launch("fmha_cutlassF_bf16");
    pop();
  }
  send(TensorFailure{{kGiB, kMiB, kGiB, 0}, 7});
  send(RefusedLaunch{.symbol = "k", .error = "cudaErrorInvalidValue", .was_awaited = false, .stack = 7});
  send(DeviceFault{"cudaErrorIllegalAddress", 7});
  const Result result = finish();
  EXPECT_EQ(summary_of(result).find('\x1b'), std::string::npos);
  const Scratch scratch;
  scratch.write("r.json", text_of(result));
  EXPECT_EQ(text_of(read_result(scratch / "r.json")), text_of(result));
  for (const char* key :
       {"peak_owners", "memory_timeline", "growth_stack", "fault_stack", "shortage", "idle", "attention"})
    EXPECT_TRUE(holds(text_of(result), key));
  EXPECT_EQ(schema_faults(text_of(result)), "");
}

TEST(CallSite, SkipsTheFrameworkAndNamesBothThePackageAndTheUser) {
  const Frame torch{"softmax", "/v/lib/python3.12/site-packages/torch/nn/functional.py", 9};
  const Frame package{"attend", "/v/lib/python3.12/site-packages/transformers/llama.py", 20};
  const Frame user{"main", "/home/me/run.py", 4};
  EXPECT_EQ(call_site({torch, package, torch, user}), "llama.py:20 in attend, from run.py:4 in main");
  EXPECT_EQ(call_site({torch, user, package}), "run.py:4 in main");
  EXPECT_EQ(call_site({{"cudaMalloc", "", 0, "/app", 16}, {"load()", "", 0, "/app", 32}}),
            "app+0x20 in load()");
}

TEST(ShortNames, NamesThatDifferOnlyInTheMiddleStayApart) {
  const auto kernel = [](const char* functor) {
    return std::string(60, 'a') + '<' + functor + '>' + std::string(60, 'z');
  };
  const std::vector names{kernel("MulFunctor"), kernel("AddFunctor"), kernel("MulFunctor")};
  const std::vector<std::string> shown = short_names(names, 40);
  EXPECT_TRUE(holds(shown[0], "MulFunctor"));
  EXPECT_TRUE(holds(shown[1], "AddFunctor"));
  EXPECT_EQ(shown[0], shown[2]);
  EXPECT_LE(shown[0].size(), 40U);
}

TEST(RangeAxes, OnlyKeyValuePartsCount) {
  EXPECT_EQ(range_params("aten::mm 12:30 n:64,kind:flash/n:2 end:").size(), 3U);
  EXPECT_EQ(with_open_axis("attend len:8 n:64", "n"), "attend len:8 n:*");
}

}  // namespace
}  // namespace headroom
