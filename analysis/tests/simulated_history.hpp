#pragma once

// Histories with a known answer. The tests and `gate_simulation` share them.

#include <cmath>
#include <random>

#include "analysis/history/history.hpp"

namespace headroom {

/// Each time is 100 us, times `factor(commit, case)`, with normal noise of 1%.
inline std::vector<Result> simulated_commits(int commits, int cases, std::mt19937& random,
                                             const std::function<double(int, int)>& factor) {
  std::normal_distribution noise(0.0, 0.01);
  std::vector<Result> results(commits, {.context = {.complete = true}});
  for (int commit = 0; commit < commits; ++commit) {
    for (int i = 0; i < cases; ++i) {
      results[commit].rows.push_back(
          {.name = "case/" + std::to_string(i),
           .workspace_peak_bytes = 100 * kMiB,
           .timing = Timing{.seconds = 1e-4 * factor(commit, i) * std::exp(noise(random))}});
    }
  }
  return results;
}

inline History history_of_results(std::span<const Result> results) {
  std::vector<Side> files;
  for (const Result& result : results) {
    Side& side = files.emplace_back();
    for (const Row& row : result.rows) side.add_row(row);
    side.end_file({.context = result.context});
  }
  return history_of(files, {});
}

}  // namespace headroom
