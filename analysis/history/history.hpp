#pragma once

// Each case's figures across many result files, and the steps in them.

#include "analysis/compare/compare.hpp"
#include "analysis/history/change_points.hpp"

namespace headroom {

/// One figure of one case, in each file that has it.
struct Series {
  std::string name;
  std::string gpu;
  Metric metric;
  std::vector<std::size_t> files;  ///< Places in `History::files`, rising.
  std::vector<double> values;      ///< In the metric's unit.
  double floor = 0;                ///< A change up to this size does not count.
};

struct HistoryStep {
  std::size_t series = 0;
  std::size_t file = 0;  ///< Where it first shows.
  LevelChange change;
  bool is_worse = false;
  bool stands = false;  ///< The latest level is still beyond the one before it.
};

struct History {
  std::vector<FileInfo> files;  ///< Oldest first.
  std::vector<Series> series;
  std::vector<HistoryStep> steps;  ///< Those for the worse that still stand come first.
  std::vector<std::string> notes;
  std::vector<std::string> objections;  ///< Reasons not to pass, other than the steps.

  [[nodiscard]] bool has_regression() const {
    return !steps.empty() && steps.front().is_worse && steps.front().stands;
  }
};

/// A file's rows, reduced to what a history needs.
Side read_history_file(const std::filesystem::path& path);

/// Orders single files by their dates. Those whose commit is in `commits`, which are oldest first, then
/// exchange places so as to follow that order.
void order_history(std::vector<Side>& files, std::span<const std::string> commits);

/// Of `options`, only the thresholds of time and memory apply.
History history_of(std::span<const Side> files, const CompareOptions& options);

}  // namespace headroom
