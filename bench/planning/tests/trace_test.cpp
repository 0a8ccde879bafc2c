// Mixed batches and request traces: their notation, their readers, the scheduler, and the sample of steps.

#include <random>

#include <fmt/core.h>

#include "analysis/result/metrics.hpp"
#include "analysis/statistics/weighted_quantile.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"
#include "bench/cases/request_notation.hpp"
#include "bench/cases/selection.hpp"
#include "bench/planning/planned_row.hpp"
#include "bench/planning/step_sample.hpp"
#include "bench/planning/trace_plan.hpp"
#include "bench/planning/trace_times.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

using TracedRequests = std::vector<TracedRequest>;

Case mixed_case(const std::string& flags) {
  CommandLine line("test", "", "");
  SelectionOptions options(line);
  EXPECT_TRUE(line.parse(split("--op mixed " + flags, ' ')));
  return options.selection().cases.at(0);
}

std::string mixed_refusal(const std::string& flags) {
  return refusal_of([&] { mixed_case(flags); });
}

RequestTrace trace_in(const std::string& text) {
  const Scratch scratch;
  return read_request_trace(scratch.write("t.csv", text));
}

std::string trace_refusal(const std::string& text) {
  return refusal_of([&] { trace_in(text); });
}

Case replay_of(const std::string& text, const std::string& flags) {
  const Scratch scratch;
  return mixed_case(fmt::format("--workload {} {}", std::string(scratch.write("t.csv", text)), flags));
}

TEST(RequestNotation, ReadsGroupsAndWritesTheShortestText) {
  EXPECT_EQ(parse_requests("2q1k_32q1s8k"), (std::vector<RequestRun>{{2, 1024, 1024}, {32, 1, 8192}}));
  EXPECT_EQ(requests_text(parse_requests(" Q1024S1024_1q1K_q1s8193_q0s5_q1k")), "2q1k_q1s8193_q0s5_q1k");
}

TEST(RequestNotation, ABadGroupIsNamedWithItsCause) {
  for (const auto& [text, cause] : {std::pair{"q1_12", "'12' is not a group*no q"},
                                    {"0q1", "'0q1'*count is 0"},
                                    {"q8s4", "'q8s4'*total is less*"},
                                    {"q1__q2", "'' is not a group*"},
                                    {"qx", "'qx' is not a group*"}}) {
    const std::string refusal = mixed_refusal(std::string("--requests ") + text);
    EXPECT_TRUE(matches(std::string("*") + cause, refusal)) << refusal;
  }
}

TEST(MixedCases, AreNamedByTheirRequests) {
  const std::string name = "mixed/model:llama-3.1-8b/context:8192/batch:34/beams:1/requests:2q1k_32q1s8k";
  EXPECT_EQ(name_of(mixed_case("--requests q1024_q1k_32q1s8192")), name);
  EXPECT_EQ(name_of(mixed_case("--requests 2q1k_32q1s8k --context 8192 --batch 34")), name);
}

TEST(MixedCases, RefuseWhatTheyWouldIgnore) {
  EXPECT_TRUE(holds(mixed_refusal("--dtype fp16"), "mixed needs its requests"));
  EXPECT_TRUE(holds(mixed_refusal("--requests q1 --batch 2"), "batch would change nothing"));
  EXPECT_TRUE(holds(mixed_refusal("--requests q1 --layout packed"), "only fmha has the packed layout"));
  EXPECT_TRUE(holds(mixed_refusal("--requests q1 --max-requests 2"), "applies to mixed with a workload"));
  EXPECT_TRUE(holds(refusal_of([] { replay_of("5,5", "--requests q1"); }), "not both"));
  EXPECT_TRUE(holds(refusal_of([] { replay_of("5,5", "--token-budget 0"); }), "at least 1"));
}

