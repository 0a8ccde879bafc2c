#include <algorithm>

#include <fmt/core.h>

#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"
#include "bench/cases/gpu_file.hpp"
#include "bench/cases/selection.hpp"
#include "profiles/gpus.hpp"

namespace headroom {
namespace {

using Strings = std::vector<std::string>;

std::vector<Case> cases_for(const std::string& flags) {
  CommandLine line("test", "", "");
  SelectionOptions options(line);
  EXPECT_TRUE(line.parse(split(flags, ' ')));
  return options.selection().cases;
}

Strings names_of(const std::vector<Case>& cases) {
  Strings names(cases.size());
  std::transform(cases.begin(), cases.end(), names.begin(), name_of);
  return names;
}

Strings names_for(const std::string& flags) { return names_of(cases_for(flags)); }

/// "32/8/128: 10 full, 52 window 1024".
std::string attention_of(const Model& model) {
  Strings groups;
  for (const LayerGroup& group : model.attention_layers) {
    const int64_t count = group.count;
    const int64_t window = group.call.window;
    const int64_t cross = group.call.context;
    groups.push_back(window > 0  ? fmt::format("{} window {}", count, window)
                     : cross > 0 ? fmt::format("{} cross {}", count, cross)
                                 : fmt::format("{} full", count));
  }
  return fmt::format("{}/{}/{}: {}", model.heads().q, model.heads().kv, model.heads().size, joined(groups));
}

TEST(Axes, ANameShowsOnlyWhatIsNotAtItsDefault) {
  EXPECT_EQ(names_for("--context 8k --dtype BF16 --q-len 1 --layout paged --page 64"),
            Strings{"decode/model:llama-3.1-8b/context:8192/batch:1/beams:1"});
  EXPECT_EQ(names_for("--heads 8/2/64 --timing chained,lone,sustained"),
            (Strings{"decode/heads:8x2x64/context:4096/batch:1/beams:1",
                     "decode/heads:8x2x64/context:4096/batch:1/beams:1/timing:lone",
                     "decode/heads:8x2x64/context:4096/batch:1/beams:1/timing:sustained"}));
  EXPECT_EQ(names_for("--reduce shared --heads 32/8/128 --q-len 2"),
            Strings{"decode/heads:32x8x128/context:4096/batch:1/beams:1/q_len:2/reduce:shared"});
  EXPECT_EQ(names_for("--op fmha --q-len 4K --layout packed"), names_for("--op fmha"));
}

TEST(Axes, DataTypesTakeTheirUsualNames) {
  EXPECT_EQ(names_for("--dtype bfloat16,float16"), names_for("--dtype bf16,fp16"));
  EXPECT_EQ(names_for("--kv bf16,fp8"), names_for("--kv dtype,fp8"));
  EXPECT_EQ(names_for("--kv float16 --dtype fp16"), names_for("--dtype fp16"));
  EXPECT_TRUE(holds(refusal_of([] { names_for("--kv fp16"); }), "kv fp16 needs dtype fp16"));
}

TEST(Axes, Fp8InputsHaveABf16Output) {
  EXPECT_EQ(names_for("--op fmha --heads 8/2/128 --dtype FP8"),
            Strings{"fmha/heads:8x2x128/context:4096/batch:1/beams:1/dtype:fp8"});
  EXPECT_EQ(names_for("--op fmha --dtype float8_e4m3fn"), names_for("--op fmha --dtype fp8"));
  const std::vector<Case> cases = cases_for("--op fmha --dtype fp8,fp16");
  EXPECT_TRUE(to_problem(cases[0]).fp8_inputs);
  EXPECT_EQ(to_problem(cases[0]).dtype, DType::bf16);
  EXPECT_FALSE(to_problem(cases[1]).fp8_inputs);
  EXPECT_TRUE(holds(refusal_of([] { names_for("--dtype int4"); }), "bf16, fp16, fp8"));
}

TEST(Axes, ParamsHoldEveryAxisWithDefaultsFilledIn) {
  const Params params = params_of(cases_for("--op fmha --context 100")[0]);
  EXPECT_EQ(params.size(), axes().size() - 2);  // It has no requests and no workload.
  EXPECT_EQ(*find_param(params, "q_len"), ParamValue(int64_t{100}));
  EXPECT_EQ(*find_param(params, "layout"), ParamValue("packed"));
  EXPECT_EQ(*find_param(params, "heads"), ParamValue("32x8x128"));
  EXPECT_EQ(to_problem(cases_for("--beams 2 --context 100")[0]).generated, 50);
}

TEST(Axes, OptionsOfAttentionReachTheCall) {
  const Case c = cases_for(
      "--heads 128/1/576/512 --values latent --chunked 256 --top-k 16 --top-block 8 --scale 0.125 --sinks "
      "true --lse on")[0];
  EXPECT_EQ(name_of(c),
            "decode/heads:128x1x576x512/values:latent/context:4096/batch:1/beams:1/chunked:256/top_k:16/"
            "top_block:8/scale:0.125/sinks:on/lse:on");
  const Problem expected{.heads = {128, 1, 576},
                         .context = 4096,
                         .value_channels = 512,
                         .values = Values::latent,
                         .scores = {.scale = 0.125, .sinks = true},
                         .chunked = 256,
                         .lse = true,
                         .top_k = 16,
                         .top_block = 8};
  EXPECT_EQ(to_problem(c), expected);
  EXPECT_EQ(to_problem(expand(parse_suite(to_suite_text({&c, 1}), "").sweeps).at(0)), expected);
  EXPECT_EQ(names_for("--heads 8/2/64/64 --sinks off --scale 0 --tp 1 --layer full"),
            names_for("--heads 8/2/64"));
}

TEST(Axes, LayerChoosesAGroupAndAFlagOverridesIt) {
  EXPECT_EQ(to_problem(cases_for("--model gemma-3-27b")[0]).window, 0);
  EXPECT_EQ(to_problem(cases_for("--model gemma-3-27b --layer window")[0]).window, 1024);
  EXPECT_EQ(to_problem(cases_for("--model gemma-3-27b --layer window --window 7")[0]).window, 7);
  EXPECT_EQ(names_for("--model gemma-3-27b,qwen3-8b --layer full,window").size(), 3U);
}

TEST(Axes, ARankHasItsShareOfTheHeads) {
  const std::vector<Case> cases = cases_for("--heads 32/4/128 --tp 2,16");
  EXPECT_EQ(to_problem(cases[0]).heads, (Heads{16, 2, 128}));
  EXPECT_EQ(to_problem(cases[1]).heads, (Heads{2, 1, 128}));
  EXPECT_EQ(name_of(cases[1]), "decode/heads:32x4x128/tp:16/context:4096/batch:1/beams:1");
}

TEST(Sweeps, AnAxisWithNoEffectMultipliesNothing) {
  EXPECT_EQ(names_for("--op decode,fmha --beams 1,2 --reduce shared,counter").size(), 5U);
  EXPECT_EQ(names_for("--layout paged,contiguous --page 16,32").size(), 3U);
  EXPECT_EQ(names_for("--batch 1,128").size(), 2U);
  EXPECT_EQ(names_for("--batch 1,1,01").size(), 1U);
  EXPECT_EQ(cases_for("--op decode,fmha --beams 4").back().problem.beams, 1);
  EXPECT_EQ(names_for("--op fmha --beams 1"), names_for("--op fmha"));
}

TEST(Sweeps, BadInputNamesItsCause) {
  const std::vector<std::pair<std::string, std::string>> refusals{
      {"--op fmha --beams 2", "beams would change nothing here"},
      {"--mask full --window 128", "window would change nothing here"},
      {"--batch 0 --lengths ragged", "batch is 0"},
      {"--heads 32/5/128", "do not divide"},
      {"--heads 32/8/128/0", "the value size is 0"},
      {"--layer window", "a model that has that kind of layer"},
      {"--top-block 64", "top_block would change nothing here"},
      {"--tp 3", "tp 3 cannot share out 32 query heads and 8 KV heads"},
      {"--tp 0", "tp is 0"},
      {"--op tpot --lengths gaps", "only decode and fmha"},
      {"--heads 32/8", "such as 32/8/128"},
      {"--heads 65536/1/65536 --context 1G --batch 1G", "overflows"},
      {"--context 1,048,576", "digits in groups"},
      {"--context 4,096", "--context: '096' looks like digits in groups"},
      {"--context 1,024K", "a comma separates values"},
      {"--model lama-3.1-8b", "--model: unknown model 'lama-3.1-8b'; did you mean llama-3.1-8b?"},
      {"--model qwen3-8b --heads 8/8/64", "not both"},
      {"--needle 4097", "at most the context"},
      {"--beams 2 --generated 4000", "at most half the context"},
      {"--layout packed", "only fmha"},
      {"--defect none", "unknown defect"},
      {"--contxt 1", "unknown option '--contxt'; did you mean --context?"},
      {"--q_len=2", "unknown option '--q_len'; did you mean --q-len?"},
      {"--frobnicate", "not expected: --frobnicate; see test --help"},
  };
  for (const auto& refusal : refusals)
    EXPECT_TRUE(holds(refusal_of([&] { cases_for(refusal.first); }), refusal.second));
}

TEST(Sweeps, OnePastTheLimitIsRefusedUnexpanded) {
  std::string values = "1";
  for (int i = 2; i <= 1000; ++i) values += "," + std::to_string(i);
  EXPECT_TRUE(
      holds(refusal_of([&] { cases_for(fmt::format("--context {0} --batch {0} --beams {0}", values)); }),
            "1000000000 combinations; the limit is 200,000"));
}

// Results from different machines are compared by name, so these may never change.
TEST(Sweeps, RaggedLengthsAreFixedAndInRange) {
  EXPECT_EQ(to_problem(cases_for("--lengths ragged --batch 4")[0]).lengths,
            (std::vector<int32_t>{4096, 1512, 3995, 1912}));
  EXPECT_EQ(to_problem(cases_for("--lengths gaps --batch 5")[0]).lengths,
            (std::vector<int32_t>{4096, 0, 3995, 1912, 0}));
  for (const Case& c : cases_for("--lengths ragged --batch 500 --context 1,7,64")) {
    const std::vector<int32_t> lengths = to_problem(c).lengths;
    EXPECT_EQ(*std::min_element(lengths.begin(), lengths.end()), std::max<int64_t>(c.problem.context / 8, 1));
    EXPECT_EQ(*std::max_element(lengths.begin(), lengths.end()), c.problem.context);
  }
}

TEST(Suites, AFlagReplacesTheSuitesValues) {
  for (const Case& c : cases_for("--suite reference --model whisper-tiny --batch 3")) {
    EXPECT_EQ(c.model.name, "whisper-tiny");
    EXPECT_EQ(c.problem.batch, 3);
  }
}

TEST(Suites, EachBuiltInOneSurvivesTheTripToAWorker) {
  for (const std::string_view name : built_in_suite_names()) {
    const std::vector<Case> cases = expand(load_suite(name).sweeps);
    const std::vector<Case> received = expand(parse_suite(to_suite_text(cases), "").sweeps);
    ASSERT_EQ(names_of(received), names_of(cases));
    for (std::size_t i = 0; i < cases.size(); ++i) ASSERT_EQ(params_of(received[i]), params_of(cases[i]));
  }
  EXPECT_EQ(cases_for("--suite reference").size(), 21U);
}

TEST(Suites, AFileIsReadAsPeopleWriteIt) {
  const Scratch scratch;
  scratch.write("My Model/config.json", R"({"n_head": 12, "n_embd": 768, "n_layer": 12})");
  const std::string suite = scratch.write("s.json",
                                          "\xef\xbb\xbf{\r\n// ours\r\n\"Cases\": [{\"OP\": \"Decode\", "
                                          "\"model\": \"My Model\", \"q-len\": [\"2\"]}]}");
  const std::vector<Case> cases = expand(load_suite(suite).sweeps);
  EXPECT_EQ(names_of(cases), Strings{"decode/model:my-model/context:4096/batch:1/beams:1/q_len:2"});
  EXPECT_EQ(expand(parse_suite(to_suite_text(cases), "").sweeps).at(0).model.heads(), (Heads{12, 12, 64}));
  EXPECT_TRUE(holds(refusal_of([] { parse_suite(R"({"cases": [{}, {"bacth": 1}]})", "s.json"); }),
                    "s.json: cases[1].bacth: unknown axis 'bacth'; did you mean batch?"));
}

TEST(Suites, TwoSpellingsOfOneKeyAreRefused) {
  for (const auto& [text, cause] :
       {std::pair{R"({"cases": [{}, {"Context": 1, "context": 2}]})",
                  "s.json: cases[1].context: \"context\" is given twice, here and as 'Context'"},
        {R"({"cases": [{"q_len": 1, "q-len": 2}]})", "cases[0].q-len: \"q_len\" is given twice"},
        {R"({"cases": [{}], "Cases": [{}]})", "s.json: Cases: \"cases\" is given twice"}})
    EXPECT_TRUE(holds(refusal_of([text = text] { parse_suite(text, "s.json"); }), cause));
}

TEST(Models, BuiltInOnesHaveTheirLayers) {
  EXPECT_EQ(attention_of(load_model("Qwen3.6-35B-A3B")), "16/2/256: 10 full");
  EXPECT_EQ(attention_of(load_model("gemma-3-27b")), "32/16/128: 10 full, 52 window 1024");
  EXPECT_EQ(attention_of(load_model("gpt-oss-20b")), "64/8/64: 12 full, 12 window 128");
  EXPECT_EQ(attention_of(load_model("whisper-tiny")), "6/6/64: 4 full, 4 cross 1500");
}

TEST(Gpus, BuiltInOnesGoByEitherNameAndSurviveAFile) {
  EXPECT_EQ(built_in_gpu_names().size(), 10U);
  EXPECT_EQ(choose_gpu("RTX_5090").shared_opt_in_bytes, 101'376);
  EXPECT_TRUE(holds(refusal_of([] { choose_gpu("rtx5090"); }), "did you mean rtx-5090?"));
  const Scratch scratch;
  for (const std::string_view name : built_in_gpu_names()) {
    const GpuLimits gpu = load_gpu(name);
    EXPECT_EQ(choose_gpu(gpu.name), gpu);
    EXPECT_EQ(choose_gpu(scratch.write("g.json", gpu_file_text(gpu))), gpu);
  }
}

TEST(Gpus, AFileIsReadAsPeopleWriteIt) {
  const Scratch scratch;
  const auto with = [&](const std::string& rest) {
    return choose_gpu(scratch.write("g.json",
                                    "\xef\xbb\xbf{ // ours\r\n"
                                    R"("Name": "Mine", "SM": 8.6, "shared-opt-in-bytes": "99 KiB",)"
                                    R"("shared_per_sm_bytes": "100K", "memory_bytes": "25GB")" +
                                        rest + "}"));
  };
  EXPECT_EQ(with(R"(, "sm_count": "82")"), (GpuLimits{"Mine", 86, 82, 101'376, 102'400, 25'000'000'000}));
  for (const auto& [rest, cause] :
       {std::pair{R"(, "sm_count": 0)", "g.json: sm_count: it must be from 1 to 4,096"},
        {R"(, "sm_cuont": 82)", "g.json: sm_cuont: unknown key 'sm_cuont'; did you mean sm_count?"},
        {R"(, "sm": 90)", "g.json: sm: \"sm\" is given twice"},
        {"", "g.json: \"sm_count\" is missing"}})
    EXPECT_TRUE(holds(refusal_of([&, rest = rest] { with(rest); }), cause));
}

}  // namespace
}  // namespace headroom
