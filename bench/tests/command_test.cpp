// The `headroom` program from the outside, with mock workers beside it.

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

TEST_F(Command, RunsEveryOperationAndKeepsTheOrderOfTheCases) {
  scratch.write(
      "s.json",
      R"({"cases": [{"op": "decode"}, {"op": "fmha"}, {"op": "decode", "batch": 2}, {"op": "tpot"}]})");
  ASSERT_EQ(shell("headroom run --suite s.json -o new/r.json"), 0) << err;
  EXPECT_EQ(statuses("new/r.json"), "ok ok ok ok");
  EXPECT_TRUE(read_result(scratch / "new/r.json").rows[1].name.starts_with("fmha/"));
  EXPECT_TRUE(holds(out, "10 us"));
  EXPECT_FALSE(holds(out, "noise"));
  EXPECT_TRUE(holds(err, "[4/4, 0:00 left]"));
  EXPECT_FALSE(holds(err, "after its last case")) << err;  // As when a sanitized worker leaks.
}

TEST_F(Command, ACrashAHangOrAPoisonedContextCostsOneCase) {
  EXPECT_EQ(shell("MOCK_FAULTS=crash:1,poison:3,hang:5,quit:7 headroom run --batch 1,2,3,4,5,6,7,8 --timeout "
                  "1s -o r.json"),
            1);
  EXPECT_EQ(statuses("r.json"), "crashed ok crashed ok timed_out ok crashed ok");
  EXPECT_TRUE(holds(out, "headroom-decode was killed by signal 9"));
}

TEST_F(Command, AKilledRunKeepsItsCasesAndResumes) {
  run_and_kill_at(4);
  EXPECT_EQ(statuses("r.json"), "ok ok ok ...");
  EXPECT_EQ(shell("headroom compare r.json r.json"), 1);
  EXPECT_EQ(shell("MOCK_FAULTS=other-gpu headroom run --batch 1,2,3,4,5 -o r.json --resume"), 2);
  EXPECT_TRUE(holds(err, "cannot resume r.json: it has GPU NVIDIA H100"));
  EXPECT_EQ(shell("MOCK_FAULTS=crash:2 headroom run --batch 1,2,3,4,5 -o r.json --resume"), 0) << err;
  EXPECT_EQ(statuses("r.json"), "ok ok ok ok ok");
}

TEST_F(Command, AnEarlierResultOutlivesAKilledRun) {
  ASSERT_EQ(shell("headroom run --batch 9 -o r.json"), 0);
  const std::string earlier = scratch.read("r.json");
  run_and_kill_at(2);
  EXPECT_EQ(scratch.read("r.json"), earlier);
  EXPECT_EQ(statuses("r.json.partial"), "ok ...");
  EXPECT_EQ(shell("headroom run --batch 1,2 -o r.json --resume"), 0);
  EXPECT_EQ(statuses("r.json"), "ok ok");
  EXPECT_FALSE(fs::exists(scratch / "r.json.partial"));
}

TEST_F(Command, AFullDiskLeavesWholeJson) {
  EXPECT_EQ(shell("trap '' XFSZ; ulimit -f 4; headroom run --batch 1,2,3,4,5,6,7,8 -o r.json"), 2);
  EXPECT_TRUE(holds(err, "make room and --resume"));
  EXPECT_TRUE(statuses("r.json").ends_with("ok ..."));
}

TEST_F(Command, WithoutAnOutputEachRunGetsANewFile) {
  EXPECT_EQ(shell("headroom run --batch 1 && headroom run --batch 2"), 0);
  EXPECT_EQ(result_files({scratch / "results/h100-80gb-hbm3"}).size(), 2U);
}

TEST_F(Command, WithoutAnOutputResumeFindsItsOwnRun) {
  shell("MOCK_FAULTS=stop:3 headroom run --batch 1,2,3,4; headroom run --batch 9");
  EXPECT_EQ(shell("MOCK_FAULTS=crash:1 headroom run --batch 1,2,3,4 --resume"), 0) << err;
  std::vector<std::string> found;
  for (const fs::path& file : result_files({scratch / "results/h100-80gb-hbm3"}))
    found.push_back(statuses(file));
  std::sort(found.begin(), found.end());
  EXPECT_EQ(joined(found), "ok, ok ok ok ok");
}

