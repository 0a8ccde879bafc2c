// Runs that are split over cards and hosts, or stopped and resumed.

#include <csignal>
#include <random>
#include <thread>

#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

class Cluster : public Command {
 protected:
  /// The text of a file's rows.
  std::string rows_in(const std::string& file) {
    const std::string text = scratch.read(file);
    return text.substr(text.find("\"benchmarks\""));
  }

  void plan_three_shards() {
    ASSERT_EQ(shell("for k in 1 2 3; do headroom plan --gpu h100 --batch 1,2,3,4,5,6,7 --shard $k/3 -o "
                    "parts/$k.json || exit; done"),
              0)
        << err;
  }
};

TEST_F(Cluster, MergedShardsAreTheWholeSweepInItsOrder) {
  const std::string cases = "plan --gpu h100 --suite quick --defect fmha-probe-miss --backend headroom,cudnn";
  ASSERT_EQ(shell(fmt::format("headroom {} -o whole.json", cases)), 0) << err;
  ASSERT_EQ(
      shell(fmt::format("for k in $(seq 11); do headroom {} --shard $k/11 -o parts/$k.json; done", cases)), 0)
      << err;
  const std::vector<Row> rivals = read_result(scratch / "parts/2.json").rows;
  EXPECT_EQ(rivals.at(1).name, rivals.at(0).name + "/backend:cudnn");
  EXPECT_EQ(shell("headroom merge parts -o merged.json"), 0) << err;
  EXPECT_EQ(rows_in("merged.json"), rows_in("whole.json"));
  EXPECT_EQ(shell("headroom compare whole.json merged.json"), 0) << out;
}

TEST_F(Cluster, MergeNamesGapsAndItsFileThenNeverPasses) {
  ASSERT_EQ(shell("headroom run --batch 1,2,3,4,5,6,7 --shard 3/3 -o parts/3.json"), 0) << err;
  shell("MOCK_FAULTS=stop:4 headroom run --batch 1,2,3,4,5,6,7 --shard 1/3 -o parts/1.json");
  EXPECT_EQ(shell("headroom merge parts -o merged.json"), 1);
  EXPECT_EQ(err, "gap: shard 1/3 has 1 of its 3 cases in parts/1.json\ngap: no file holds shard 2/3\n");
  EXPECT_EQ(statuses("merged.json"), "ok ok ok ...");
  EXPECT_EQ(shell("headroom compare merged.json merged.json"), 1);
  EXPECT_TRUE(holds(out, "when it was merged, no file holds shard 2/3"));
}

TEST_F(Cluster, AnUnfinishedRerunOfAPartIsAGap) {
  shell(
      "headroom run --batch 1,2 -o parts/1.json; MOCK_FAULTS=stop:2 headroom run --batch 1,2 -o "
      "parts/1.json");
  EXPECT_EQ(shell("headroom merge parts -o merged.json"), 1);
  EXPECT_TRUE(holds(err, "has not finished, in parts/1.json.partial")) << err;
}

TEST_F(Cluster, ARepeatIsNamedAndNeverHidesAFailure) {
  shell("headroom run --batch 1,2 -o a.json; MOCK_FAULTS=crash:2 headroom run --batch 2,3 -o b.json");
  for (const auto& [files, kept] :
       {std::pair{"a.json b.json", "ok crashed ok"}, {"b.json a.json", "crashed ok ok"}}) {
    EXPECT_EQ(shell(fmt::format("headroom merge {} -o merged.json", files)), 1);
    EXPECT_TRUE(matches("repeat: ?.json repeats 1 case of ?.json: decode/*batch:2/beams:1\n", err)) << err;
    EXPECT_EQ(statuses("merged.json"), kept);
  }
}

