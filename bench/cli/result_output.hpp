#pragma once

#include <string>

#include "analysis/result/result.hpp"
#include "bench/cases/command_line.hpp"
#include "bench/process/recorded_run.hpp"

namespace headroom {

void declare_format(CommandLine& line, const std::string& help, bool& as_json);
void declare_timeout(CommandLine& line, const std::string& help, const std::function<void(Seconds)>& handler);
void declare_recording(CommandLine& line, RecordSettings& settings);

/// Throws InputError if a file was named that cannot be written, or that is one of the command's inputs.
void require_usable(const std::string& path, std::span<const std::string> inputs);
/// Throws InputError if an HTML page cannot be written to `path`, or would replace a result.
void require_page_path(const std::string& path, std::span<const std::string> inputs);
void save_page(const std::string& path, const std::string& page);

/// 1 if any case failed, and otherwise 0.
int exit_code_of(const Result& result);

/// Runs `action` for its exit code. If it throws, prints the error after `speaker` and returns the error's
/// code.
int exit_code_after(const std::string& speaker, const std::function<int()>& action);

/// The options with which `run`, `plan` and `record` deliver a result.
struct ResultOutput {
  std::string path;
  bool as_json = false;

  void declare(CommandLine& line, const std::string& path_help);

  /// Prints the result to standard output, and returns its exit code.
  [[nodiscard]] int print(const Result& result) const;
};

}  // namespace headroom
