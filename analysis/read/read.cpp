#include "analysis/read/read.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/read/google_benchmark.hpp"
#include "analysis/read/native.hpp"
#include "analysis/read/nvbench.hpp"
#include "analysis/read/scan.hpp"
#include "analysis/result/output_file.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

namespace fs = std::filesystem;

void read_member(std::string_view key, const JsonValue& value, FileInfo& info) {
  if (key == "context" && value.find("headroom")) {
    info.producer = Producer::headroom;
    info.context = read_native_context(value);
    if (!info.context.complete) info.loss = "its run did not finish";
  } else if (key == "context") {
    read_google_benchmark_context(value, info);
  } else {
    read_nvbench_member(key, value, info);
  }
}

std::string why_no_rows(std::string_view text, const ScanOutcome& scan) {
  if (trimmed(text).empty()) return "the file is empty";
  if (scan.damaged_rows > 0) return scan.first_damage;
  if (scan.cut_short) return "it is cut short before its first whole row";
  if (scan.found_rows_key) return "its \"benchmarks\" list has no case";
  if (text.starts_with("\x1f\x8b") || text.starts_with("PK\x03\x04"))
    return "it is compressed; unpack it first";
  return "it has no \"benchmarks\" list; give the JSON that headroom, nvbench --json or Google Benchmark's "
         "--benchmark_out wrote";
}

FileInfo parse_text(const TextFile& file, const RowSink& sink) {
  FileInfo info{.context = {.complete = true}};
  const RowSink count_and_sink = [&](Row row) {
    ++info.rows;
    sink(std::move(row));
  };
  GoogleBenchmarkReader google_benchmark(count_and_sink);
  const auto read_row = [&](const JsonValue& row) {
    if (!row.find("name")) return false;
    if (row.find("headroom")) {
      count_and_sink(read_native_row(row));
      return true;
    }
    return read_nvbench_benchmark(row, count_and_sink) || google_benchmark.read(row);
  };
  const ScanOutcome scan = scan_result_text(
      file.text,
      {.member = [&](std::string_view key, const JsonValue& value) { read_member(key, value, info); },
       .row = read_row});
  google_benchmark.finish();
  if (info.rows == 0) throw InputError("no readable row: " + why_no_rows(file.text, scan));

  const auto [log_lines, non_finite_numbers, bad_characters] = scan.repairs;
  if (!file.converted_from.empty()) info.mended.push_back("read as " + file.converted_from);
  if (log_lines > 0) info.mended.push_back("skipped " + counted(log_lines, "log line"));
  if (non_finite_numbers > 0)
    info.mended.push_back("read " + counted(non_finite_numbers, "NaN or infinite value") + " as unknown");
  if (bad_characters > 0)
    info.mended.push_back("escaped " + counted(bad_characters, "raw character") + " in strings");
  if (scan.damaged_rows > 0) {
    info.loss = fmt::format("{} could not be read, the first at {}", counted(scan.damaged_rows, "row"),
                            scan.first_damage);
  } else if (scan.cut_short) {
    info.loss = "it is cut short";
  }
  return info;
}

/// Copying files can lose their times, so a later date inside the partial file counts too.
bool is_later_run(const fs::path& partial, const fs::path& finished, const Context& context) {
  if (std::error_code absent; !fs::is_regular_file(partial, absent)) return false;
  if (std::error_code absent; fs::last_write_time(partial, absent) >= fs::last_write_time(finished, absent))
    return true;
  try {
    return parse_text(read_text_file(partial, kMaxResultFileBytes), [](const Row&) {}).context.date >
           context.date;
  } catch (const InputError&) {
    return false;  // It is older, and holds no row.
  }
}

bool is_result_in_folder(const fs::path& path) {
  if (path.filename().string().starts_with('.')) return false;
  const fs::path finished = fs::path(path).replace_extension();
  std::error_code absent;
  const bool is_lone_partial = path == partial_path(finished) && !fs::exists(finished, absent);
  return lower_case((is_lone_partial ? finished : path).extension().string()) == ".json";
}

}  // namespace

FileInfo parse_rows(const TextFile& file, const std::string& path, const RowSink& sink) {
  try {
    FileInfo info = parse_text(file, sink);
    info.path = path;
    return info;
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", printable(path), error.what()));
  }
}

FileInfo read_rows(const fs::path& path, const RowSink& sink) {
  FileInfo info = parse_rows(read_text_file(path, kMaxResultFileBytes), path.string(), sink);
  std::error_code absent;
  for (const fs::path& partial : {partial_path(fs::weakly_canonical(path, absent)), partial_path(path)}) {
    if (is_later_run(partial, path, info.context)) info.superseded_by = partial.string();
  }
  return info;
}

std::vector<fs::path> result_files(const std::vector<std::string>& paths) {
  std::vector<fs::path> files;
  for (const std::string& path : paths) {
    std::error_code error;
    if (!fs::is_directory(path, error)) {
      files.emplace_back(path);
      continue;
    }
    const auto first = std::ssize(files);
    for (const fs::directory_entry& entry : fs::directory_iterator(path, error)) {
      if (is_result_in_folder(entry.path())) files.push_back(entry.path());
    }
    if (std::ssize(files) == first) {
      throw InputError(
          fmt::format("{}: {}", printable(path), error ? error.message() : "the folder has no .json file"));
    }
    std::sort(files.begin() + first, files.end());
  }
  return files;
}

}  // namespace headroom
