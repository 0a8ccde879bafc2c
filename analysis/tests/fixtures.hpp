#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

#include <gtest/gtest.h>

#include "analysis/compare/side.hpp"
#include "analysis/result/write.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {

/// Everything that markup, a shell or a terminal might act on.
inline const std::string kHostileName =
    "x</script><img src=y onerror=alert(1)>|`$(touch pwned)`'\"\\\x1b[31m\n@all";

/// A new folder, removed with its owner.
class Scratch {
 public:
  Scratch() {
    std::string name = (std::filesystem::temp_directory_path() / "headroom-test-XXXXXX").string();
    path_ = mkdtemp(name.data());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  [[nodiscard]] std::string operator/(const std::string& name) const { return (path_ / name).string(); }

  /// Returns the file's path.
  std::string write(const std::string& name, const std::string& text) const {
    std::filesystem::create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << text;
    return *this / name;
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    std::ostringstream text;
    text << std::ifstream(path_ / name, std::ios::binary).rdbuf();
    return text.str();
  }

 private:
  std::filesystem::path path_;
};

inline testing::AssertionResult holds(const std::string& text, const std::string& part) {
  const bool found = text.find(part) != std::string::npos;
  return testing::AssertionResult(found)
         << '"' << part << (found ? "\" is in:\n" : "\" is not in:\n") << text;
}

/// The message of the InputError that `action` throws.
template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

inline std::string text_of(const Result& result) {
  std::ostringstream text;
  write_result(result, text);
  return text.str();
}

/// It is `complete` only if no row may have been lost.
inline Result read_result(const std::filesystem::path& path) {
  Result result;
  const FileInfo info = read_rows(path, [&](Row row) { result.rows.push_back(std::move(row)); });
  result.context = info.context;
  result.context.complete = info.loss.empty();
  return result;
}

inline LaunchRecord launch_of(const std::string& kernel, int64_t shared_bytes, bool opted_in = false) {
  const LaunchShape shape{
      .grid = {16}, .block = {256}, .dynamic_shared_bytes = shared_bytes, .opted_in = opted_in};
  return {.kernel = kernel,
          .count = 1,
          .shape = shape,
          .diagnosis = diagnose(kernel, shape, {.shared_opt_in_bytes = 232'448})};
}

/// A passing case whose samples lie evenly within `spread` of its time.
inline Row timed_row(const std::string& name, double microseconds = 100, double spread = 0.001) {
  Row row{
      .name = name, .launches = std::vector{launch_of("attend", 1024)}, .workspace_peak_bytes = 100 * kMiB};
  row.timing = Timing{.seconds = microseconds * 1e-6};
  for (int i = -10; i <= 10; ++i) row.timing->samples.push_back(row.timing->seconds * (1 + spread * i / 10));
  return row;
}

inline Row failed_row(const std::string& name, Status status = Status::launch_failed) {
  return {.name = name, .status = status, .message = "the cause"};
}

inline Row hostile_failure() {
  Row row = failed_row(kHostileName);
  row.message = kHostileName;
  return row;
}

inline Result result_of(std::vector<Row> rows, const std::string& gpu = "Card") {
  return {.context = {.complete = true, .gpu = GpuLimits{.name = gpu}}, .rows = std::move(rows)};
}

/// A side of one file for each text.
inline Side side_of(const std::vector<std::string>& texts, const std::set<std::string>& counters = {}) {
  Side side(counters);
  for (const std::string& text : texts) {
    side.end_file(parse_rows({text}, "file.json", [&](const Row& row) { side.add_row(row); }));
  }
  return side;
}

inline Side side_with(std::vector<Row> rows, const std::set<std::string>& counters = {}) {
  return side_of({text_of(result_of(std::move(rows)))}, counters);
}

}  // namespace headroom
