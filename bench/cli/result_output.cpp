#include "bench/cli/result_output.hpp"

#include <algorithm>
#include <iostream>

#include "analysis/present/result_table.hpp"
#include "analysis/result/write.hpp"
#include "analysis/text/names.hpp"
#include "bench/cli/commands.hpp"

namespace headroom {

void ResultOutput::declare(CommandLine& line, const std::string& path_help) {
  line.section("Output");
  line.option("-o,--output", "FILE", path_help, path);
  line.option("--format", "text|json", "what to print: a table, or the result file",
              [this](const std::string& name) {
                as_json = require_name("format", name, std::array<std::string_view, 2>{"text", "json"}) == 1;
              });
}

int ResultOutput::print(const Result& result) const {
  // Where the file itself went to standard output, a table after it would spoil it.
  if (path != "/dev/stdout") (as_json ? write_result : print_result)(result, std::cout);
  const auto failed = [](const Row& row) { return is_failure(row.status); };
  return std::any_of(result.rows.begin(), result.rows.end(), failed) ? kExitFinding : kExitOk;
}

}  // namespace headroom
