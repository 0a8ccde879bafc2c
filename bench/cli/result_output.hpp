#pragma once

#include <string>

#include "analysis/result/result.hpp"
#include "bench/cases/command_line.hpp"

namespace headroom {

/// The options with which `run` and `plan` deliver a result.
struct ResultOutput {
  std::string path;
  bool as_json = false;

  void declare(CommandLine& line, const std::string& path_help);

  /// Prints the result to standard output, and returns the exit code that it deserves.
  [[nodiscard]] int print(const Result& result) const;
};

}  // namespace headroom
