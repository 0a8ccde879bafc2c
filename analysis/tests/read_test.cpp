#include "analysis/read/read.hpp"

#include <cmath>
#include <random>

#include <fmt/core.h>

#include "analysis/tests/fixtures.hpp"
#include "analysis/tests/schema_check.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/text_file.hpp"

namespace headroom {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size);

namespace {

struct Reading {
  std::vector<Row> rows;
  FileInfo file;

  explicit Reading(const std::string& text) {
    file = parse_rows(decode_text(text), "f.json", [this](Row row) { rows.push_back(std::move(row)); });
  }

  /// "a 1.5e-06, b failed".
  [[nodiscard]] std::string gist() const {
    const auto parts = collect(rows, [](const Row& row) {
      return row.name + " " +
             (row.timing ? fmt::format("{:.4g}", row.timing->seconds) : to_string(row.status));
    });
    return joined(parts);
  }
};

const std::string kClean = R"({
  "context": {
    "executable": "./bench",
    "caches": [{"level": 1}]
  },
  "benchmarks": [
    {
      "name": "copy/8/threads:2",
      "real_time": 1.5e+03,
      "time_unit": "ns",
      "misses": 7
    },
    {
      "name": "sört",
      "real_time": 2,
      "time_unit": "ms"
    },
    {
      "name": "scan",
      "error_occurred": true,
      "error_message": "no memory",
      "real_time": 0
    }
  ]
}
)";
const std::string kCleanGist = "copy/8/threads:2 1.5e-06, sört 0.002, scan failed";

const std::string kNvbench = R"({"meta": {"argv": ["bin/nv"]}, "devices": [{"name": "Card"}], "benchmarks": [
 {"name": "copy", "states": [
  {"name": "Device=0 N=2^4", "device": 0, "axis_values": [{"name": "N", "type": "int64", "value": "16"}],
   "summaries": [{"tag": "nv/cold/sample_size", "data": [{"name": "value", "type": "int64", "value": "400"}]},
    {"tag": "nv/cold/time/gpu/mean", "data": [{"name": "value", "type": "float64", "value": "3e-06"}]},
    {"tag": "nv/cold/time/gpu/stdev/relative", "data": [{"name": "value", "type": "float64", "value": "0.1"}]}]},
  {"name": "Device=0 N=2^5", "summaries": null, "is_skipped": true, "skip_reason": "Too large."},
  {"name": "Device=0 N=2^6", "summaries": null, "is_skipped": true, "skip_reason": "Unexpected error: oom"}]}]})";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  replace_all(text, from, to);
  return text;
}

std::string as_utf16(const std::string& text, bool big_endian) {
  std::string bytes;
  for (const char c : replaced(text, "ö", "\xf6"))
    bytes += big_endian ? std::string{'\0', c} : std::string{c, '\0'};
  return bytes;
}

std::string benchmarks(const std::string& rows) { return R"({"benchmarks": [)" + rows + "]}"; }

