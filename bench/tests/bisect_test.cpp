// `ab` and `bisect` on a repository that is not Headroom's.

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

/// Commit N of 64 has N in the file `number`. The benchmark takes 100 us with 1% of noise, which a counter of
/// its runs seeds. It is 10% slower from commit $SLOW on, reports an error from $BROKEN on, and crashes from
/// $CRASH on.
class MadeUpRepository : public Command {
 protected:
  void SetUp() override {
    scratch.write("repo/bench.sh", R"(read n < built; read seed < "$RUNS"; echo $((seed + 1)) > "$RUNS"
[ $n -lt ${CRASH:-99} ] || exit 7
awk -v n=$n -v seed=$seed -v slow=${SLOW:-99} -v broken=${BROKEN:-99} 'BEGIN {
  srand(seed); for (i = 0; i < 12; ++i) noise += rand() - 0.5
  printf "{\"benchmarks\": [{\"name\": \"attend\", \"time_unit\": \"us\", \"real_time\": %f, \"error_occurred\": %s}]}",
         (n >= slow ? 110 : 100) * (1 + noise / 100), (n >= broken ? "true" : "false") }' > "$1")");
    scratch.write("runs", "1\n");
    std::string commits;
    for (int n = 1; n <= 64; ++n) {
      commits += fmt::format(
          "commit refs/heads/work\ncommitter a <a@b> {0} +0000\ndata <<.\nChange {0}\n.\n"
          "M 644 inline number\ndata <<.\n{0}\n.\nM 644 inline bench.sh\ndata <<.\n{1}\n.\n",
          n, scratch.read("repo/bench.sh"));
    }
    scratch.write("commits", commits);
    ASSERT_EQ(shell("cd repo; git init -q; git fast-import --quiet < ../commits; git checkout -qf work"), 0)
        << err;
  }

  /// Commit 32, which a bisection tries first, does not build.
  int headroom(const std::string& environment, const std::string& arguments) {
    return shell(
        fmt::format("export RUNS=$PWD/runs; cd repo; {} headroom {} --build-cache ../cache "
                    "--build '! grep -qx 32 number && cp number built' -- sh bench.sh {{out}}",
                    environment, arguments));
  }

  std::string culprit_with(const std::string& environment) {
    EXPECT_EQ(headroom(environment, "bisect HEAD~63 HEAD --format json"), 1) << err;
    EXPECT_TRUE(holds(out, "it does not build"));
    shell("git -C repo log -1 --format=%s " +
          JsonDocument(out, "the answer").root().text("first_bad_commit"));
    return out;
  }
};

TEST_F(MadeUpRepository, BisectNamesASlowdownAndLeavesTheCheckoutAlone) {
  const std::string state =
      "cd repo; git status --short --branch; cat number; git for-each-ref; ls .git | grep BISECT";
  shell("echo edited > repo/number; " + state);
  const std::string before = out;
  EXPECT_EQ(culprit_with("SLOW=41"), "Change 41\n");
  shell(state);
  EXPECT_EQ(out, before);
}

TEST_F(MadeUpRepository, BisectNamesAFailedCaseAndACrash) {
  EXPECT_EQ(culprit_with("BROKEN=13"), "Change 13\n");
  EXPECT_EQ(culprit_with("CRASH=64"), "Change 64\n");
}

TEST_F(MadeUpRepository, BisectSkipsACommitThatFailsInAnotherWay) {
  EXPECT_EQ(
      shell("export RUNS=$PWD/runs CRASH=63; cd repo; headroom bisect HEAD~8 HEAD --build-cache ../cache "
            "--build 'cp number built' -- sh -c '! grep -qx 60 number && sh bench.sh {out}'"),
      1)
      << err;
  EXPECT_TRUE(matches("*first bad commit is:*Change 63*", out)) << out;
}

