// `headroom find` from the outside: on plans, on mock workers and on commands.

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

class Find : public Command {
 protected:
  /// "12/13 workspace_too_small", for each cliff.
  std::string cliffs(const std::string& arguments, const std::string& environment = "") {
    const int code = shell(environment + " headroom find --format json " + arguments);
    const JsonDocument answer(out, "the answer");
    std::vector<std::string> found;
    for (const JsonValue& cliff : answer.root().items("cliffs")) {
      found.push_back(
          fmt::format("{}/{} {}", cliff.at("below").spelling(), cliff.at("above").spelling(),
                      cliff.get<std::string>("broken_limit").value_or(cliff.at("to").spelling())));
    }
    EXPECT_EQ(code, found.empty() ? 0 : 1) << err;
    return joined(found);
  }
};

const std::string kCombine = "--op combine --model qwen3.6-35b-a3b --reduce shared --axis context=1..8M";

TEST_F(Find, PlansGiveTheUpstreamThresholds) {
  EXPECT_EQ(cliffs(kCombine + " --gpu h100 --defect combine-no-opt-in"), "770048/770049 shared_memory");
  EXPECT_EQ(cliffs(kCombine + " --gpu rtx-5090"), "1605632/1605633 shared_memory");
  EXPECT_EQ(cliffs(kCombine + " --gpu h100"), "3702784/3702785 shared_memory");
  EXPECT_EQ(cliffs("--gpu h100 --model qwen3.6-35b-a3b --axis context=1..4M"), "");
  EXPECT_EQ(
      cliffs("--gpu b200 --model whisper-tiny --attention cross --context 1500 --beams 2 --reduce counter "
             "--defect counter-ignores-beams --axis batch=1..64"),
      "12/13 workspace_too_small");
}

TEST_F(Find, EveryGpuGetsItsLargestSafeSize) {
  EXPECT_EQ(shell("headroom find --gpu all " + kCombine), 1);
  EXPECT_TRUE(matches("*H100*3,702,784*RTX 5090*1,605,632*", out)) << out;
}

TEST_F(Find, EveryAnswerNamesWhatTheModelLeavesOut) {
  for (const char* flags :
       {"--gpu all", "--gpu h100", "--gpu h100 --predict", "--gpu h100 --axis batch=1..2"}) {
    shell(fmt::format("headroom find --op tpot --model deepseek-v4-flash --axis context=1K..64K {}", flags));
    EXPECT_TRUE(holds(out, "Note: only the windows are modelled")) << flags << err;
  }
}

TEST_F(Find, AContextTooShortToGenerateFromIsNoCliff) {
  EXPECT_EQ(cliffs("--gpu h100 --op tpot --scope model --axis context=1..64"), "");
  EXPECT_TRUE(holds(out, "context 1 is left out: there is no token to generate"));
}

TEST_F(Find, AJumpThatTheTrialsRanOutOnIsNoPass) {
  EXPECT_EQ(shell("headroom find --axis n=8..16 --max-trials 3 -- "
                  "sh -c 'mock allocate $(({n} > 9 ? 900000000 : 1000)) launch a 0 1'"),
            3);
  EXPECT_TRUE(holds(out, "No answer: the trials ran out on a change between 8 and 12"));
  EXPECT_EQ(shell("headroom find --gpu all --max-trials 2 " + kCombine), 1);
  EXPECT_TRUE(matches("*H100*3,670,016  not known: the trials ran out*", out)) << out;
  shell("headroom find --gpu h100 --max-trials 2 --format json " + kCombine);
  EXPECT_TRUE(holds(out, R"("unsettled":true)"));
}

