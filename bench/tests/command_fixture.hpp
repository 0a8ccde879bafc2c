#pragma once

#include <fmt/core.h>

#include "analysis/json/document.hpp"
#include "analysis/tests/fixtures.hpp"
#include "analysis/tests/schema_check.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "bench/cases/case.hpp"
#include "bench/process/child_process.hpp"

namespace headroom {

/// An installed `headroom` in a scratch folder, with mock workers and the mock CUDA program beside it.
class Command : public testing::Test {
 protected:
  Command() {
    namespace fs = std::filesystem;
    fs::create_directories(scratch / "bin");
    fs::copy_file(HEADROOM_PROGRAM, scratch / "bin/headroom");
    for (const std::string_view op : kOpNames)
      fs::create_symlink(MOCK_WORKER, scratch / fmt::format("bin/headroom-{}", op));
    fs::create_symlink(MOCK_PROGRAM, scratch / "bin/mock");
    scratch.write("lib/libheadroom-inject.so", "");
  }

  /// Whatever result a test made, it must fit the schema.
  void TearDown() override {
    for (const auto& entry : std::filesystem::recursive_directory_iterator(scratch / "")) {
      if (entry.path().extension() != ".json" && entry.path().extension() != ".partial") continue;
      if (const std::string text = scratch.read(entry.path()); text.starts_with("{\"context\"")) {
        EXPECT_EQ(schema_faults(text), "") << entry.path();
      }
    }
  }

  /// Runs a line of Bash in the scratch folder, and returns its exit code.
  int shell(const std::string& line) {
    const std::string script =
        fmt::format("cd {}; PATH=$PWD/bin:$PATH; ({}) >out 2>err; exit", shell_word(scratch / ""), line);
    const int code = ChildProcess({"bash", "-c", script}, {.errors_to_output = true}).wait().code;
    out = scratch.read("out");
    err = scratch.read("err");
    return code;
  }

  /// Bad input is exit code 2 and one line of plain text.
  void expect_refused(const std::string& line) {
    EXPECT_EQ(shell(line), 2) << line;
    EXPECT_TRUE(matches("headroom: *\n", err) && split(err, '\n').size() == 2 && !holds(err, "\x1b")) << err;
  }

  /// Runs batches 1 to `batch` into r.json, and kills `headroom` during the last.
  void run_and_kill_at(int batch) {
    shell(
        fmt::format("MOCK_FAULTS=hang:{0} headroom run --batch $(seq -s, {0}) -o r.json 2>log & "
                    "until grep -qF '[{1}/' log || ! kill -0 $!; do sleep 0.01; done; kill -KILL $!; wait",
                    batch, batch - 1));
  }

  /// "ok crashed ok", and "..." after it if the file is unfinished.
  std::string statuses(const std::string& file) {
    const JsonDocument strict(scratch.read(file), file);
    const Result result = read_result(scratch / file);
    const auto words =
        collect(result.rows, [](const Row& row) { return std::string(to_string(row.status)); });
    return joined(words, " ") + (result.context.complete ? "" : " ...");
  }

  Scratch scratch;
  std::string out;
  std::string err;
};

}  // namespace headroom
