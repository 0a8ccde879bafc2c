#include <fmt/core.h>

#include "analysis/present/comparison.hpp"
#include "analysis/present/rerun.hpp"
#include "analysis/present/result_table.hpp"
#include "analysis/report/report.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/escape.hpp"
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

Row hostile_failure() {
  Row row = failed_row(kHostileName);
  row.message = kHostileName;
  return row;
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
  const Commands commands =
      commands_for({.name = "decode/model:m/context:8/batch:1/q_len:4", .model_config = "my dir"}, ours);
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

/// The page's body once Chromium has run it and then `probe`, which may call `say(...)`. Nothing without
/// Chromium.
std::optional<std::string> in_browser(const Scratch& scratch, const std::string& page,
                                      const std::string& probe) {
  if (std::system("command -v chromium > /dev/null") != 0) return std::nullopt;
  scratch.write("page.html",
                page +
                    "<script>const say = (...words) => document.body.append(`[${words.join(' ')}]`);"
                    "const all = selector => [...document.querySelectorAll(selector)];" +
                    probe + ";all('script').forEach(script => script.remove())</script>");
  // The sandbox cannot start as root, which CI often is.
  const std::string command = fmt::format(
      "cd {} && chromium --headless --no-sandbox --disable-background-networking --user-data-dir=profile "
      "--dump-dom file://$PWD/page.html > dom.html 2> log",
      shell_word(scratch / ""));
  EXPECT_EQ(std::system(command.c_str()), 0) << scratch.read("log");
  return scratch.read("dom.html");
}

Result sweep(bool with_failure) {
  Result result = result_of({with_failure ? hostile_failure() : timed_row(kHostileName)});
  result.context.ceilings = {3e12, 8e14};
  for (const int64_t batch : {1, 2, 4}) {
    for (const int64_t beams : {1, 2}) {
      const std::string name = fmt::format("decode/batch:{}/beams:{}", batch, beams);
      Row row = with_failure && batch * beams == 8 ? failed_row(name)
                                                   : timed_row(name, static_cast<double>(batch * 10 + beams));
      row.params = {{"op", "decode"}, {"batch", batch}, {"beams", beams}};
      row.workspace = {{"partials", 4096}};
      row.counters = {{"bytes_per_second", 1e12}, {"flops_per_second", 4e12}};
      result.rows.push_back(row);
    }
  }
  return result;
}

TEST(Report, DrawsEveryPartInChromiumAndKeepsNamesText) {
  const Scratch scratch;
  const std::string page = report_page(
      {scratch.write("base.json", text_of(sweep(false))), scratch.write("new.json", text_of(sweep(true)))});
  const auto dom = in_browser(scratch, page, R"(
    say('cards', all('section').map(card => card.id));
    say('charts', all('#sweeps .chart').length, 'failed cells', all('#map td.bad').length, 'images', all('img').length);
    const [filter] = all('#cases input');
    filter.value = 'BATCH:2 new';
    filter.dispatchEvent(new Event('input'));
    all('#cases th button').find(button => button.textContent === 'Time').click();
    say('rows', all('tr.case code').map(name => name.textContent));
    all('tr.case')[0].click();
    say('opened', all('td.detail pre')[0].textContent))");
  if (!dom) GTEST_SKIP() << "chromium is not installed";
  EXPECT_TRUE(holds(*dom, "[cards comparison-1,sweeps,map,workspaces,roofline,cases]"));
  EXPECT_TRUE(holds(*dom, "[charts 4 failed cells 1 images 0]"));
  EXPECT_TRUE(holds(*dom, "[rows decode/batch:2/beams:2,decode/batch:2/beams:1]"));
  EXPECT_TRUE(holds(*dom, "[opened headroom run --op decode --batch 2 --beams 2]"));
  EXPECT_TRUE(holds(*dom, "<code>x&lt;/script&gt;&lt;img src=y"));
  EXPECT_FALSE(holds(*dom, "NaN"));
}

TEST(Report, RefusesMoreCasesThanAPageHolds) {
  const Scratch scratch;
  std::string text = R"({"benchmarks": [)";
  for (std::size_t i = 0; i <= kMaxReportCases; ++i)
    text += fmt::format(R"({{"name": "{}", "real_time": 1}},)", i);
  EXPECT_TRUE(holds(refusal_of([&] { report_page({scratch.write("many.json", text + "]}")}); }),
                    "at most 20,000 cases"));
}

}  // namespace
}  // namespace headroom
