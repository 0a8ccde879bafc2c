// The harness against backends that are wrong on purpose, and the upstream defects end to end.

#include <gtest/gtest.h>

#include "bench/cases/model.hpp"
#include "bench/measure/backends/built_in.hpp"
#include "bench/measure/measurement.hpp"
#include "kernels/tests/gpu_test.hpp"
#include "profiles/other_tools.hpp"

namespace headroom {
namespace {

/// The built-in backend with a fault: its problem is altered, or something follows each of its runs.
struct Sabotage {
  std::function<void(Problem&)> alter = [](Problem&) {};
  std::function<void(const AttentionTensors&, const Workspace&, cudaStream_t)> after = [](auto&&...) {};
};

class SabotagedBackend final : public Backend {
  struct SabotagedCall final : Call {
    std::unique_ptr<Call> inner;
    const Sabotage* sabotage = nullptr;

    [[nodiscard]] const WorkspaceLayout& workspace() const override { return inner->workspace(); }
    void prepare(const AttentionTensors& tensors, const Workspace& memory, cudaStream_t stream) override {
      inner->prepare(tensors, memory, stream);
    }
    void run(const AttentionTensors& tensors, const Workspace& memory, cudaStream_t stream) const override {
      inner->run(tensors, memory, stream);
      sabotage->after(tensors, memory, stream);
    }
  };

 public:
  SabotagedBackend(Backend& inner, Sabotage sabotage) : inner_(&inner), sabotage_(std::move(sabotage)) {}

  [[nodiscard]] Features features() const override { return inner_->features(); }
  Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) override {
    Problem altered = problem;
    sabotage_.alter(altered);
    auto call = std::make_unique<SabotagedCall>();
    call->inner = std::get<std::unique_ptr<Call>>(inner_->plan(op, altered));
    call->sabotage = &sabotage_;
    return call;
  }

 private:
  Backend* inner_;
  Sabotage sabotage_;
};

class Measure : public GpuTest {
 protected:
  static Row run(const Case& c, const Defects& defects = {}, Sabotage sabotage = {}, bool hooks = true) {
    Card card(0, defects, hooks);
    SabotagedBackend backend(card.backend(c), std::move(sabotage));
    return measure(card, backend, c, [](int64_t count, const auto& sample) {
      for (int64_t i = 0; i < count; ++i) sample();
    });
  }