TEST_F(Cluster, MergeRefusesMixedFilesUnlessForced) {
  plan_three_shards();
  for (const auto& [change, named] : {std::pair{R"(s/"build_type":"[^"]*"/"build_type":"Odd"/)", "has Odd"},
                                      {"s/H100/H800/", "has NVIDIA H800"},
                                      {R"(s/"sweep":"/&0/)", "has sweep"}}) {
    EXPECT_EQ(shell(fmt::format(
                  "sed '{}' parts/3.json > odd.json; headroom merge parts/[12].json odd.json -o merged.json",
                  change)),
              3);
    EXPECT_TRUE(holds(err, named));
    EXPECT_FALSE(fs::exists(scratch / "merged.json"));
  }
  EXPECT_EQ(shell("sed -i s/H100/H800/ parts/3.json; headroom merge parts --force -o merged.json"), 0);
  EXPECT_TRUE(holds(read_result(scratch / "merged.json").context.notes.at(0), "has NVIDIA H800"));
}

TEST_F(Cluster, BadInputHarmsNoFile) {
  plan_three_shards();
  const std::string before = scratch.read("parts/1.json");
  scratch.write("other.txt", R"({"benchmarks": [{"name": "BM_x", "real_time": 1}]})");
  for (const char* arguments :
       {"merge parts -o parts/1.json", "merge parts", "merge other.txt -o m.json", "run --shard 0/2",
        "run --shard 3/2", "run --shard 2", "run --batch 1,2 --shard 1/3", "run --device all --format json",
        "find --device all", "run --batch 1,2,3 --shard 1/3 --resume -o parts/1.json"}) {
    expect_refused(fmt::format("headroom {}", arguments));
  }
  EXPECT_EQ(scratch.read("parts/1.json"), before);
}

TEST_F(Cluster, EveryVisibleCardGetsAFileThoughOneGivesUp) {
  const std::string run = "LD_LIBRARY_PATH=$PWD/lib headroom run --device all --batch 1,2 -o r.json";
  fs::create_symlink(MOCK_DRIVER, scratch / "lib/libcuda.so.1");
  EXPECT_EQ(shell("CUDA_VISIBLE_DEVICES= " + run), 3);
  EXPECT_EQ(shell("CUDA_VISIBLE_DEVICES=4,2,7 MOCK_FAULTS=no-gpu:0 " + run), 3);
  EXPECT_TRUE(matches("*GPU 1: Measured on NVIDIA H200*GPU 2: Measured on NVIDIA H100*", out)) << out;
  EXPECT_EQ(shell("CUDA_VISIBLE_DEVICES=4,2,7 " + run + " --resume"), 0) << err;
  EXPECT_EQ(result_files({scratch / ""}).size(), 3U);
  for (const char* file : {"r-gpu0.json", "r-gpu1.json", "r-gpu2.json"}) EXPECT_EQ(statuses(file), "ok ok");
}

TEST_F(Cluster, AWorkerThatASchedulerStopsHasNotCrashed) {
  EXPECT_EQ(shell("MOCK_FAULTS=stop:3 headroom run --batch 1,2,3,4,5,6 --shard 1/2 -o r.json"), 3);
  EXPECT_EQ(statuses("r.json"), "ok ...");
  EXPECT_EQ(shell("headroom run --batch 1,2,3,4,5,6 --shard 2/2 -o r.json --resume"), 2);
  EXPECT_TRUE(holds(err, "it has shard 1/2 of sweep"));
  EXPECT_EQ(shell("headroom run --batch 1,2,3,4,5,6 --shard 1/2 -o r.json --resume"), 0) << err;
  EXPECT_EQ(statuses("r.json"), "ok ok ok");
}

TEST_F(Cluster, ARunKilledAtTwentyRandomMomentsHasEveryCaseOnce) {
  ASSERT_EQ(shell("printf '{\"cases\": [{\"op\": [\"decode\", \"combine\"], \"batch\": [%s]}]}' $(seq -s, "
                  "200) > suite; "
                  "headroom run --suite ./suite -o whole.json"),
            0)
      << err;
  const std::vector<std::string> run{
      scratch / "bin/headroom", "run", "--suite", scratch / "suite", "--resume", "-o", scratch / "r.json"};
  const auto saved_bytes = [&] { return scratch.read("r.json").size(); };
  std::mt19937 random(8);
  std::size_t saved_rows = 0;
  for (int kill = 0; kill < 20; ++kill) {
    // Each run ends in a case that hangs, so that on no machine can it finish before it is killed.
    const std::size_t before = saved_bytes();
    ChildProcess child(run, {.errors_to_output = true, .environment = {{"MOCK_FAULTS", "slow,hang:200"}}});
    const bool during_start = kill % 4 == 3;
    for (int wait = 0; !during_start && wait < 2000 && saved_bytes() <= before; ++wait)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 15'000));
    child.send(kill % 2 == 0 ? SIGKILL : SIGTERM);
    ASSERT_NE(child.wait().signal, 0);
    if (saved_bytes() == 0) continue;
    const std::size_t rows = read_result(scratch / "r.json").rows.size();
    ASSERT_GE(rows, saved_rows);
    saved_rows = rows;
  }
  EXPECT_GT(saved_rows, 0U);
  ASSERT_TRUE(ChildProcess(run, {.errors_to_output = true}).wait().succeeded());
  EXPECT_EQ(rows_in("r.json"), rows_in("whole.json"));
}

}  // namespace
}  // namespace headroom
