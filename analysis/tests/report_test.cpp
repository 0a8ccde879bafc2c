#include "analysis/report/report.hpp"

#include <fmt/core.h>

#include "analysis/tests/fixtures.hpp"
#include "analysis/text/escape.hpp"

namespace headroom {
namespace {

/// The page's body once Chromium has run it and then `probe`, which may call `say(...)`.
/// Nothing without Chromium.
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

TEST(Report, DrawsATraceAndKeepsItsRequestsText) {
  Row row = failed_row("mixed/workload:chat");
  row.params = {{"op", "mixed"}, {"backend", "headroom"}};
  const StepPeaks peaks{4096, std::nullopt, 8192};
  row.replay = {.request_count = 2,
                .step_count = 3,
                .steps = {{.number = 1, .roles = {StepRole::sample}, .requests = "q8", .seconds = 1e-5},
                          {.number = 3,
                           .roles = {StepRole::first_failure},
                           .requests = "<img src=y>",
                           .status = row.status}},
                .plans = ReplayPlans{1, 1, 1, peaks, peaks, peaks, peaks}};
  const Scratch scratch;
  const auto dom = in_browser(scratch, report_page({scratch.write("r.json", text_of(result_of({row})))}), R"(
    say('charts', all('#traces .chart').length, 'times', all('#traces circle').length, 'images', all('img').length))");
  if (!dom) GTEST_SKIP() << "chromium is not installed";
  EXPECT_TRUE(holds(*dom, "[charts 5 times 1 images 0]"));
  EXPECT_TRUE(holds(*dom, "--requests &lt;img src=y&gt;"));
  EXPECT_FALSE(holds(*dom, "NaN"));
}

TEST(Report, PlotsWhatSkippingBuysAndWhatATokenTakes) {
  Result result = result_of({timed_row("fmha/batch:1", 90)});
  result.rows.back().params = {{"op", "fmha"}, {"batch", 1}, {"skip", 0}};
  for (const int64_t step : {1, 2}) {
    const auto scale = static_cast<double>(step);
    Row skipping = timed_row(fmt::format("fmha/batch:1/skip:{}", step), 90 - 30 * scale);
    skipping.params = {{"op", "fmha"}, {"batch", 1}, {"skip", step}};
    skipping.counters = {{"skipped_share", 0.4 * scale}, {"skip_error", 0.01 * scale}};
    Row token = timed_row(fmt::format("tpot/batch:{}", step));
    token.params = {{"op", "tpot"}, {"batch", step}};
    token.counters = {{"tpot_ms", 5 * scale}, {"attention_share", 0.2 * scale}};
    result.rows.insert(result.rows.end(), {skipping, token});
  }
  const Scratch scratch;
  const auto dom = in_browser(scratch, report_page({scratch.write("r.json", text_of(result))}), R"(
    for (const card of ['#skip', '#tpot']) say(all(card + ' svg title').map(point => point.textContent.split(': ')[1])))");
  if (!dom) GTEST_SKIP() << "chromium is not installed";
  EXPECT_TRUE(holds(
      *dom, "[1× at 0% skipped,1.5× at 40% skipped,3× at 80% skipped,1% at 40% skipped,2% at 80% skipped]"));
  EXPECT_TRUE(holds(*dom, "[5 ms,10 ms,20%,40%]"));
}

TEST(Report, WarnsOfAKernelThatGrowsTowardItsLimitAndNotOfOneThatIsAlwaysFull) {
  Result result = result_of({});
  for (const int64_t context : {1, 2}) {
    for (const auto& [kernel, bytes] :
         {std::pair<std::string, int64_t>{"fixed", 49'000}, {"growing", 24'000 * context}}) {
      Row& row = result.rows.emplace_back(timed_row(fmt::format("{}/context:{}", kernel, context)));
      row.params = {{"context", context}};
      row.launches = {launch_of(kernel, bytes)};
    }
  }
  const Scratch scratch;
  const auto dom = in_browser(scratch, report_page({scratch.write("r.json", text_of(result))}),
                              "say(all('#findings-0 .entry code').map(name => name.textContent))");
  if (!dom) GTEST_SKIP() << "chromium is not installed";
  EXPECT_TRUE(holds(*dom, "[growing/context:2]"));
}

TEST(Report, DrawsARecordingsMemoryWithTheOwnersOfItsPeak) {
  Result result = result_of({timed_row("run")});
  Explanation& explanation = result.rows.back().explanation;
  explanation.timeline = {1e-3, {kMiB, 8 * kMiB, 8 * kMiB}, {kMiB, 6 * kMiB, 2 * kMiB}};
  explanation.peak_owners = {
      {5 * kMiB, 1, {{"attend", "/home/me/model.py", 12}, {kHostileName, "run.py", 3}}}, {kMiB, 4}};
  const Scratch scratch;
  const auto dom = in_browser(scratch, report_page({scratch.write("r.json", text_of(result))}), R"(
    say('lines', all('#memory .chart > svg path').length, 'images', all('img').length);
    say(all('#memory summary').map(site => site.textContent), all('#memory details code').length))");
  if (!dom) GTEST_SKIP() << "chromium is not installed";
  EXPECT_TRUE(holds(*dom, "[lines 2 images 0][model.py:12 in attend 2]"));
  EXPECT_TRUE(holds(*dom, "no stack was taken"));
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