Result full_result() {
  Row row = timed_row(kHostileName);
  row.params = {{"op", "decode"}, {"context", int64_t{4096}}, {"skip", 0.5}};
  row.notes = {"a note"};
  row.launches->push_back(launch_of("refused", 50'176));
  row.launches->back().error = "cudaErrorInvalidValue";
  row.launches->back().registers = 40;
  row.launches->back().gpu_seconds = 2e-6;
  row.workspace = {{"partials", 512, 256}};
  row.other_memory_bytes = {{"kv_cache", int64_t{1} << 40}};
  row.fallbacks = 0;
  row.accuracy = {std::nan(""), 0.02, 64};
  row.ceiling = {Ceiling::memory, 0.9};
  row.counters = {{"bytes_per_second", 3e12}};
  row.timing->sm_clock_mhz = 1980;
  row.timing->throttle_reasons = {"power"};
  Result result = result_of({row, failed_row("b", Status::wrong_result), failed_row("c", Status::skipped)});
  result.context.defects = {"combine-no-opt-in"};
  result.context.git = {"abc", "main", true, "1a2b3c4"};
  result.context.shard = {2, 3, 3, "5e"};
  result.context.notes = {"another note"};
  result.context.ceilings = {3e12, 8e14};
  result.context.versions = {{"driver", "580.1"}};
  return result;
}

TEST(Native, WhatIsWrittenReadsBackTheSame) {
  const Result result = full_result();
  const Reading reading(text_of(result));
  EXPECT_EQ(text_of({reading.file.context, reading.rows}), text_of(result));
  EXPECT_EQ(reading.rows[0].name, kHostileName);
  EXPECT_EQ(reading.rows[0].params, result.rows[0].params);
  EXPECT_EQ(reading.rows[0].launches->back().diagnosis, result.rows[0].launches->back().diagnosis);
  EXPECT_TRUE(reading.file.mended.empty());
  EXPECT_EQ(reading.file.loss, "");
}

class Schema : public testing::Test {
  void SetUp() override {
    if (!can_check_schema()) GTEST_SKIP() << "this build has no Valijson";
  }
};

TEST_F(Schema, HoldsEveryKeyAndStatusThatCanBeWritten) {
  Result result = full_result();
  for (std::size_t i = 0; i < kStatusNames.size(); ++i)
    result.rows.push_back(failed_row("a", static_cast<Status>(i)));
  for (std::size_t i = 0; i < kModeNames.size(); ++i) {
    result.context.mode = static_cast<Mode>(i);
    EXPECT_EQ(schema_faults(text_of(result)), "");
  }
}

TEST_F(Schema, RefusesWhatAScriptWouldTripOver) {
  for (const auto& [right, wrong] : {std::pair<std::string, std::string>{"\"wrong_result\"", "\"odd\""},
                                     {"\"sm_clock_mhz\"", "\"clock\""},
                                     {"\"real_time\"", "\"time\""},
                                     {"\"measured\"", "\"planned\""},
                                     {"[16,1,1]", "[16,1]"}}) {
    std::string text = text_of(full_result());
    EXPECT_NE(schema_faults(text.replace(text.find(right), right.size(), wrong)), "") << wrong;
  }
}

TEST_F(Schema, HoldsThePublishedResults) {
  if (!std::filesystem::exists(PUBLISHED_RESULTS)) GTEST_SKIP() << "this checkout has no results";
  for (const auto& entry : std::filesystem::recursive_directory_iterator(PUBLISHED_RESULTS)) {
    if (entry.path().extension() != ".json") continue;
    EXPECT_EQ(schema_faults(read_text_file(entry.path(), kMaxResultFileBytes).text), "") << entry.path();
  }
}

TEST(Native, RowsHaveGoogleBenchmarksKeysAndOmitTheUnknown) {
  EXPECT_TRUE(holds(to_json(timed_row("a", 18.8)).text(),
                    R"("iterations":21,"real_time":18.8,"cpu_time":0.0,"time_unit":"us")"));
  EXPECT_TRUE(
      holds(to_json(full_result().rows[0]).text(), R"("shared_memory_bytes":50176,"launch_failures":1)"));
  const std::string failed = to_json(failed_row("a")).text();
  EXPECT_TRUE(holds(failed, R"("real_time":0.0,"cpu_time":0.0,"time_unit":"us","error_occurred":true)"));
  EXPECT_FALSE(holds(failed, "launch_failures"));
  EXPECT_FALSE(holds(to_json(failed_row("a"), Mode::planned).text(), "time"));
}

TEST(Native, EachPhaseIsStoredUnderItsName) {
  for (const auto& [phase, stored] : {std::pair{ServingPhase::prefill, R"("phase":"prefill")"},
                                      {ServingPhase::first_step, R"("phase":"first decode step")"},
                                      {ServingPhase::decode, R"("phase":"decode")"}}) {
    Row row = failed_row("a");
    row.phase = phase;
    const std::string text = text_of(result_of({row}));
    EXPECT_TRUE(holds(text, stored));
    EXPECT_EQ(Reading(text).rows.at(0).phase, phase);
  }
}

TEST(Native, RefusesANewerFormat) {
  const std::string text = replaced(text_of(full_result()), R"("format":1)", R"("format":2)");
  EXPECT_TRUE(holds(refusal_of([&] { Reading{text}; }), "update headroom"));
}

TEST(GoogleBenchmark, ReadsUnitsCountersAndAxes) {
  const Reading reading(kClean);
  EXPECT_EQ(reading.gist(), kCleanGist);
  EXPECT_EQ(reading.file.executable, "./bench");
  EXPECT_EQ(reading.rows[0].counters, (Counters{{"misses", 7}}));
  EXPECT_EQ(reading.rows[0].params, (Params{{"op", "copy"}, {"arg1", int64_t{8}}, {"threads", int64_t{2}}}));
}

TEST(GoogleBenchmark, AggregatesAreNeverCases) {
  const std::string repetitions = R"({"name": "a", "real_time": 1}, {"name": "a", "real_time": 3},)";
  const std::string old = R"({"name": "a_mean", "real_time": 2}, {"name": "a_stddev", "real_time": 1})";
  const std::string recent = R"(
    {"name": "a_mean", "run_name": "a", "run_type": "aggregate", "aggregate_name": "mean", "real_time": 9},
    {"name": "a_median", "run_name": "a", "run_type": "aggregate", "aggregate_name": "median", "real_time": 2},
    {"name": "a_stddev", "run_name": "a", "run_type": "aggregate", "repetitions": 5, "real_time": 1},
    {"name": "a_BigO", "run_name": "a", "run_type": "aggregate", "big_o": "N"})";
  for (const std::string& aggregates : {old, recent}) {
    EXPECT_EQ(Reading(benchmarks(repetitions + aggregates)).gist(), "a 1e-09, a 3e-09");
    const Reading alone(benchmarks(aggregates));
    EXPECT_EQ(alone.gist(), "a 2e-09");
    EXPECT_DOUBLE_EQ(alone.rows[0].timing->summary->relative_deviation, 0.5);
  }
  EXPECT_EQ(Reading(benchmarks(R"({"name": "rolling_mean", "real_time": 2})")).gist(), "rolling_mean 2e-09");
}

TEST(Nvbench, StatesAreCasesAndAnExceptionIsAFailure) {
  const Reading reading(kNvbench);
  EXPECT_EQ(reading.gist(),
            "copy/Device=0 N=2^4 3e-06, copy/Device=0 N=2^5 skipped, copy/Device=0 N=2^6 failed");
  EXPECT_EQ(reading.file.producer, Producer::nvbench);
  EXPECT_EQ(reading.file.context.gpu->name, "Card");
  EXPECT_EQ(reading.rows[0].timing->summary->samples, 400);
}

TEST(Nvbench, OlderFilesWithObjectsForListsGiveTheSameCases) {
  const Reading reading(R"json({"devices": [{"name": "Card"}], "benchmarks": [{"name": "copy", "states": {
    "Device=0 N=2^4": {"device": 0, "axis_values": {"N": {"type": "int64", "value": "16"}}, "summaries": {
      "Number of Samples (Cold)": {"value": {"type": "int64", "value": "400"}},
      "Average GPU Time (Cold)": {"hint": {"type": "string", "value": "duration"},
                                  "value": {"type": "float64", "value": "3e-06"}},
      "GPU Relative Standard Deviation (Cold)": {"value": {"type": "float64", "value": 0.1}}}},
    "Device=0 N=2^5": {"axis_values": null, "summaries": null, "is_skipped": true}}}]})json");
  EXPECT_EQ(reading.gist(), "copy/Device=0 N=2^4 3e-06, copy/Device=0 N=2^5 skipped");
  EXPECT_EQ(reading.file.producer, Producer::nvbench);
  EXPECT_EQ(reading.rows[0].params, Reading(kNvbench).rows[0].params);
  EXPECT_EQ(reading.rows[0].timing->summary->samples, 400);
}