TEST_F(Command, WithoutAnOutputResumeLeavesAnotherRunsPartialAlone) {
  shell("headroom run --batch 1; MOCK_FAULTS=stop:3 headroom run --batch 1,2,3 --resume");
  EXPECT_EQ(shell("headroom run --batch 1,7 --resume"), 0);
  EXPECT_TRUE(holds(out, "2 cases: 2 ok")) << out;
}

TEST_F(Command, ALinkToAFileWithANewerPartialDoesNotPass) {
  ASSERT_EQ(shell("headroom run -o a.json && ln -s a.json link.json && headroom compare a.json link.json"), 0)
      << err;
  EXPECT_EQ(shell("cp a.json b.json && cp a.json a.json.partial && headroom compare b.json link.json"), 1);
  EXPECT_TRUE(holds(out, "link.json is out of date")) << out;
}

TEST_F(Command, APluginKeepsItsReleasedNameBesideAPeerOfThatName) {
  for (const char* file : {"libflashinfer.so", "liball.so", "libcudnn.so"}) scratch.write(file, "");
  ASSERT_EQ(shell("headroom run --backend libflashinfer.so,liball.so,libcudnn.so -o r.json"), 0) << err;
  for (const char* name : {"backend:flashinfer", "backend:all", "backend:plugin-cudnn"})
    EXPECT_TRUE(holds(out, name)) << out;
  expect_refused("headroom run --backend libflashinfer.so,flashinfer -o r.json");
  EXPECT_TRUE(holds(err, "two backends are both called")) << err;
}

TEST_F(Command, AChangedConfigOrPluginIsNeitherResumedNorMerged) {
  scratch.write("mine/config.json", R"({"n_head": 12, "n_embd": 768, "n_layer": 12})");
  scratch.write("libfast.so", "one");
  const std::string run = "headroom run --model mine --backend headroom,libfast.so";
  ASSERT_EQ(shell("headroom run --model mine -o r.json && " + run + " -o r.json --resume"), 0) << err;
  ASSERT_EQ(shell("headroom run --batch 3 -o a.json && headroom merge a.json r.json -o m.json"), 0) << err;

  scratch.write("libfast.so", "two");
  expect_refused(run + " -o r.json --resume");
  EXPECT_TRUE(holds(err, "the file of backend:fast has changed")) << err;
  EXPECT_EQ(shell(run + " --batch 2 -o b.json && headroom merge a.json r.json b.json -o m.json"), 3);
  EXPECT_TRUE(holds(err, "r.json has backend:fast")) << err;
  EXPECT_EQ(shell("headroom merge b.json r.json --force -o m.json"), 0);
  expect_refused(run + " -o m.json --resume");

  scratch.write("mine/config.json", R"({"n_head": 6, "n_embd": 768, "n_layer": 12})");
  expect_refused("headroom run --model mine -o r.json --resume");
  EXPECT_TRUE(holds(err, "the file of model:mine has changed")) << err;
}

TEST_F(Command, NoGpuIsExitThreeAndPointsToPlan) {
  EXPECT_EQ(shell("MOCK_FAULTS=no-gpu headroom run -o r.json"), 3);
  EXPECT_EQ(err, "no GPU; try `headroom plan`\n");
  EXPECT_EQ(shell("rm bin/headroom-*; headroom run -o r.json"), 3);
  EXPECT_TRUE(holds(err, "headroom plan"));
  EXPECT_FALSE(fs::exists(scratch / "r.json"));
}

