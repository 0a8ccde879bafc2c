#pragma once

#include <filesystem>
#include <vector>

#include "analysis/compare/compare.hpp"
#include "bench/cases/command_line.hpp"

namespace headroom {

using Paths = std::vector<std::filesystem::path>;

/// Declares how large a change of time or memory must be.
void declare_thresholds(CommandLine& line, CompareOptions& options);

/// Declares those and the other options that decide a verdict, for `compare`, `ab`, `bisect` and `report`.
void declare_gates(CommandLine& line, CompareOptions& options);

/// Compares files as the command line says, prints the outcome, and returns the exit code.
class CompareFlags {
 public:
  explicit CompareFlags(CommandLine& line);
  CompareFlags(const CompareFlags&) = delete;
  CompareFlags& operator=(const CompareFlags&) = delete;

  [[nodiscard]] int compare_sides(const Paths& base, const Paths& next) const;
  [[nodiscard]] int compare_within(const Paths& files, const std::string& axis) const;

 private:
  enum class Format { text, markdown, json };

  CompareOptions options_;
  Format format_ = Format::text;
  bool all_ = false;
};

}  // namespace headroom