TEST(Mending, EachFaultGivesTheCleanResultAndSaysSo) {
  const std::vector<std::pair<std::string, std::string>> variants{
      {replaced(kClean, "\n", "\r\n"), ""},
      {replaced(kClean, "\"misses\": 7", R"("misses": 7, "misses": 8)"), ""},
      {"\xef\xbb\xbf" + kClean, "byte-order mark"},
      {"\xff\xfe" + as_utf16(kClean, false), "UTF-16"},
      {as_utf16(kClean, true), "UTF-16"},
      {replaced(kClean, "\"misses\": 7", R"("a": NaN, "b": -nan, "c": inf, "d": -Infinity, "e": 1e999)"),
       "5 NaN"},
      {replaced(kClean, "no memory", "no\tmemory\n"), "2 raw characters"},
      {replaced(kClean, "./bench", R"(C:\users\x.exe)"), "2 raw characters"},
      {replaced(kClean, "ö", "\xf6"), "1 raw character"},
      {replaced(kClean, "}\n  ]", "},\n  ]"), ""},
      {replaced(kClean, "7\n", "7,\n"), ""},
      {"Running ./bench\n" + kClean + "done\n", "2 log lines"},
      {"progress: " + kClean, "1 log line"},
      {replaced(kClean, "    },\n", "    }printed by the benchmark\n,\n"), "2 log lines"},
  };
  for (const auto& [text, mended] : variants) {
    const Reading reading(text);
    EXPECT_EQ(reading.gist(), kCleanGist) << text;
    EXPECT_TRUE(holds(joined(reading.file.mended), mended)) << text;
    EXPECT_EQ(reading.file.loss, "") << text;
  }
}

TEST(Mending, ARowIsRepairedAlongItsWholeLength) {
  std::string samples;
  for (int i = 0; i < 50; ++i) samples += "-nan,\n[INFO] still running\n\"" + std::string(1000, 'x') + "\",";
  const Reading reading(replaced(kClean, "\"misses\": 7", "\"samples\": [" + samples + "1], \"misses\": 7"));
  EXPECT_EQ(reading.gist(), kCleanGist);
  EXPECT_EQ(reading.rows[0].counters.at("misses"), 7);
  EXPECT_EQ(joined(reading.file.mended), "skipped 50 log lines, read 50 NaN or infinite values as unknown");
}