TEST(SharedPrefix, IsStoredOnceAndMustBeCached) {
  const auto cache = [](const std::string& flags) {
    return planned_row(mixed_case(flags), load_gpu("h100"), {}).other_memory_bytes.at("kv_cache");
  };
  constexpr int64_t kTokenBytes = 8 * 2 * 128 * 2;
  EXPECT_EQ(cache("--requests 4q1s1088"), 4 * 1088 * kTokenBytes);
  EXPECT_EQ(cache("--requests 4q1s1088 --prefix 1k"), (1024 + 4 * 64) * kTokenBytes);
  EXPECT_TRUE(name_of(mixed_case("--requests 4q1s2k --prefix 1k")).ends_with("/prefix:1024"));
  EXPECT_TRUE(holds(mixed_refusal("--requests q1s2k_q8s1k --prefix 1k"),
                    "1,024 tokens has only 1,016 that are cached"));
  EXPECT_TRUE(holds(mixed_refusal("--requests 4q1s2k --prefix 1k --layout contiguous"), "the paged layout"));
}

TEST(SharedPrefix, SaysWhenEachRequestReadsIt) {
  const auto fallbacks = [](const std::string& mask) {
    return planned_row(mixed_case("--requests 4q1s2k --prefix 1k " + mask), load_gpu("h100"), {}).fallbacks;
  };
  EXPECT_EQ(fallbacks("--window 0"), 0);
  EXPECT_EQ(fallbacks("--window 1024"), 0);  // It ends short of the prefix.
  EXPECT_EQ(fallbacks("--window 1025"), 1);
  EXPECT_EQ(fallbacks("--chunked 4k"), 1);
}

TEST(TraceReader, EveryFormGivesTheSameRequests) {
  for (const char* text : {
           "TIMESTAMP,ContextTokens,GeneratedTokens\n2023-11-16 18:15:46.68,374,44\n2023-11-16 "
           "18:15:50.99,9,1\n",
           "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
           "5,\"a, \"\"b\"\"\",374,44,418,API log\n7,GPT-4,9,1,10,API log",
           "{\"timestamp\": 0, \"input_length\": 374, \"output_length\": 44, \"hash_ids\": [0]}\n\n"
           "{\"Output_Length\": 1, \"INPUT_LENGTH\": 9}\n",
           "\xef\xbb\xbfMy 5\" trace, "
           "March;;\r\n\r\nGENERATEDTOKENS;x;contexttokens\r\n44;1,5;374\r\n;;\r\n1;;9\r\n",
           "prompt\toutput\r374.0\t\"44\"\r9\t1\r",
           "# lengths\n  374   44\n\n9 1\n",
           "A title\n374 | 44\n9 | 1\n",
           "num_decode_tokens,num_prefill_tokens\n44,374\n1,9\n",
           "{\"prompt\": \"hi\", \"output\": [7], \"prompt_tokens\": 374, \"completion_tokens\": 44}\n"
           "{\"isl\": 9, \"osl\": 1}",
           "\xef\xbb\xbf"
           "374,44\n9,1",
       })
    EXPECT_EQ(trace_in(text).requests, (TracedRequests{{374, 44}, {9, 1}})) << text;
}

TEST(TraceReader, SaysWhatItLeftOutOrAssumed) {
  const RequestTrace trace = trace_in("Lengths\n5,0\n7,2\n0,3\n");
  EXPECT_EQ(trace.requests, (TracedRequests{{7, 2}}));
  EXPECT_TRUE(
      matches("*under 'Lengths' were read as the prompt's*left out: 2 requests*", joined(trace.notes)));
}

