#pragma once

#include <string>

#include "bench/cases/selection.hpp"
#include "bench/process/child_process.hpp"

namespace headroom {

struct RunSettings {
  Selection selection;
  std::optional<Shard> shard;  ///< Which part of a sweep the selection is.
  std::string label;           ///< What to call the file, if there is no path.
  std::string path;
  std::string prefix;  ///< Starts each line of progress.
  bool resume = false;
  Seconds timeout{120};
};

/// Runs the cases on one card, saving each as it ends. Throws as a Worker and a Journal do.
Result run_cases(const RunSettings& settings);

}  // namespace headroom