TEST_F(Find, OurOwnKernelsArePredictedToOptInUnlessTheDefectIsOn) {
  const std::string line =
      "headroom find --predict --gpu h100 --op combine --model qwen3.6-35b-a3b --reduce shared --axis "
      "context=1..64K";
  EXPECT_EQ(shell(line), 0);
  EXPECT_TRUE(holds(out, "first limit is shared_memory, past context = 3,702,784")) << out;
  EXPECT_EQ(shell(line + " --defect combine-no-opt-in"), 0);
  EXPECT_TRUE(holds(out, "first limit is shared_memory, past context = 770,048")) << out;
}

TEST_F(Find, RunsConfirmThePlansOrShowWhereTheyDiffer) {
  // An H100 allows 232,448 B, and (232,448 - 1,024) / 4 * 64 is 3,702,784.
  EXPECT_EQ(cliffs(kCombine, "MOCK_SHARED_BYTES=232448"), "3702784/3702785 launch_failed");
  EXPECT_TRUE(holds(out, "the runs agree with the plans"));
  EXPECT_EQ(cliffs(kCombine, "MOCK_SHARED_BYTES=232444"), "3702720/3702721 launch_failed");
  EXPECT_TRUE(holds(out, "the runs differ from the plans"));
  EXPECT_EQ(cliffs("--axis batch=1..16", "MOCK_FAULTS=crash:8"), "7/8 crashed, 8/9 ok");
  EXPECT_TRUE(holds(out, "the runs differ from the plans"));
}

TEST_F(Find, InputsThatARunCouldNotAllocateAreNoCliff) {
  EXPECT_EQ(cliffs("--axis batch=1..4", "MOCK_FAULTS=unfit:4"), "");
  EXPECT_TRUE(holds(out, "batch 4 is left out: no room"));
}

TEST_F(Find, ACommandsUncheckedLaunchFailsAtBothEnds) {
  EXPECT_EQ(cliffs("--axis n=0..100000 -- mock launch decode 0 {n}"), "0/1 grid, 65535/65536 grid");
  EXPECT_TRUE(holds(out, R"("kernel":"decode")"));
}

TEST_F(Find, ACommandsOwnFailureCountsWithItsLastWords) {
  EXPECT_EQ(
      cliffs("--axis d=16..512 --step-size pow2 -- sh -c '[ {d} -le 256 ] || { echo no room >&2; false; }'"),
      "256/512 failed");
  EXPECT_TRUE(holds(out, "exited with code 1: no room"));
  EXPECT_EQ(cliffs("--axis n=1..2 --timeout 1s -- sh -c '[ {n} = 1 ] || sleep 60'"), "1/2 timed_out");
}

TEST_F(Find, ACommandThatFailsOnceIsFlakyAndNoCliff) {
  EXPECT_EQ(shell("headroom find --format json --axis n=1..16 -- sh -c '[ {n} != 8 ] || ! mkdir once'"), 1);
  EXPECT_TRUE(holds(out, R"("cliffs":[])"));
  EXPECT_TRUE(holds(out, R"("flaky":[{"value":8,"statuses":["failed","ok","ok"]}])"));
}

TEST_F(Find, EveryContextUpToTheSafeOneFits) {
  for (const std::string cases :
       {"--batch 16 --lengths ragged", "--batch 16 --beams 8", "--batch 300 --beams 4 --page 256",
        "--batch 2 --beams 4 --lengths ragged", "--batch 64 --kv kvarn4"}) {
    ASSERT_EQ(shell("headroom find --gpu h100 --axis context=1..8M --format json " + cases), 0) << err;
    const auto safe = JsonDocument(out, "").root().items("searches").at(0).at("safe_up_to").as<int64_t>();
    // The values just below it, and others spread over the upper half of the safe stretch.
    ASSERT_EQ(
        shell(fmt::format("headroom plan --gpu h100 {0} --context $(seq -s, {1} {2}),$(seq -s, {3} {4} {2})",
                          cases, safe - 300, safe, safe / 2, safe / 400)),
        0)
        << cases;
    EXPECT_FALSE(holds(out, "skipped")) << cases;
    if (holds(cases, "ragged")) continue;
    shell(fmt::format("headroom plan --gpu h100 {} --context {}", cases, safe + 1));
    EXPECT_TRUE(holds(out, "skipped") || holds(out, "out_of_memory")) << cases;
  }
}

