// `headroom` must not harm the user's files, commits or processes, and takes what people type.

#include <new>

#include "bench/cli/result_output.hpp"
#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

using Files = Command;
using Processes = Command;

const std::string kPlanOne = "headroom plan --gpu h100 --batch 1";

TEST_F(Files, AnOutputNeverReplacesAnInput) {
  scratch.write("s.json", R"({"cases": [{"model": "mine"}]})");
  scratch.write("mine/config.json", R"({"n_head": 12, "n_embd": 768, "n_layer": 12})");
  scratch.write("budgets", R"({"budgets": [{"max": {"fallbacks": 0}}]})");
  scratch.write("libfast.so", "a plug-in");
  scratch.write("job.sh", "mock launch a 0 1");
  ASSERT_EQ(
      shell("headroom list gpus --probe > card.json; ln -s s.json link.json; " + kPlanOne + " -o result"), 0);
  const std::string sums = "cksum s.json mine/config.json budgets libfast.so job.sh card.json result";
  shell(sums);
  const std::string before = out;
  for (const char* arguments :
       {"plan --gpu h100 --suite s.json -o s.json", "plan --gpu h100 --suite s.json -o link.json",
        "plan --gpu h100 --suite s.json -o mine/config.json", "run --model mine -o ./mine/config.json",
        "plan --gpu card.json -o card.json", "run --backend libfast.so -o libfast.so",
        "report result -o result", "report result --budgets budgets -o budgets", "merge result -o result",
        "record -o job.sh -- sh job.sh", "record --trace job.sh -- sh job.sh"}) {
    expect_refused(fmt::format("headroom {}", arguments));
    EXPECT_TRUE(holds(err, "it would replace the input"));
  }
  shell(sums);
  EXPECT_EQ(out, before);
}

TEST_F(Files, AnOpenLogIsAppendedTo) {
  for (const char* redirection :
       {"-o /dev/stdout >>log", "-o - >>log", "-o /dev/fd/3 3>>log", "-o /dev/stderr 2>>log"}) {
    ASSERT_EQ(shell(fmt::format("echo earlier >log; {} {} && echo later >>log", kPlanOne, redirection)), 0);
    EXPECT_TRUE(matches("earlier\n{\"context\"*]}\nlater\n", scratch.read("log"))) << redirection;
  }
}

TEST_F(Files, ADashIsStandardOutputAndAnEmptyNameIsAMistake) {
  ASSERT_EQ(shell("headroom run --batch 1 -o - > r.json"), 0) << err;
  EXPECT_EQ(statuses("r.json"), "ok");
  ASSERT_EQ(shell("headroom report r.json -o -"), 0) << err;
  EXPECT_TRUE(holds(out, "</script>"));
  EXPECT_FALSE(std::filesystem::exists(scratch / "-"));
  for (const char* arguments : {"plan --gpu h100 -o ''", "run -o ''", "report r.json -o ''", "ab a b -o ''",
                                "record --trace '' -- mock", "record --trace - -o - -- mock"})
    expect_refused(fmt::format("headroom {}", arguments));
}

TEST_F(Files, APrivateResultStaysPrivate) {
  ASSERT_EQ(shell("umask 022; touch r.json; chmod 600 r.json; " + kPlanOne + " -o r.json"), 0) << err;
  shell("umask 022; MOCK_FAULTS=stop:2 headroom run --batch 1,2 -o r.json; stat -c %a r.json r.json.partial");
  EXPECT_EQ(out, "600\n600\n");
}

TEST_F(Files, RunsThatOverlapNeverShareAFile) {
  // The first run has chosen its file, and has no row to put in it yet, for as long as the second one runs.
  const auto beside_a_run = [&](const std::string& output) {
    return shell(
        fmt::format("rm -f log; MOCK_FAULTS=hang:1 headroom run --batch 1 {0} 2>log & "
                    "until grep -qs Running log || ! kill -0 $!; do sleep 0.01; done; "
                    "headroom run --batch 2 {0}; code=$?; kill $!; wait; exit $code",
                    output));
  };
  EXPECT_EQ(beside_a_run(""), 0) << err;
  EXPECT_TRUE(matches("*Saved *-2.json*", err)) << err;
  EXPECT_EQ(beside_a_run("-o r.json"), 2);
  EXPECT_TRUE(holds(err, "another run is writing r.json"));
  EXPECT_EQ(shell("headroom run --batch 2 -o r.json >/dev/null && ! ls -A | grep lock"), 0) << err;
}

