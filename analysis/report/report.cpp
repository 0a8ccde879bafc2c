#include "analysis/report/report.hpp"

#include <algorithm>
#include <deque>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/compare/caveats.hpp"
#include "analysis/present/digest.hpp"
#include "analysis/report/page.hpp"
#include "analysis/result/write.hpp"
#include "analysis/text/escape.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

std::span<const EmbeddedFile> page_scripts();

namespace {

namespace fs = std::filesystem;

constexpr DigestSize kFindingsShown{200, 200};

struct Input {
  std::string path;
  Side side;
  /// The one that stands for each case: a failure, if it has any.
  std::unordered_map<std::string, Row> rows;
};

/// `room` is how many more cases the page can take.
void read_input(Input& input, std::size_t& room) {
  for (const fs::path& file : result_files({input.path})) {
    input.side.end_file(read_rows(file, [&](Row row) {
      input.side.add_row(row);
      if (input.side.cases().size() > room) {
        throw std::length_error(fmt::format("a report holds at most {} cases; `headroom compare` takes more",
                                            with_commas(kMaxReportCases)));
      }
      if (row.timing) row.timing->samples.clear();
      if (row.status == input.side.find(row.name)->status) input.rows.insert_or_assign(row.name, row);
    }));
  }
  room -= input.rows.size();
}

/// File names where they differ, and otherwise paths.
std::string label_of(const Input& input, const std::deque<Input>& inputs) {
  const auto stem = [](const Input& of) { return (fs::path(of.path) / "").parent_path().stem().string(); };
  const auto alike =
      std::ranges::count_if(inputs, [&](const Input& other) { return stem(other) == stem(input); });
  return printable(alike == 1 && !stem(input).empty() ? stem(input) : input.path);
}

Json commands_json(const Commands& commands) { return std::array{commands.rerun, commands.nsight}; }

Json input_json(const Input& input, const std::string& label) {
  const std::vector<FileInfo>& files = input.side.files();
  const auto case_json = [&](const CaseSummary& summary) {
    Row row = input.rows.at(summary.name);
    if (row.timing && !summary.runs.empty()) row.timing->seconds = mean_seconds(summary.runs);
    return Json{{"row", row},
                {"commands", commands_json(commands_for(summary, input.side.file_of(summary)))}};
  };
  std::vector<std::string> caveats;
  add_file_caveats(files, caveats, caveats);
  return {{"label", label},
          {"runs", files.size()},
          {"ours", files.front().producer == Producer::headroom},
          {"caveats", caveats},
          {"context", files.front().context},
          {"cases", collect(input.side.cases(), case_json)}};
}

Json section_json(const Digest::Section& section) {
  const auto entry_json = [](const Digest::Entry& entry) {
    return Json{
        {"name", entry.name}, {"details", entry.details}, {"commands", commands_json(entry.commands)}};
  };
  return {{"title", section.change},
          {"is_regression", section.is_regression},
          {"cases", section.cases},
          {"advice", section.advice},
          {"entries", collect(section.entries, entry_json)}};
}

Json comparison_json(const Comparison& comparison) {
  const Digest digest = digest_of(comparison, kFindingsShown);
  const auto cells = [](const Difference& d) { return std::array{d.what, d.base, d.next}; };
  return {{"verdict", comparison.verdict},
          {"tally", digest.tally},
          {"closing", digest.closing},
          {"objections", comparison.objections},
          {"notes", comparison.notes},
          {"differences", collect(comparison.differences, cells)},
          {"sections", collect(digest.sections, section_json)}};
}

Json::Member metric_json(const Metric& known) {
  return {known.key, {{"label", known.label}, {"unit", known.unit}, {"better", known.better}}};
}

}  // namespace

std::string report_page(const std::vector<std::string>& inputs, const CompareOptions& options) {
  std::deque<Input> read;
  std::size_t room = kMaxReportCases;
  try {
    for (const std::string& path : inputs)
      read_input(read.emplace_back(Input{path, Side(options.needed_counters())}), room);
  } catch (const std::length_error& too_many) {
    // From inside the reader, an InputError would only mark one row damaged.
    throw InputError(too_many.what());
  }
  std::vector<Json> series;
  std::vector<Json> comparisons;
  for (const Input& input : read) {
    series.push_back(input_json(input, label_of(input, read)));
    if (&input != &read.front())
      comparisons.push_back(comparison_json(compare(read.front().side, input.side, options)));
  }
  return page_with(
      page_scripts(),
      Json{{"inputs", series}, {"comparisons", comparisons}, {"metrics", collect(kMetrics, metric_json)}});
}

}  // namespace headroom
