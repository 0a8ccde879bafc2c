#pragma once

// Reads the result files that people have: ours, any version of Google Benchmark's, and nvbench's.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "analysis/result/result.hpp"
#include "analysis/text/text_file.hpp"

namespace headroom {

inline constexpr int64_t kMaxResultFileBytes = kGiB;

enum class Producer { headroom, google_benchmark, nvbench };

/// Everything in a file except its rows.
struct FileInfo {
  std::string path;
  Producer producer = Producer::google_benchmark;
  std::string executable;  ///< Of another tool's file, where it is known.
  Context context;
  std::size_t rows = 0;
  std::vector<std::string> mended;  ///< The repairs that were needed to read it.
  std::string loss;                 ///< Why rows may be missing. Empty for a whole file.
  std::string superseded_by;        ///< The `.partial` of a later run that did not finish, if there is one.
};

using RowSink = std::function<void(Row)>;

/// Hands over each row as it is read, so that a caller may keep only what it needs. Repetitions and repeated
/// names come as rows of one name. Throws InputError, with the file and the cause, if no row can be read.
FileInfo read_rows(const std::filesystem::path& path, const RowSink& sink);
/// The same, once the file's text is in memory.
FileInfo parse_rows(const TextFile& file, const std::string& path, const RowSink& sink);

/// The paths, with each folder replaced by the `.json` files in it, and by any `.json.partial` that is beside
/// no finished file. Throws InputError for a folder with none.
std::vector<std::filesystem::path> result_files(const std::vector<std::string>& paths);

}  // namespace headroom
