#pragma once

// Joins result files into one: the shards of a sweep, or any runs of one build on one kind of GPU.

#include <filesystem>
#include <span>

#include "analysis/result/result.hpp"

namespace headroom {

struct Merged {
  /// The shards of a sweep come back in the sweep's order. It is complete if there is no gap, and its notes
  /// hold all of the below.
  Result result;
  std::vector<std::string> gaps;     ///< Shards that are absent, and files that are unfinished.
  std::vector<std::string> repeats;  ///< A repeated case keeps its first row, or its first failure.
  std::vector<std::string> mixes;    ///< How the files differ in build, GPU, defects or sweep.
};

/// Throws InputError for a file that cannot be read, or that another tool wrote.
Merged merge(std::span<const std::filesystem::path> paths);

}  // namespace headroom