TEST_F(Find, ARefusedLaunchPastTheRaggedBoundIsStillACliff) {
  EXPECT_EQ(shell("headroom find --gpu h100 --op decode --batch 32 --reduce shared --lengths ragged "
                  "--defect combine-no-opt-in --axis context=1..8M --rungs 2"),
            1);
  EXPECT_TRUE(holds(out, "Cliff between context 770,048 and 770,049: ok -> launch_failed")) << out;
}

TEST_F(Find, CtrlCPrintsWhatWasFoundSoFar) {
  const std::string find = "TMPDIR=$PWD/tmp env --default-signal=INT headroom find ";
  const std::string stop_at_64 = "[ {n} != 64 ] || { kill -INT $PPID; sleep 60; }";
  EXPECT_EQ(shell("mkdir tmp; " + find + "--axis n=1..1K -- sh -c '" + stop_at_64 + "'"), 3);
  EXPECT_TRUE(holds(out, "No cliff so far, up to n 32.\nThe search was interrupted"));
  EXPECT_EQ(shell(find + "--axis n=1..1K -- sh -c '" + stop_at_64 + "; [ {n} -lt 20 ]'"), 1);
  EXPECT_TRUE(holds(out, "a change between 16 and 32"));
  EXPECT_TRUE(std::filesystem::is_empty(scratch / "tmp"));

  EXPECT_EQ(
      shell("MOCK_FAULTS=hang:8 " + find +
            "--axis batch=1..16 2>log & "
            "until grep -qs 'batch = 4' log || ! kill -0 $!; do sleep 0.01; done; kill -INT $!; wait $!"),
      3);
  EXPECT_TRUE(holds(out, "No cliff so far, up to batch 4."));
}

TEST_F(Find, APredictionSaysThatItIsOne) {
  const std::string command = " --predict --axis n=1..64K -- sh -c 'mock launch combine $(({n} / 16)) 1'";
  EXPECT_EQ(shell("headroom find" + command), 0) << err;
  EXPECT_TRUE(holds(out, "Prediction: the first limit is shared_memory, past n = 786,432"));
  EXPECT_EQ(shell("headroom find --gpu l4" + command), 0);
  EXPECT_TRUE(holds(out, "holds only if the program asks for the same on NVIDIA L4"));
}

TEST_F(Find, ConfirmRunsBothSidesOfThePredictedEdge) {
  const std::string find = "headroom find --predict --confirm --axis n=1..1K ";
  EXPECT_EQ(shell(find + "-- mock launch combine {n} 1"), 1) << err;
  EXPECT_TRUE(holds(out, "Confirmed:\n    n = 49,152 is ok\n    n = 49,153 is launch_failed"));
  EXPECT_EQ(shell(find + "-- sh -c 'mock launch combine $(({n} < 2000 ? {n} : 2000)) 1'"), 3);
  EXPECT_TRUE(holds(out, "Not confirmed"));
  expect_refused(find + "--gpu l4 -- mock launch combine {n} 1");
  expect_refused("headroom find --confirm --axis n=1..9 -- mock launch combine {n} 1");
}

TEST_F(Find, BadInputIsOneLineAndExitTwo) {
  for (const char* arguments :
       {"--gpu h100", "--axis dtype=1..2", "--axis context=9..1", "--axis context=1..9 --context 4",
        "--axis n=1..9 -- true", "--axis n=1..9 --axis m=1..2 --axis k=1..2 -- echo {n} {m}",
        "--axis n=1..9 -- no-such-program {n}", "--axis n=1..9 --batch 2 -- echo {n}",
        "--gpu h100 --op fmha --axis beams=1..8 --format json"}) {
    expect_refused(fmt::format("headroom find {}", arguments));
  }
}

}  // namespace
}  // namespace headroom