TEST(TraceReader, ABadRowIsNamedByItsLine) {
  for (const auto& [text, cause] :
       {std::pair{"Title\r\n\r\nprompt,output\r\n1,2\r\n\r\n3,x\r\n", "line 6: the output's length is 'x'"},
        {"abc,2\n3,4\n", "line 1: the prompt's length is 'abc'"},
        {"1,2\n#DIV/0!,4\n", "line 2: the prompt's length"},
        {"1,2\n-3,4\n", "line 2: the prompt's length is '-3'"},
        {"1;2\n1.000;4\n", "line 2: the prompt's length is '1.000'"},
        {"1,2\n1e12,4\n", "line 2: the prompt's length is '1e12'"},
        {"prompt,output\n1,234,5\n", "line 2: it has 3 values"},
        {"prompt,output\n\"1,2\n", "line 2: a quote is not closed"},
        {"time,prompt,output\n0,1,2\nTotal,1,2\n", "line 3: it is a total"},
        {"prompt,input,output\n1,2,3\n", "line 1: 'prompt' and 'input' name the same length"},
        {"{\"input_length\": 1, \"output_length\": 1}\n{\"input_length\": 1}",
         "line 2: it has no output_length"},
        {"{\"input_length\": 1, \"output_length\": 1}\n{\"input_le", "line 2: JSON"},
        {"800000,\n600,30\n", "line 1: the output's length is missing"},
        {"prompt,output\n500,20\n600\n", "line 3: the output's length is missing"},
        {"800000,4\nprompt,output\n700,4\n", "line 1: it holds numbers, but no header"},
        {"800000 4\n{\"isl\": 9, \"osl\": 1}", "line 1: it holds numbers, but no header"},
        {"time,in,out\n1,2,3\n", "line 2: it holds numbers, but no header"},
        {"output_tokens,size\n20,500\n", "line 1: 'output_tokens,size' does not name both lengths"},
        {"[\n{\"isl\": 9, \"osl\": 1}\n]", "line 1: it starts a JSON array"},
        {"Some words\n", "it is not a trace"},
        {"prompt,output\n", "it has no request"}})
    EXPECT_TRUE(holds(trace_refusal(text), std::string("t.csv: ") + cause)) << trace_refusal(text);
}

TEST(TraceReader, ATracePastALimitIsRefused) {
  EXPECT_TRUE(holds(trace_refusal(std::string(kMostTraceLines + 1, '\n')), "over 2,000,000 lines"));
  EXPECT_TRUE(holds(refusal_of([] { replay_of("1,20000000", "--tp 1"); }), "at least 20,000,000 steps"));
  EXPECT_TRUE(holds(refusal_of([] {
                      require_schedulable(TracedRequests(200, {1, 6'000'000}), {8192, 256});
                    }),
                    "1,200,000,000 output tokens"));
}

TEST(Scheduler, DecodesFirstAndFillsTheBudgetWithPrompts) {
  const TracedRequests requests{{3, 3}, {12, 2}, {2, 1}};
  std::vector<std::string> seen;
  for (StepScheduler steps(requests, {.token_budget = 8, .max_requests = 2, .prefix = 100}); steps.advance();)
    seen.push_back(fmt::format("{}:{}", requests_text(steps.batch()), steps.output_tokens()));
  EXPECT_EQ(joined(seen, " "), "q3s103_q5s105:1 q1s104_q7s112:2 q1s105_q1s113:2 q2s102:1");
}

TEST(Scheduler, KeepsItsLimitsAndLosesNoToken) {
  std::mt19937 random;
  for (int trial = 0; trial < 200; ++trial) {
    const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(random() % most); };
    const StepLimits limits{up_to(30), up_to(12)};
    TracedRequests requests(up_to(40));
    int64_t tokens = 0;
    int64_t outputs = 0;
    for (TracedRequest& request : requests) {
      request = {up_to(50), up_to(20)};
      tokens += request.prompt_tokens + request.output_tokens - 1;
      outputs += request.output_tokens;
    }
    for (StepScheduler steps(requests, limits); steps.advance(); outputs -= steps.output_tokens()) {
      int64_t new_tokens = 0;
      for (const RequestRun& run : steps.batch()) {
        ASSERT_GE(run.new_tokens, 1);
        new_tokens += run.new_tokens;
      }
      ASSERT_LE(new_tokens, limits.token_budget);
      ASSERT_LE(std::ssize(steps.batch()), limits.max_requests);
      tokens -= new_tokens;
    }
    ASSERT_EQ(tokens, 0);
    ASSERT_EQ(outputs, 0);
  }
}