TEST(Mending, LogLinesAnywhereChangeNothing) {
  const std::vector<std::string> logs{"[INFO] starting",
                                      "[12:00:01] warm {",
                                      "WARNING: \"unclosed",
                                      "***WARNING*** }]",
                                      "2024-01-01 12:00:00 config {\"a\": 1}",
                                      "\x1b[33mwarning\x1b[0m: hot",
                                      "[ RUN ] a"};
  const std::vector<std::string> between_rows{R"({"level": "info", "name": "app"})", "{'python': True}",
                                              R"({"cut": "off)"};
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    std::string text;
    for (const std::string& line : split(kClean, '\n')) {
      if (random() % 4 == 0) text += logs[random() % logs.size()] + "\n";
      if ((line == "{" || line.empty()) && random() % 3 == 0)
        text += between_rows[random() % between_rows.size()] + "\n";
      text += line + "\n";
    }
    const Reading reading(text);
    ASSERT_EQ(reading.gist(), kCleanGist) << text;
    ASSERT_EQ(reading.file.loss, "") << text;
    ASSERT_EQ(reading.file.executable, "./bench") << text;
  }
}

TEST(Mending, AFileCutAnywhereKeepsItsWholeRowsAndNeverLooksWhole) {
  for (std::size_t size = 0; size <= kClean.rfind('}'); ++size) {
    const std::string text = kClean.substr(0, size);
    const std::size_t whole_rows = split(replaced(text, "\n    }", "\a"), '\a').size() - 1;
    if (whole_rows == 0) {
      ASSERT_TRUE(holds(refusal_of([&] { Reading{text}; }), "f.json: no readable row"));
      continue;
    }
    const Reading reading(text);
    ASSERT_EQ(reading.rows.size(), whole_rows) << text;
    ASSERT_EQ(reading.file.loss, "it is cut short") << text;
  }
}

TEST(Mending, ADamagedRowIsALossWithItsLine) {
  for (const char* damage : {"2,5", "two", "\"two\""}) {
    const Reading reading(replaced(kClean, "\"real_time\": 2", std::string("\"real_time\": ") + damage));
    EXPECT_EQ(reading.gist(), "copy/8/threads:2 1.5e-06, scan failed") << damage;
    EXPECT_TRUE(holds(reading.file.loss, "1 row could not be read, the first at line 13"));
  }
}

TEST(Mending, AStrayBracketDoesNotTurnDataIntoALogLine) {
  for (const std::string stray : {"[", "{", ","}) {
    const Reading reading(replaced(kClean, R"("time_unit": "ms")", stray + R"( "time_unit": "ms")"));
    EXPECT_TRUE(holds(reading.file.loss, "1 row could not be read")) << stray;
  }
}

TEST(Mending, NoSingleWrongByteLosesARowUnnoticed) {
  for (std::size_t at = 0; at < kClean.size(); ++at) {
    for (const char wrong : {'x', '"', '{', '}', ']', '\n'}) {
      std::string text = kClean;
      text[at] = wrong;
      bool noticed = true;
      refusal_of([&] {
        const Reading reading(text);
        noticed = reading.rows.size() == 3 || !reading.file.loss.empty();
      });
      EXPECT_TRUE(noticed) << text;
    }
  }
}

TEST(Refusals, NameTheCause) {
  EXPECT_TRUE(holds(refusal_of([] { Reading{" \n"}; }), "is empty"));
  EXPECT_TRUE(holds(refusal_of([] { Reading{"name,iterations\na,1\n"}; }), "no \"benchmarks\" list"));
  EXPECT_TRUE(holds(refusal_of([] { Reading{benchmarks("")}; }), "has no case"));
  EXPECT_TRUE(holds(refusal_of([] { Reading{benchmarks(R"({"name":)" + std::string(1'000'000, '['))}; }),
                    "over 64 deep"));
}

TEST(Robustness, MutatedFilesGiveRowsOrARefusal) {
  std::mt19937 random(2);
  for (const std::string& seed : {kClean, kNvbench, text_of(full_result())}) {
    for (int trial = 0; trial < 500; ++trial) {
      std::vector<std::uint8_t> bytes(seed.begin(), seed.end());
      for (auto edits = 1 + random() % 3; edits > 0; --edits) {
        bytes[random() % bytes.size()] = random() % 4 == 0 ? random() % 256 : bytes[random() % bytes.size()];
      }
      ASSERT_NO_THROW(LLVMFuzzerTestOneInput(bytes.data(), bytes.size()))
          << std::string(bytes.begin(), bytes.end());
    }
  }
}

}  // namespace
}  // namespace headroom