TEST_F(Command, BadInputIsOneLineAndExitTwo) {
  for (const char* arguments :
       {"frobnicate", "run --batch 0", "run --model nope", "run -o bin", "run -o bin/headroom/r.json", "plan",
        "plan --gpu h1000", "compare absent.json absent.json", "compare one.json",
        "compare a b --threshold 0.05", "list", "report -o r.json x", "ab main",
        "plan --gpu h100 --suite $'\\e[2J\\n'"}) {
    expect_refused(fmt::format("MOCK_FAULTS=no-gpu headroom {}", arguments));
  }
}

TEST_F(Command, ASuiteEntryWithAModelAndHeadsIsPlaced) {
  scratch.write("s.json", R"({"cases": [{"op": "decode"}, {"model": "qwen3-8b", "heads": "8/2/64"}]})");
  expect_refused("headroom plan --gpu h100 --suite s.json");
  EXPECT_TRUE(matches("*s.json*cases[1]*not both*", err)) << err;
}

TEST_F(Command, EveryCommandHasAVersionAndHelpWithExamples) {
  ASSERT_EQ(shell("headroom --help | awk '/^  [a-z]/ {print $1}'"), 0);
  const std::vector<std::string> commands = split(trimmed(out), '\n');
  ASSERT_GE(commands.size(), 8U);
  for (const std::string& command : commands) {
    EXPECT_EQ(shell(fmt::format("headroom {0} --version && headroom help {0}", command)), 0);
    EXPECT_TRUE(matches(fmt::format("headroom ?.*Examples:\n  headroom {} *", command), out)) << out;
  }
}

TEST_F(Command, OnlyATerminalGetsColourAndNotUnderNoColor) {
  const std::string plan = "headroom plan --gpu h100 --reduce shared --context 4M";
  const auto coloured = [&](const std::string& line) {
    EXPECT_EQ(shell("unset NO_COLOR; export TERM=xterm; " + line), 1) << err;
    return static_cast<bool>(holds(out, "\x1b[31mlaunch_failed"));
  };
  const std::string in_terminal = fmt::format("script -qec '{}' /dev/null", plan);
  EXPECT_TRUE(coloured(in_terminal));
  EXPECT_FALSE(coloured("NO_COLOR=1 " + in_terminal));
  EXPECT_FALSE(coloured(plan));
}

TEST_F(Command, TheListOfKernelsIsSuggestedAndTakesSeveralDefects) {
  EXPECT_EQ(shell("headroom list kernel"), 2);
  EXPECT_TRUE(holds(err, "did you mean kernels?"));
  EXPECT_EQ(shell("headroom list kernels --gpu h100 --defect fmha-probe-miss,fmha-probe-subset"), 0) << err;
  EXPECT_TRUE(holds(out, "claimed, but cannot launch"));
}

TEST_F(Command, AProbedCardCanBePlannedFor) {
  ASSERT_EQ(shell("MOCK_FAULTS=other-gpu headroom list gpus --probe > card.json"), 0) << err;
  EXPECT_EQ(shell("headroom plan --gpu card.json --batch 1"), 0) << err;
  EXPECT_TRUE(holds(out, "Planned for NVIDIA H200"));
}

TEST_F(Command, PlansGateTheUpstreamFaultsOneWayRound) {
  ASSERT_EQ(shell("headroom plan --gpu b200 --suite cliffs -o fixed.json"), 0) << err;
  for (const auto& [defect, finding] :
       {std::pair{"combine-no-opt-in", "the limit without opt-in is 49,152 B"},
        {"counter-ignores-beams", "broke: 3 cases"},
        {"fmha-probe-miss", "more_memory: "},
        {"fmha-probe-subset", "broke: 1 case"}}) {
    shell(fmt::format("headroom plan --gpu b200 --suite cliffs --defect {} -o faulty.json", defect));
    EXPECT_EQ(shell("headroom compare fixed.json faulty.json"), 1) << defect;
    EXPECT_TRUE(holds(out, finding));
    EXPECT_EQ(shell("headroom compare faulty.json fixed.json"), 0) << out;
  }
  EXPECT_EQ(
      shell("headroom plan --gpu h100 --suite cliffs -o h100.json && headroom compare fixed.json h100.json"),
      3);
}