TEST(StepSample, HasTheMedianAndTheTailOfAllTheTokens) {
  std::mt19937 random;
  std::vector<StepCost> steps;
  std::vector<Weighted> all;
  for (int64_t number = 1; number <= 5000; ++number) {
    steps.push_back(
        {number, 1e6 / static_cast<double>(1 + random() % 100'000), static_cast<int64_t>(random() % 50)});
    all.push_back({steps.back().work, static_cast<double>(steps.back().output_tokens)});
  }
  std::vector<Weighted> sample;
  for (const auto& [number, weight] : sample_steps(steps))
    sample.push_back({steps.at(number - 1).work, weight});
  EXPECT_LE(sample.size(), 24);
  for (const double fraction : {0.5, 0.99})
    EXPECT_NEAR(weighted_quantile(sample, fraction) / weighted_quantile(all, fraction), 1, 0.01);
}

TEST(TracePlan, ItsWorstStepsAreTheWorstOfTheStepsPlannedAlone) {
  const Case c = replay_of("900,40\n30000,9\n70,25\n5000,30\n", "--token-budget 2k --max-requests 3");
  const GpuLimits gpu = load_gpu("h100");
  int64_t workspace = 0;
  int64_t shared = 0;
  int64_t blocks = 0;
  StepScheduler steps = steps_of(c);
  while (steps.advance()) {
    const Row step = planned_row(step_of(c, steps.batch()), gpu, {});
    workspace = std::max(workspace, *step.workspace_peak_bytes);
    shared = std::max(shared, *most_shared_bytes(step));
    for (const LaunchRecord& launch : *step.launches) blocks = std::max(blocks, launch.shape.grid.volume());
  }
  const Row row = planned_row(c, gpu, {});
  EXPECT_EQ(row.status, Status::ok);
  EXPECT_EQ(row.replay->step_count, steps.number());
  EXPECT_EQ(row.workspace_peak_bytes, workspace);
  EXPECT_EQ(most_shared_bytes(row), shared);
  EXPECT_EQ(std::ranges::max(row.replay->plans->workspace_bytes), workspace);
  const auto largest = std::ranges::find_if(
      row.replay->steps, [](const ReplayedStep& step) { return step.is(StepRole::largest_grid); });
  ASSERT_NE(largest, row.replay->steps.end());
  EXPECT_EQ(largest->grid_blocks, blocks);
}

TEST(TracePlan, AStepThatDoesNotFitIsNotPassedOver) {
  GpuLimits gpu = load_gpu("h100");
  gpu.memory_bytes = 250 * kMiB;
  const Row row = planned_row(replay_of("100,2\n80000,2\n", "--max-requests 1"), gpu, {});
  EXPECT_EQ(row.status, Status::skipped);
  EXPECT_TRUE(matches("step *: the inputs and outputs alone take *", row.message)) << row.message;
  EXPECT_GT(row.replay->plans->skipped_steps, 0);
  EXPECT_TRUE(holds(joined(row.notes), "in each of 32 layers"));
}

TEST(TraceTimes, OnlySampledStepsCountAndAFailureLeavesNoTime) {
  const Case c = replay_of("100,200\n30000,1\n", "--max-requests 1");
  const GpuLimits gpu = load_gpu("h100");
  const Replay replay = *plan_trace(c, gpu, {}, true).replay;
  std::vector<Row> rows = collect(replay.steps, [](const ReplayedStep& step) {
    return timed_row("step", step.is(StepRole::sample) ? 10 : 5000);
  });
  ASSERT_TRUE(std::ranges::any_of(replay.steps, [](const ReplayedStep& step) { return step.weight == 0; }));
  const Row timed = measured_trace(c, gpu, replay, rows);
  EXPECT_NEAR(*metric("token_median_us").in(timed), 10, 0.5);
  EXPECT_NEAR(*metric("token_p99_us").in(timed), 10, 0.5);

  rows.back() = failed_row("step");
  const Row failed = measured_trace(c, gpu, replay, rows);
  EXPECT_TRUE(is_failure(failed.status) && failed.replay->steps.back().is(StepRole::first_failure));
  EXPECT_FALSE(failed.timing || metric("token_p99_us").in(failed));
}

}  // namespace
}  // namespace headroom
