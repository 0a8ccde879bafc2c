#pragma once

// What to run, from the command line. `headroom` and the benchmark binaries take the same flags.

#include <optional>
#include <vector>

#include "bench/cases/command_line.hpp"
#include "bench/cases/suite.hpp"
#include "bench/planning/defects.hpp"

namespace headroom {

struct Selection {
  std::vector<Case> cases;
  std::vector<std::string> files;  ///< The suites, configs and plug-ins that the cases come from.
  Defects defects;
  int device = 0;
  bool no_cupti = false;
  bool worker = false;  ///< Started by `headroom run`, as worker_protocol.hpp tells.
};

/// The flags that give another program the same defects, device and hooks.
std::vector<std::string> setting_flags(const Selection& selection);

void declare_defects(CommandLine& line, const std::string& help, Defects& defects);

/// Declares --suite, a flag for each axis, and --defect, and gives their meaning once they are parsed.
class SelectionOptions {
 public:
  explicit SelectionOptions(CommandLine& line);
  SelectionOptions(const SelectionOptions&) = delete;
  SelectionOptions& operator=(const SelectionOptions&) = delete;

  /// Declares --device and --no-cupti too. `--device all` is taken only if there is an `all_devices` to set.
  void add_device_options(CommandLine& line, bool* all_devices = nullptr);

  [[nodiscard]] bool gives(std::size_t axis) const { return flags_.contains(axis); }
  [[nodiscard]] bool gives_any() const {
    return !suites_.empty() || !flags_.empty() || !setting_flags(settings_).empty();
  }
  /// Acts as the axis's flag would.
  void set(std::size_t axis, const std::string& value) { flags_[axis] = {axes()[axis].parse(value)}; }

  /// With no suite and no axis the cases are the default suite's. Axis flags alone describe cases of `op`.
  [[nodiscard]] Selection selection(Op op = Op::decode) const;

  /// The suites' names, or else "cases": what to call the result file.
  [[nodiscard]] std::string label() const;

 private:
  std::vector<std::string> suites_;
  Sweep flags_;
  Selection settings_;
};

/// Parses what is left once Google Benchmark has taken its flags, and keeps the cases of `op`. With --worker
/// they come from standard input, as a suite. Prints the help and returns nothing for --help.
/// Throws InputError.
std::optional<Selection> parse_benchmark_arguments(std::optional<Op> op, int argc, char** argv);

}  // namespace headroom
