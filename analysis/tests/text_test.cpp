#include "analysis/json/document.hpp"
#include "analysis/json/json.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/text_file.hpp"

namespace headroom {
namespace {

TEST(Quantity, SizesTakeSuffixesAndUnderscores) {
  EXPECT_EQ(parse_size("768K"), 786'432);
  EXPECT_EQ(parse_size(" 1m "), 1'048'576);
  EXPECT_EQ(parse_size("1_048_576"), 1'048'576);
  EXPECT_EQ(parse_size("1.5k"), 1536);
  EXPECT_EQ(parse_bytes("48 KiB"), 49'152);
  EXPECT_EQ(parse_bytes("101MB"), 101'000'000);
  EXPECT_DOUBLE_EQ(parse_seconds("250us"), 250e-6);
  EXPECT_DOUBLE_EQ(parse_percent("0.5%"), 0.005);
}

TEST(Quantity, RefusesWhatItCouldMisread) {
  for (const char* text :
       {"", "-1", "1.5", "4KB", "k", "nan", "inf", "0x10", "048", "16.000", "1e30", "4 096"}) {
    EXPECT_THROW(parse_size(text), InputError) << text;
  }
}

TEST(Quantity, RoundingMovesToTheNextUnit) {
  EXPECT_EQ(readable_seconds(18.84e-6), "18.8 us");
  EXPECT_EQ(readable_seconds(999.7e-6), "1 ms");
  EXPECT_EQ(readable_rate(3.13e12, "B/s"), "3.13 TB/s");
  EXPECT_EQ(readable_ratio(1.052), "+5.2%");
  EXPECT_EQ(readable_ratio(0.9999), "0.0%");
  EXPECT_EQ(readable_ratio(134), "134x");
}

TEST(Names, MatchLooselyAndSuggest) {
  constexpr std::array<std::string_view, 2> kNames{"q_len", "context"};
  EXPECT_EQ(require_name("axis", "Q-LEN", kNames), 0U);
  EXPECT_TRUE(holds(refusal_of([&] { require_name("axis", "contxt", kNames); }), "did you mean context?"));
}

TEST(Names, PatternsCoverTheWholeText) {
  EXPECT_TRUE(matches("fmha/*/batch:?", "fmha/model:a/batch:1/batch:8"));
  EXPECT_TRUE(matches("a[0]*", "a[0]"));
  EXPECT_FALSE(matches("fmha", "fmha/model:a"));
  EXPECT_FALSE(matches("*:1", "batch:16"));
}

TEST(Escape, PrintableKeepsLettersAndShowsControls) {
  EXPECT_EQ(printable("µs 日本"), "µs 日本");
  EXPECT_EQ(printable("\x1b[0m\xc2\x9b\xff"), R"(\x1b[0m\xc2\x9b\xff)");
  EXPECT_EQ(shortened("ééééééééé", 10), "éé...é");
}

TEST(Escape, BashReadsAShellWordBackExactly) {
  const Scratch scratch;
  for (const std::string& word : {kHostileName, std::string("a b;*~"),
                                  std::string("\x01"
                                              "1"),
                                  std::string()}) {
    const std::string script = scratch.write("print.sh", "printf %s " + shell_word(word));
    ASSERT_EQ(std::system(("cd " + scratch / "" + " && bash " + script + " > out").c_str()), 0);
    EXPECT_EQ(scratch.read("out"), word);
  }
  EXPECT_FALSE(std::filesystem::exists(scratch / "pwned"));
}

TEST(Escape, MarkdownCodeOutlastsItsBackticks) {
  EXPECT_EQ(markdown_code("a``b|c", true), R"(``` a``b\|c ```)");
  EXPECT_EQ(markdown_text("<b>|*"), R"(\<b\>\|\*)");
}

TEST(Json, ErrorsNameThePlace) {
  const JsonDocument document(R"({"cases": [1, {"batch": true}]} // a comment)", "suite.json");
  EXPECT_EQ(refusal_of([&] { return document.root().items("cases")[1].get<int>("batch"); }),
            "suite.json: cases[1].batch: expected a number");
  EXPECT_TRUE(holds(refusal_of([] { JsonDocument("{\n\"a\" 1}", "f"); }), "f: parse error at line 2"));
  EXPECT_TRUE(holds(refusal_of([] { JsonDocument(R"({"a": 1, "a": 2})", "f"); }), "'a' appears twice"));
  EXPECT_TRUE(holds(refusal_of([] { JsonDocument(std::string(100'000, '['), "f"); }), "over 64 deep"));
}

TEST(Json, AConfigMayHoldInfinityCommentsAndTrailingCommas) {
  const JsonDocument config(
      R"({"limit": [0.0, Infinity,], /* none */ "cap": NaN, "heads": 9007199254740993,})", "f");
  EXPECT_TRUE(config.root().items("limit").at(1).is(JsonType::null));
  EXPECT_FALSE(config.root().find("cap"));
  EXPECT_EQ(config.root().get<int64_t>("heads"), 9'007'199'254'740'993);
}

TEST(Json, WritesStrictTextAndLeavesOutTheUnknown) {
  const Json json{{"unknown", std::optional<int>()},
                  {"null", or_null(std::optional<int>())},
                  {"empty", unless_empty(std::string())},
                  {"reals", std::vector{1.0, 0.25, 1e-7, HUGE_VAL}},
                  {"map", std::map<std::string, bool>{{"a", true}}},
                  {"text", "\"\\\n\xff"}};
  const std::string expected =
      R"({"null":null,"reals":[1.0,0.25,1e-07,null],"map":{"a":true},"text":"\"\\\n)";
  EXPECT_EQ(json.text(), expected + "\xef\xbf\xbd\"}");
}

TEST(Metrics, HaveTheirUnitsAndOtherCountersTakeOneFromTheirKey) {
  const Row row{.workspace_peak_bytes = 2048, .counters = {{"tpot_ms", 0.25}, {"copy_us", 1500}}};
  EXPECT_EQ(metric("workspace_peak_bytes").readable(row), "2,048 B");
  EXPECT_EQ(metric("tpot_ms").readable(row), "250 us");
  EXPECT_EQ(metric("fallbacks").readable(row), "");
  EXPECT_EQ(metric_or_counter("copy_us").readable(row), "1.5 ms");
}

TEST(Files, ALimitOfSizeHoldsForStreamsToo) {
  EXPECT_TRUE(holds(refusal_of([] { read_text_file("/dev/zero", kMiB); }), "larger than the limit of 1 MiB"));
}

TEST(Files, CheckingAnOutputMakesItsFolderAndHarmsNothing) {
  const Scratch scratch;
  require_writable(scratch.write("old.json", "old"));
  require_writable(scratch / "new/folder/a.json");
  EXPECT_EQ(scratch.read("old.json"), "old");
  EXPECT_TRUE(std::filesystem::is_empty(scratch / "new/folder"));
  EXPECT_THROW(require_writable(scratch / "new"), InputError);
  EXPECT_THROW(require_writable(scratch / "old.json/a.json"), InputError);
}

TEST(Files, AFailedSaveLeavesTheOldFileAndNoDraft) {
  const Scratch scratch;
  const std::string path = scratch.write("old.json", "old");
  EXPECT_THROW(save_file(path, [](std::ostream& out) { (out << "half").setstate(std::ios::badbit); }),
               InputError);
  EXPECT_EQ(scratch.read("old.json"), "old");
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(scratch / ""), {}), 1);
}

}  // namespace
}  // namespace headroom