  static Case decode() {
    return {.model = load_model("llama-3.1-8b"),
            .problem = {.batch = 2, .context = 1000, .reduce = Reduce::streaming}};
  }
};

class MeasureWithHooks : public Measure {
 protected:
  void SetUp() override {
    if (const auto tool = other_tool()) GTEST_SKIP() << *tool << " holds CUPTI";
    Measure::SetUp();
  }
};

TEST_F(MeasureWithHooks, ARightCaseIsProfiledAndTimed) {
  const Row row = run(decode());
  ASSERT_EQ(row.status, Status::ok) << row.message;
  ASSERT_EQ(row.launches->size(), 2U);
  EXPECT_EQ(row.launches->at(0).kernel, "decode_split<bf16, 128, 16>");
  EXPECT_EQ(row.launches->at(1).kernel, "combine_streaming");
  EXPECT_GT(row.launches->at(0).registers, 0);
  EXPECT_GT(row.launches->at(0).gpu_seconds, 0);
  EXPECT_EQ(row.workspace_peak_bytes, row.workspace.at(0).bytes);
  EXPECT_GT(row.workspace.at(0).written_bytes, 0);
  EXPECT_GE(row.timing->samples.size(), 5U);
}

TEST_F(Measure, WithoutHooksTheProfileIsMissingNotZero) {
  const Row row = run(decode(), {}, {}, false);
  ASSERT_EQ(row.status, Status::ok) << row.message;
  EXPECT_FALSE(row.launches);
  EXPECT_FALSE(row.workspace_peak_bytes);
  EXPECT_EQ(row.notes, std::vector<std::string>{"profile not recorded: --no-cupti was given"});
}

TEST_F(Measure, AKernelThatMissesOneKeyIsWrongAndNotTimed) {
  for (const Op op : {Op::decode, Op::fmha}) {
    Case c = decode();
    c.op = op;
    c.problem.context = 200;
    c.problem.batch = 8;
    const Row row = run(c, {}, {.alter = [](Problem& problem) { problem.window = problem.context - 1; }});
    EXPECT_EQ(row.status, Status::wrong_result);
    EXPECT_FALSE(row.timing);
  }
}

TEST_F(Measure, OneNanAnywhereIsWrong) {
  const Row row =
      run(decode(), {}, {.after = [](const AttentionTensors& tensors, const Workspace&, cudaStream_t stream) {
            cudaMemsetAsync(static_cast<std::byte*>(tensors.out) + 1000, kNanByte, 2, stream);
          }});
  EXPECT_EQ(row.status, Status::wrong_result);
  EXPECT_EQ(row.message, "1 of the output's 8,192 values are unwritten, NaN or infinite");
}

TEST_F(Measure, AKernelThatIsWrongOnlyInAGraphIsCaught) {
  const Row row =
      run(decode(), {}, {.after = [](const AttentionTensors& tensors, const Workspace&, cudaStream_t stream) {
            cudaStreamCaptureStatus status{};
            cudaStreamIsCapturing(stream, &status);
            if (status == cudaStreamCaptureStatusActive) cudaMemsetAsync(tensors.out, 0, 256, stream);
          }});
  EXPECT_EQ(row.status, Status::wrong_result);
  EXPECT_FALSE(row.timing);
}

TEST_F(Measure, OneBytePastARegionIsCaught) {
  const Row row = run(decode(), {},
                      {.after = [](const AttentionTensors&, const Workspace& workspace, cudaStream_t stream) {
                        const Region& region = workspace.layout.regions().front();
                        cudaMemsetAsync(workspace.base + region.offset + region.bytes, 0, 1, stream);
                      }});
  EXPECT_EQ(row.status, Status::workspace_too_small);
  EXPECT_NE(row.message.find("past the end of 'partials'"), std::string::npos) << row.message;
}

TEST_F(MeasureWithHooks, AHiddenAllocationOrAnotherKernelIsAPlanMismatch) {
  const Row allocates = run(decode(), {}, {.after = [](auto&&...) { const Buffer hidden(kMiB); }});
  EXPECT_EQ(allocates.status, Status::plan_mismatch);
  EXPECT_EQ(allocates.workspace_peak_bytes, allocates.workspace.at(0).bytes + kMiB);

  const Case fmha{.op = Op::fmha, .model = load_model("whisper-tiny"), .problem = {.context = 64}};
  EXPECT_EQ(run(fmha, {}, {.alter = [](Problem& problem) { problem.path = Path::unfused; }}).status,
            Status::plan_mismatch);
}

TEST_F(MeasureWithHooks, TheDriverRefusesTheCombineThatDidNotOptIn) {
  Case c{.op = Op::combine,
         .model = load_model("qwen3.6-35b-a3b"),
         .problem = {.context = 770'049, .reduce = Reduce::shared}};
  EXPECT_EQ(run(c).status, Status::ok);
  const Row row = run(c, {Defect::combine_no_opt_in});
  ASSERT_EQ(row.status, Status::launch_failed);
  EXPECT_EQ(row.message,
            "combine_shared asks for 49,156 B of shared memory; the limit without opt-in is 49,152 B");
  const LaunchRecord& refused = row.launches->back();
  EXPECT_EQ(refused.error, "cudaErrorInvalidValue");
  EXPECT_EQ(refused.shape.static_shared_bytes, 1024);
  EXPECT_EQ(refused.shape.dynamic_shared_bytes, 48'132);
  c.problem.context = 770'048;
  EXPECT_EQ(run(c, {Defect::combine_no_opt_in}).status, Status::ok);
}

TEST_F(Measure, TpotAppendsToEveryKindOfLayer) {
  for (const char* model : {"gpt-oss-20b", "whisper-tiny"}) {
    const Row row = run({.op = Op::tpot,
                         .model = load_model(model),
                         .problem = {.batch = 2, .context = 300, .beams = 3},
                         .lengths = Lengths::ragged});
    ASSERT_EQ(row.status, Status::ok) << row.message;
    EXPECT_DOUBLE_EQ(row.counters.at("tpot_ms"), row.timing->seconds * 1e3);
  }
}

TEST_F(Measure, TpotChecksItsPrefill) {
  const Case c{.op = Op::tpot,
               .model = load_model("whisper-tiny"),
               .problem = {.batch = 3, .context = 200},
               .scope = Scope::block,
               .chunk = 256};
  const Row right = run(c);
  EXPECT_EQ(right.status, Status::ok) << right.message;
  const Row wrong =
      run(c, {}, {.after = [](const AttentionTensors& tensors, const Workspace&, cudaStream_t stream) {
            if (tensors.first_query != nullptr) cudaMemsetAsync(tensors.out, 0, 128, stream);
          }});
  EXPECT_EQ(wrong.status, Status::wrong_result);
  EXPECT_EQ(wrong.phase, ServingPhase::prefill);
}

TEST_F(Measure, ALoneSampleIsOneCallAndASustainedOneIsNeverRetaken) {
  Case c = decode();
  EXPECT_GT(run(c).timing->calls_per_sample, 1);
  c.timing = Pacing::lone;
  const Row lone = run(c);
  EXPECT_EQ(lone.timing->calls_per_sample, 1);
  EXPECT_GT(lone.timing->seconds, 0);
  EXPECT_TRUE(lone.name.ends_with("/timing:lone"));
  c.timing = Pacing::sustained;
  EXPECT_EQ(run(c).timing->retaken_samples, 0);
}

}  // namespace
}  // namespace headroom