TEST_F(Command, AFindingsRerunCommandRunsThatCase) {
  shell(
      "headroom plan --gpu h100 --suite cliffs -o a.json; headroom plan --gpu h100 --suite cliffs --defect "
      "counter-ignores-beams -o b.json; headroom compare a.json b.json | grep -m1 rerun: | cut -d: -f2- > "
      "rerun.sh");
  EXPECT_EQ(shell("bash rerun.sh"), 1);
  EXPECT_TRUE(holds(out, "batch:12/beams:2"));
  EXPECT_TRUE(holds(out, "1 case: 1 workspace_too_small"));
}

TEST_F(Command, FilesBesideASuiteReachTheParamsAndTheRerun) {
  scratch.write("ours/mine/config.json", R"({"n_head": 12, "n_embd": 768, "n_layer": 12})");
  scratch.write("ours/libfast.so", "");
  scratch.write("ours/s.json", R"({"cases": [{"model": "mine", "backend": "libfast.so"}]})");
  ASSERT_EQ(shell("headroom run --suite ours/s.json -o a.json"), 0) << err;
  EXPECT_TRUE(holds(scratch.read("a.json"),
                    R"("model_config":"ours/mine/config.json","backend_file":"ours/libfast.so")"));
  shell("MOCK_FAULTS=crash:1 headroom run --suite ours/s.json -o b.json");
  EXPECT_EQ(shell("headroom compare a.json b.json --all"), 1);
  EXPECT_TRUE(holds(out, "--model ours/mine/config.json --context 4096 --backend ours/libfast.so"));
}

TEST_F(Command, TheExampleSuiteKeepsTheExampleBudgets) {
  const std::string plan =
      "headroom plan --gpu h100 --suite " + shell_word(EXAMPLES "/suite.json") + " -o r.json";
  const std::string gate =
      "; headroom compare r.json r.json --budgets " + shell_word(EXAMPLES "/budgets.json");
  EXPECT_EQ(shell(plan + gate), 0) << out << err;
  EXPECT_EQ(shell(plan + " --defect fmha-probe-miss" + gate), 1);
  EXPECT_TRUE(holds(out, "over_budget"));
}

// The repository's "build" is a script that calls the real program, with a defect from the second commit on.
TEST_F(Command, AbBuildsOnceAlternatesAndLeavesTheCheckoutAlone) {
  scratch.write(
      "repo/CMakeLists.txt",
      "cmake_minimum_required(VERSION 3.25)\nproject(p NONE)\nfile(COPY headroom DESTINATION bin)\n");
  scratch.write("repo/headroom", "#!/bin/sh\nexec headroom \"$@\"\n");
  ASSERT_EQ(shell("cd repo; chmod +x headroom; git init -q; git add .; commit='git -c user.name=a -c "
                  "user.email=a@b commit -qam'; "
                  "$commit one; sed -i '2s/$/ --defect fmha-probe-miss/' headroom; $commit two; echo '# "
                  "edit' >> headroom"),
            0)
      << err;
  const std::string ab = "cd repo; headroom ab HEAD~ HEAD --op fmha --rounds 2 --build-cache ../cache";
  EXPECT_EQ(shell(ab + " -o ../runs"), 1) << err;
  EXPECT_TRUE(holds(out, "more_memory: 1 case"));
  EXPECT_TRUE(
      matches("*uncommitted*Building*Building*2, base side*2, new side*2, new side*2, base side*", err))
      << err;
  EXPECT_EQ(result_files({scratch / "runs/base", scratch / "runs/new"}).size(), 4U);
  EXPECT_EQ(shell(ab + " --gpu b200"), 1) << err;
  EXPECT_EQ(shell(ab + " --gpu b200"), 1);
  EXPECT_FALSE(holds(err, "Building"));
  EXPECT_EQ(shell("cd repo; headroom ab HEAD --build-cache ../cache -- --nonsense"), 2);
  shell("git -C repo status --short");
  EXPECT_EQ(out, " M headroom\n");
}

}  // namespace
}  // namespace headroom
