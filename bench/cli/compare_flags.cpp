#include "bench/cli/compare_flags.hpp"

#include <future>
#include <iostream>

#include <fmt/core.h>

#include "analysis/present/comparison.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "bench/cli/commands.hpp"

namespace headroom {
namespace {

int exit_code(Verdict verdict) {
  return verdict == Verdict::pass         ? kExitOk
         : verdict == Verdict::regression ? kExitFinding
                                          : kExitUnavailable;
}

double parse_plain_percent(const std::string& text) {
  const double fraction = parse_percent(text);
  // Google Benchmark's and nvbench's scripts take fractions, so 0.05 may well mean 5%.
  if (text.find('%') == std::string::npos && fraction > 0 && fraction < 0.01) {
    throw InputError(fmt::format("{} could be a fraction or a percentage; write {:g}% or {:g}%", text,
                                 1e4 * fraction, 100 * fraction));
  }
  return fraction;
}

void percent_option(CommandLine& line, const std::string& name, const std::string& help, double& target) {
  line.option(name, "PERCENT", fmt::format("{} ({:g}%)", help, 100 * target),
              [&target](const std::string& text) { target = parse_plain_percent(text); });
}

Side read_side(const Paths& files, const CompareOptions& options) {
  Side side(options.needed_counters());
  for (const std::filesystem::path& path : files) side.read(path);
  return side;
}

}  // namespace

void declare_thresholds(CommandLine& line, CompareOptions& options) {
  line.section("What counts as a regression");
  percent_option(line, "--threshold", "the smallest change of time that counts", options.time.threshold);
  percent_option(line, "--memory-threshold", "the smallest change of memory that counts",
                 options.memory_threshold);
  line.option("--memory-floor", "BYTES", "ignore a change of the workspace up to this size (1MiB)",
              [&](const std::string& text) { options.memory_floor_bytes = parse_bytes(text); });
}

void declare_gates(CommandLine& line, CompareOptions& options) {
  declare_thresholds(line, options);
  line.option("--drift", "PERCENT",
              fmt::format("how much times move between processes (estimated, and at least {:g}%)",
                          100 * kDefaultDrift),
              [&](const std::string& text) {
                options.time.drift = parse_plain_percent(text);
                options.time.infers_drift = false;
              });
  line.option("--counter", "NAME", "also fail if this counter grows by more than --memory-threshold",
              [&](const std::string& name) { options.counters.push_back(name); });
  line.option("--budgets", "FILE", "a JSON file of fixed limits for the new side",
              [&](const std::string& path) {
                options.budget_files.push_back(path);
                for (Budget& budget : read_budgets(JsonDocument(path).root()))
                  options.budgets.push_back(std::move(budget));
              });
  line.option("--expect-kernel", "PATTERN", "fail unless a kernel with this in its name ran; * is a wildcard",
              [&](const std::string& pattern) { options.expected_kernels.push_back(pattern); });
  line.flag("--allow-missing", "accept cases that are missing from the new side", options.allow_missing);
  line.flag("--force", "compare results from different GPUs or traces", options.force);
}

CompareFlags::CompareFlags(CommandLine& line) {
  declare_gates(line, options_);
  line.section("Output");
  line.option("--format", "text|markdown|json", "what to print; markdown fits a pull-request comment (text)",
              [this](const std::string& name) {
                constexpr std::array<std::string_view, 3> kNames{"text", "markdown", "json"};
                format_ = static_cast<Format>(require_name("format", name, kNames));
              });
  line.flag("--all", "list every changed case, not only the worst", all_);
}

int CompareFlags::compare_sides(const Paths& base, const Paths& next) const {
  std::future<Side> reading_next = std::async([&] { return read_side(next, options_); });
  const Side base_side = read_side(base, options_);
  const Side next_side = reading_next.get();
  const Comparison comparison = compare(base_side, next_side, options_);
  switch (format_) {
    case Format::text: print_text(comparison, all_, std::cout); break;
    case Format::markdown: print_markdown(comparison, all_, std::cout); break;
    case Format::json: print_json(comparison, std::cout); break;
  }
  return exit_code(comparison.verdict);
}

int CompareFlags::compare_within(const Paths& files, const std::string& axis) const {
  if (!options_.budgets.empty() || !options_.expected_kernels.empty()) {
    throw InputError(
        "--budgets and --expect-kernel gate a base against a new side; they do not go with --by");
  }
  const AxisComparison comparison = compare_by_axis(files, axis, options_);
  switch (format_) {
    case Format::text: print_text(comparison, std::cout); break;
    case Format::markdown: print_markdown(comparison, all_, std::cout); break;
    case Format::json: print_json(comparison, std::cout); break;
  }
  return exit_code(comparison.verdict);
}

}  // namespace headroom
