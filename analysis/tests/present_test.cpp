#include <fmt/core.h>

#include "analysis/present/comparison.hpp"
#include "analysis/present/rerun.hpp"
#include "analysis/present/result_table.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

struct Shown {
  std::string text;
  std::string markdown;
  std::string json;
};

Shown shown(std::vector<Row> before, std::vector<Row> after) {
  const Side base = side_with(std::move(before));
  const Side next = side_with(std::move(after));
  const Comparison comparison = compare(base, next);
  std::array<std::ostringstream, 3> out;
  print_text(comparison, false, out[0]);
  print_markdown(comparison, false, out[1]);
  print_json(comparison, out[2]);
  return {out[0].str(), out[1].str(), out[2].str()};
}

TEST(Text, WorstComesFirstAndUnchangedCasesFold) {
  const std::string text = shown({timed_row("calm"), timed_row("slow"), timed_row("gone wrong")},
                                 {timed_row("calm"), timed_row("slow", 120), failed_row("gone wrong")})
                               .text;
  EXPECT_TRUE(holds(text, "gone wrong\n      launch_failed: the cause\n"));
  EXPECT_TRUE(holds(text, "100 us -> 120 us, +20.0% (+"));
  EXPECT_LT(text.find("the same kernels"), text.find("broke:"));
  EXPECT_LT(text.find("broke:"), text.find("slower:"));
  EXPECT_FALSE(holds(text, "calm"));
  EXPECT_TRUE(text.ends_with("Verdict: regression (1 broke, 1 slower, 1 unchanged)\n"));
}

TEST(Formats, ThousandsOfFindingsFitAScreenAndAComment) {
  std::vector<Row> before;
  std::vector<Row> after;
  for (int i = 0; i < 2000; ++i) {
    const std::string name = fmt::format("{}/k:{}", i, std::string(200, '|'));
    before.push_back(i % 5 == 0 ? failed_row(name) : timed_row(name));
    after.push_back(i % 3 == 0 ? failed_row(name) : timed_row(name, 50 + i % 100));
    after.back().message = std::string(3000, '*');
  }
  const Shown all = shown(before, after);
  EXPECT_LE(split(all.text, '\n').size(), 50U);
  EXPECT_LE(all.markdown.size(), kMaxCommentBytes);
  EXPECT_EQ(JsonDocument(all.json, "").root().items("cases").size(), 2000U);
}

TEST(Formats, JsonHasARatioOnlyWhereBothWereTimed) {
  const JsonDocument json(
      shown({timed_row("a"), timed_row("b")}, {timed_row("a", 200), failed_row("b")}).json, "");
  const std::vector<JsonValue> cases = json.root().items("cases");
  EXPECT_EQ(json.root().get<std::string>("verdict"), "regression");
  EXPECT_NEAR(cases[0].get("time_ratio", 0.0), 2, 1e-9);
  EXPECT_FALSE(cases[1].find("time_ratio"));
  EXPECT_EQ(cases[1].items("changes").at(0).as<std::string>(), "broke");
}

TEST(Formats, AHostileNameStaysText) {
  const Shown all = shown({timed_row(kHostileName)}, {hostile_failure()});
  std::ostringstream table;
  print_result(result_of({hostile_failure()}), table);
  for (const std::string& text : {all.text, all.markdown, table.str()}) {
    EXPECT_FALSE(holds(text, "\x1b"));
    EXPECT_FALSE(holds(text, "\n@all"));
  }
  EXPECT_TRUE(holds(all.markdown, R"(| `` x</script><img src=y onerror=alert(1)>\|`$(touch pwned)`)"));
  EXPECT_TRUE(holds(all.markdown, R"(x\</script\>\<img src=y onerror=alert(1)\>\|\`\$(touch pwned)\`)"));
  EXPECT_EQ(JsonDocument(all.json, "").root().items("cases")[0].get<std::string>("name"), kHostileName);
}

TEST(Rerun, EachToolGetsItsOwnFlags) {
  const FileInfo ours{.producer = Producer::headroom, .context = {.defects = {"d"}}};
  const Commands commands = commands_for(
      {.name = "decode/model:m/context:8/batch:1/q_len:4", .paths = {{"model", "my dir"}}}, ours);
  EXPECT_EQ(commands.rerun, "headroom run --op decode --model 'my dir' --context 8 --q-len 4 --defect d");
  EXPECT_TRUE(commands.nsight.starts_with("nsys profile "));
  EXPECT_TRUE(holds(commands.nsight, " headroom-decode --model 'my dir' --context 8"));
  EXPECT_EQ(commands_for({.name = "BM<int*>/1.5"}, {.executable = "./b"}).rerun,
            R"(./b --benchmark_filter='^BM<int\*>/1\.5$')");
  EXPECT_EQ(commands_for({.name = "copy/Device=1 T=I8 N=2^20"},
                         {.producer = Producer::nvbench, .executable = "./b"})
                .rerun,
            "./b --benchmark copy --devices 1 --axis T=I8 --axis 'N[pow2]=20'");
}

}  // namespace
}  // namespace headroom
