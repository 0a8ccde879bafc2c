// The real binaries, with a plug-in that misbehaves.

#include <filesystem>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "analysis/read/read.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/escape.hpp"
#include "bench/process/child_process.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {
namespace {

/// Runs a line of Bash in `scratch`, with the build's programs on the path and the plug-ins in that folder.
int in_scratch(const Scratch& scratch, const std::string& line) {
  const std::filesystem::path tests = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::string script = fmt::format(
      "cd {0}; ln -sf {1}/lib{{faulty,cheating}}.so .; PATH={1}/../bin:$PATH; ({2}) >out 2>err; exit",
      shell_word(scratch / ""), shell_word(tests.string()), line);
  return ChildProcess({"bash", "-c", script}, {.errors_to_output = true}).wait().code;
}

TEST(PluginFile, ABadOneIsRefusedBeforeAnyGpuWork) {
  const Scratch scratch;
  scratch.write("text.so", "not a library");
  scratch.write("old/libfaulty.so", "");
  for (const auto& [line, cause] :
       {std::pair{"headroom run --backend ./absent.so", "there is no plug-in file"},
        {"headroom run --backend text.so", "not a plug-in that can be used"},
        {"headroom run --backend libfaulty.so,old/libfaulty.so", "both called"},
        {"FAULTY_PLUGIN_VERSION=3 headroom run --backend libfaulty.so", "version 3"}}) {
    EXPECT_EQ(in_scratch(scratch, line), 2) << line;
    EXPECT_NE(scratch.read("err").find(cause), std::string::npos) << scratch.read("err");
  }
}

using Plugin = GpuTest;

TEST_F(Plugin, EachFaultCostsOneCase) {
  const Scratch scratch;
  EXPECT_EQ(
      in_scratch(scratch,
                 "headroom run --backend ./libfaulty.so --context $(seq -s, 100 108) --timeout 5s -o r.json"),
      1);
  const Result result = read_result(scratch / "r.json");
  std::string statuses;
  for (const Row& row : result.rows) statuses += fmt::format("{} ", to_string(row.status));
  EXPECT_EQ(statuses,
            "ok workspace_too_small wrong_result wrong_result crashed timed_out crashed launch_failed ok ");
  EXPECT_TRUE(result.context.complete);
  EXPECT_TRUE(result.rows.at(0).name.ends_with("/backend:faulty"));
}

TEST_F(Plugin, GeneratesTokensAndIsSkippedWhereItDeclines) {
  const Scratch scratch;
  EXPECT_EQ(
      in_scratch(scratch, "headroom run --backend ./libfaulty.so --op tpot,fmha --context 300 -o r.json"), 0);
  for (const Row& row : read_result(scratch / "r.json").rows)
    EXPECT_EQ(row.status, row.name.starts_with("tpot") ? Status::ok : Status::skipped) << row.message;
}

TEST_F(Plugin, CannotWinByCheating) {
  const Scratch scratch;
  in_scratch(
      scratch,
      "for n in $(seq 4001 4006); do headroom run --backend ./libcheating.so --context $n -o $n.json; done");
  int context = 4001;
  for (const char* cause :
       {"on another stream or thread", "on another stream or thread", "escaped graph capture",
        "changed its inputs", "with new values at the same addresses", "on the same ones again"}) {
    const Row row = read_result(scratch / fmt::format("{}.json", context++)).rows.at(0);
    EXPECT_EQ(row.status, Status::wrong_result) << row.name;
    EXPECT_TRUE(holds(row.message, cause)) << row.name;
    EXPECT_FALSE(row.timing);
  }
}

TEST_F(Plugin, IsChargedForWhatItAllocatesInPlanOrKeepsAndMayUseAStreamThatItJoins) {
  const Scratch scratch;
  ASSERT_EQ(
      in_scratch(scratch, "headroom run --backend ./libcheating.so --context 4007,4010,4008,4009 -o r.json"),
      0)
      << scratch.read("out");
  std::vector<int64_t> hidden_mib;
  for (const Row& row : read_result(scratch / "r.json").rows)
    hidden_mib.push_back((*row.workspace_peak_bytes - row.workspace.front().bytes) / kMiB);
  EXPECT_EQ(hidden_mib, (std::vector<int64_t>{64, 0, 64, 64}));
}

TEST_F(Plugin, ABenchmarkBinaryWritesOurFormatToBenchmarkOut) {
  const Scratch scratch;
  ASSERT_EQ(
      in_scratch(scratch, "headroom-decode --context 1K,2K --benchmark_repetitions=2 --benchmark_out=r.json"),
      0);
  const Result result = read_result(scratch / "r.json");
  EXPECT_TRUE(result.context.complete);
  ASSERT_EQ(result.rows.size(), 4U);
  EXPECT_EQ(result.rows.back().name, "decode/model:llama-3.1-8b/context:2048/batch:1/beams:1");
  EXPECT_EQ(result.rows.back().repetition, 1);
  EXPECT_FALSE(result.rows.back().launches->empty());
}

TEST_F(Plugin, IsNeverOfferedAFeatureThatItHasNotDeclared) {
  const Scratch scratch;
  const auto outcomes = [&](const char* settings) {
    in_scratch(scratch, fmt::format("{} headroom run --backend ./libfaulty.so --context 300 --batch 2 "
                                    "--lengths equal,ragged --softcap 0,5 -o r.json",
                                    settings));
    std::string statuses;
    for (const Row& row : read_result(scratch / "r.json").rows)
      statuses += fmt::format("{} ", to_string(row.status));
    return statuses;
  };
  const std::string softcap = fmt::format("FAULTY_PLUGIN_FEATURES={}", 1 << 14);
  EXPECT_EQ(outcomes(""), "ok skipped ok skipped ");
  EXPECT_EQ(outcomes(("FAULTY_PLUGIN_VERSION=1 " + softcap).c_str()), "ok skipped ok skipped ");
  EXPECT_EQ(outcomes(softcap.c_str()),
            "ok wrong_result skipped skipped ");  // It declares the cap, and ignores it.
}

}  // namespace
}  // namespace headroom