TEST_F(Files, TrailingCommasAreAccepted) {
  scratch.write("s.json", "{\"description\": \"a,]\", \"cases\": [{\"batch\": [1, 2,],}, // last, ]\n],}");
  scratch.write("b.json", R"({"budgets": [{"max": {"fallbacks": 0,},},],})");
  ASSERT_EQ(shell("headroom plan --gpu h100 --suite s.json -o r.json"), 0) << err;
  EXPECT_EQ(statuses("r.json"), "ok ok");
  EXPECT_EQ(shell("headroom compare r.json r.json --budgets b.json"), 0) << err;
  EXPECT_EQ(JsonDocument(std::filesystem::path(scratch / "s.json")).root().get<std::string>("description"),
            "a,]");
  scratch.write("s.json", R"({"cases": [{"batch": [1,,]}]})");
  expect_refused("headroom plan --gpu h100 --suite s.json");
}

TEST_F(Files, TheRerunOfAPlanForAGpuFileIsForThatGpu) {
  for (const char* name : {"Tom's card", "NVIDIA H100 80GB HBM3"}) {
    scratch.write("card.json",
                  fmt::format(R"({{"name": "{}", "sm": 90, "sm_count": 8, "shared_opt_in_bytes": 101376,
        "shared_per_sm_bytes": 102400, "memory_bytes": "80GiB"}})",
                              name));
    shell(
        "plan='headroom plan --gpu card.json --op combine --reduce shared'; "
        "$plan --context 1K -o a.json; $plan --context 1K,2M -o b.json; rm card.json; "
        "headroom compare a.json b.json --all | grep -m1 rerun: | cut -d: -f2- > rerun.sh");
    EXPECT_EQ(shell("bash rerun.sh"), 1) << err;
    EXPECT_TRUE(holds(out, "101,376"));
  }
}

TEST(HostMemory, RunningOutIsASentence) {
  testing::internal::CaptureStderr();
  EXPECT_EQ(exit_code_after("headroom", []() -> int { throw std::bad_alloc(); }), 3);
  EXPECT_TRUE(holds(testing::internal::GetCapturedStderr(), "headroom: the host ran out of memory"));
}

/// A repository with two commits, whose "build" is a script that calls the real program.
class Ab : public Command {
 protected:
  void SetUp() override {
    scratch.write(
        "repo/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.25)\nproject(p NONE)\nfile(COPY headroom DESTINATION bin)\n");
    scratch.write("repo/headroom", "#!/bin/sh\nexec headroom \"$@\"\n");
    ASSERT_EQ(
        shell("cd repo; chmod +x headroom; git init -q; git config user.name a; git config user.email a@b; "
              "git add .; git commit -qm one; echo old > notes; git add .; git commit -qm two"),
        0)
        << err;
  }

  const std::string ab = "headroom ab HEAD~ HEAD --batch 1,2 --rounds 1 --build-cache ../cache";
};

TEST_F(Ab, InAPreCommitHookLeavesTheCommitWhole) {
  scratch.write("repo/.git/hooks/pre-commit", "#!/bin/sh\nexec " + ab + "\n");
  ASSERT_EQ(shell("cd repo; chmod +x .git/hooks/pre-commit; echo new > notes; git commit -qam three"), 0)
      << err;
  EXPECT_TRUE(holds(err, "Verdict: pass"));
  shell("git -C repo show HEAD:notes; git -C repo status --short");
  EXPECT_EQ(out, "new\n");
}