TEST_F(MadeUpRepository, BisectSaysWhenItCannotTell) {
  EXPECT_EQ(headroom("BROKEN=33", "bisect HEAD~34 HEAD~29"), 3) << err;
  EXPECT_TRUE(matches("*one of these*Change 33*Change 32*", out)) << out;
  EXPECT_EQ(headroom("", "bisect HEAD~3 HEAD"), 0) << err;
  EXPECT_EQ(headroom("", "bisect HEAD HEAD~3"), 2);
}

TEST_F(MadeUpRepository, AbTakesUncommittedWorkAsASide) {
  scratch.write("repo/number", "70\n");
  EXPECT_EQ(headroom("SLOW=70", "ab HEAD ."), 1) << err;
  EXPECT_TRUE(holds(out, "slower: 1 case"));
  EXPECT_EQ(headroom("SLOW=70", "ab HEAD~ HEAD"), 0) << out << err;
  EXPECT_EQ(headroom("CRASH=70", "ab HEAD ."), 1);
  EXPECT_TRUE(holds(err, "the new side exited with code 7"));
  EXPECT_EQ(headroom("", "ab HEAD~32 HEAD"), 3);
  shell("git -C repo status --short");
  EXPECT_EQ(out, " M number\n");
}

TEST_F(MadeUpRepository, AbSeesEditsToAFileThatIsAssumedUnchanged) {
  shell("git -C repo update-index --assume-unchanged number");
  scratch.write("repo/number", "700\n");
  EXPECT_EQ(headroom("SLOW=70 BROKEN=999 CRASH=999", "ab HEAD ."), 1) << err;
  EXPECT_TRUE(holds(out, "slower: 1 case")) << out;
}

TEST_F(MadeUpRepository, AbUndoesWhatTheLastBuildDidToTheSources) {
  const std::string ab =
      "export RUNS=$PWD/runs; cd repo; headroom ab HEAD~ HEAD --build-cache ../cache "
      "--build 'test -s number && cp number built && : > number' -- sh bench.sh {out}";
  EXPECT_EQ(shell(ab + " && " + ab.substr(ab.find("headroom"))), 0) << err;
}

TEST_F(MadeUpRepository, AbRefusesAPathThatAScriptWouldSplit) {
  scratch.write("my", "keep");
  EXPECT_EQ(shell("cd repo; headroom ab HEAD~ HEAD --build-cache ../cache -o '../my results' -- "
                  "sh -c 'echo lost > {out}'"),
            2);
  EXPECT_EQ(scratch.read("my"), "keep");
}

TEST_F(MadeUpRepository, AbRecordsACommandThatHasNoOut) {
  EXPECT_EQ(shell("cd repo; headroom ab HEAD~62 HEAD --rounds 1 --build-cache ../cache -- "
                  "sh -c 'mock allocate $(cat number)000000 launch a 0 1'"),
            1)
      << err;
  EXPECT_TRUE(holds(out, "workspace_peak_bytes 2 MB -> 64 MB"));
}

TEST_F(MadeUpRepository, TheActionFailsARegressionAndWritesItsSummary) {
  const std::string action =
      "export RUNS=$PWD/runs RUNNER_TEMP=$PWD GITHUB_STEP_SUMMARY=$PWD/summary GITHUB_OUTPUT=$PWD/output; cd "
      "repo; "
      "SLOW=64 INPUT_COMMAND='sh bench.sh {out}' INPUT_BUILD='cp number built' INPUT_BASE=HEAD^1 "
      "INPUT_NEW=HEAD "
      "INPUT_HEADROOM=headroom INPUT_OPTIONS=$options bash " +
      shell_word(SOURCE_ROOT "/scripts/action.sh");
  EXPECT_EQ(shell(action), 1) << err;
  EXPECT_TRUE(holds(scratch.read("summary"), "attend"));
  EXPECT_EQ(shell(". ./output; test -s $results/report.html"), 0);
  EXPECT_EQ(shell("options=--threshold=20%; " + action), 0) << err;
  EXPECT_EQ(shell("options='$(touch pwned)'; " + action), 2);
  EXPECT_FALSE(std::filesystem::exists(scratch / "repo/pwned"));
}

}  // namespace
}  // namespace headroom
