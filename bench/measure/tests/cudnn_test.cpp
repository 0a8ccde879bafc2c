#include "bench/measure/backends/cudnn.hpp"

#include <gtest/gtest.h>

#include "bench/measure/backends/cudnn_forms.hpp"
#include "bench/measure/measurement.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {
namespace {

TEST(CudnnForms, DecodeUnderAWindowIsGivenOnlyItsKeysAndNoMask) {
  const auto forms = cudnn_forms({.heads = {32, 8, 128}, .batch = 2, .context = 5000, .window = 1024});
  ASSERT_EQ(forms.size(), 2U);
  for (const CudnnForm& form : forms) {
    EXPECT_EQ(form.first_key, 3976);
    EXPECT_EQ(form.kv_dims, (std::array<int64_t, 3>{2, 8, 1024}));
    EXPECT_EQ(form.kv_strides.at(1), 5000);
    EXPECT_FALSE(form.causal);
  }
  EXPECT_EQ(forms.back().q_dims, (std::array<int64_t, 3>{2, 8, 4}));
}

TEST(CudnnForms, SeveralNewTokensKeepTheirMask) {
  const auto forms = cudnn_forms({.heads = {32, 8, 128}, .context = 5000, .q_len = 4, .window = 1024});
  ASSERT_EQ(forms.size(), 1U);
  EXPECT_EQ(forms.front().first_key, 5000 - 1027);
  EXPECT_TRUE(forms.front().causal);
  EXPECT_EQ(forms.front().window, 1024);
}

TEST(CudnnLibrary, LoadsWithoutAGpu) {
  if (!cudnn_version()) GTEST_SKIP() << "this build has no cuDNN";
  EXPECT_GE(std::stoi(*cudnn_version()), 9);
}

class Cudnn : public GpuTest {
 protected:
  void SetUp() override {
    if (!cudnn_version()) GTEST_SKIP() << "this build has no cuDNN";
    GpuTest::SetUp();
  }

  Row run(Case c) {
    if (!card_) card_.emplace(0, Defects{}, true);
    c.backend = "cudnn";
    Row row = measure(*card_, card_->backend(c), c, [](int64_t /*count*/, const auto& sample) { sample(); });
    EXPECT_EQ(row.status, Status::ok) << row.name << ": " << row.message;
    return row;
  }

 private:
  std::optional<Card> card_;
};

TEST_F(Cudnn, IsRightWithAndWithoutAWindow) {
  for (const auto& [op, q_len, window] :
       {std::tuple{Op::decode, 1, 0}, {Op::decode, 1, 100}, {Op::decode, 3, 100}, {Op::fmha, 300, 100}}) {
    run({.op = op,
         .model = {.attention_layers = {{.call = {.heads = {8, 2, 128}, .window = window}}}},
         .problem = {.batch = 2, .context = 700},
         .q_len = q_len});
  }
}

TEST_F(Cudnn, IsRightWithEachOptionThatItDeclares) {
  for (const auto& option : std::vector<std::function<void(Problem&)>>{
           [](Problem& p) { p.scores.sinks = true; }, [](Problem& p) { p.scores.softcap = 5; },
           [](Problem& p) { p.lse = true; }}) {
    run({.op = Op::fmha,
         .model = parse_geometry("8/2/128"),
         .problem = {.batch = 2, .context = 700},
         .overrides = {option}});
  }
  run({.op = Op::fmha, .model = parse_geometry("8/2/192/128"), .problem = {.batch = 2, .context = 700}});
}

TEST_F(Cudnn, IsRightInFp8WithItsOwnScalesAndOutput) {
  if (gpu().sm != kHopperSm) GTEST_SKIP() << "this is tested on Hopper";
  if (const std::string version = *cudnn_version();
      version.starts_with("9.") && std::stoi(version.substr(2)) < 19)
    GTEST_SKIP()
        << "the FP8 output of cuDNN 9.14 changes from run to run, and 9.19 is the oldest known to be right";
  for (const char* heads : {"32/8/128", "16/2/256"}) {
    const Row row = run({.op = Op::fmha,
                         .model = parse_geometry(heads),
                         .problem = {.batch = 16, .context = 1024, .fp8_inputs = true}});
    EXPECT_GT(row.counters.at("quantisation_error"), 0.01);
    EXPECT_EQ(std::ranges::count(row.notes, "cudnn was given one scale for each tensor"), 1);
  }
}

TEST_F(Cudnn, TriesMoreEnginesThanItsFirstHeuristicOffers) {
  const Row row =
      run({.op = Op::fmha, .model = parse_geometry("32/32/64"), .problem = {.batch = 4, .context = 4096}});
  EXPECT_GT(row.counters.at("engines"), row.counters.at("heuristic_a_engines"));
  EXPECT_GE(row.counters.at("heuristic_a_engines"), 1);
}

}  // namespace
}  // namespace headroom