TEST_F(Ab, AFailedRunCanBeRetriedButAFinishedOneIsKept) {
  EXPECT_EQ(shell("cd repo; MOCK_FAULTS=stop:2 " + ab + " -o ../runs"), 3);
  EXPECT_EQ(shell("cd repo; " + ab + " -o ../runs"), 0) << err;
  EXPECT_EQ(statuses("runs/base/1.json"), "ok ok");
  EXPECT_EQ(shell("cd repo; " + ab + " -o ../runs"), 2);
  EXPECT_TRUE(holds(err, "is not empty"));
}

TEST_F(Ab, TheActionsExampleDoesNotBlameAPullRequestForItsTarget) {
  // The target gets a defect after the pull request branches off, and GitHub then makes the merge commit.
  ASSERT_EQ(
      shell("cd repo; git tag opened; git checkout -qb pull; echo new > notes; git commit -qam change; "
            "git checkout -q -; sed -i '2s/$/ --defect fmha-probe-miss/' headroom; git commit -qam defect; "
            "git merge -q --no-ff -m merge pull"),
      0)
      << err;
  const std::string ab_as_in_example =
      "$(grep -om1 'headroom ab [^ ]* [^ ]*' " + shell_word(EXAMPLES "/github-actions.yml") + ")";
  const std::string cases = " --op fmha --gpu h100 --build-cache ../cache";
  EXPECT_EQ(shell("cd repo; BASE=opened; eval " + ab_as_in_example + cases), 0) << out << err;
  EXPECT_EQ(shell("cd repo; headroom ab opened HEAD" + cases), 1) << err;
}

/// Starts a grandchild in a session of its own, as torchrun does, and goes on once that has said who it is.
const std::string kStartGrandchild =
    "mock launch a 0 1; (setsid sh -c 'echo $$ > pid; exec sleep 60' &); until [ -s pid ]; do sleep 0.01; "
    "done; ";

TEST_F(Processes, ATimeoutEndsTheWholeTree) {
  scratch.write("hang.sh", kStartGrandchild + "sleep 60");
  for (const char* command :
       {"record --timeout 1s -- sh hang.sh", "find --axis n=1..1 --timeout 1s -- sh hang.sh {n}"}) {
    EXPECT_EQ(shell(fmt::format("rm -f pid; headroom {}", command)), 1) << err;
    EXPECT_EQ(shell("[ -s pid ] && ! kill $(cat pid)"), 0) << command;
  }
}

TEST_F(Processes, ATrialLeavesNothingRunningButARecordedCommandMay) {
  scratch.write("serve.sh", kStartGrandchild);
  EXPECT_EQ(shell("headroom find --axis n=1..1 -- sh serve.sh {n} && ! kill $(cat pid)"), 0) << err;
  EXPECT_EQ(shell("rm pid; headroom record -- sh serve.sh && kill $(cat pid)"), 0) << err;
}

TEST_F(Processes, AChattyTrialFillsNoDiskAndLeavesNoFiles) {
  EXPECT_EQ(shell("mkdir tmp; ulimit -f 64; TMPDIR=$PWD/tmp headroom find --axis n=1..1 -- "
                  "sh -c 'yes | head -c 20000000 && echo the last word {n}; exit 7'"),
            1);
  EXPECT_TRUE(holds(out, "exited with code 7: y | y | the last word 1"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch / "tmp"));
}

TEST_F(Processes, NoSignalThatCanBeCaughtLeavesFilesBehind) {
  for (const char* signal : {"INT", "TERM", "HUP", "QUIT", "PIPE"}) {
    EXPECT_NE(
        shell(fmt::format("mkdir -p tmp; TMPDIR=$PWD/tmp env --default-signal headroom find --axis n=1..4 -- "
                          "sh -c 'kill -{} $PPID; sleep 5; echo {{n}}'",
                          signal)),
        0);
    EXPECT_TRUE(std::filesystem::is_empty(scratch / "tmp")) << signal;
  }
}

TEST_F(Processes, AFailureCountsThoughOurParentIgnoresSigchld) {
  EXPECT_EQ(shell("env --ignore-signal=CHLD headroom find --axis n=1..4 -- sh -c '[ {n} -lt 3 ]'"), 1);
  EXPECT_TRUE(holds(out, "Cliff between n 2 and 3"));
}

}  // namespace
}  // namespace headroom
