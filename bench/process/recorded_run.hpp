#pragma once

// The parent's end of profiles/stream/sender.hpp.

#include <filesystem>

#include "analysis/record/recording.hpp"
#include "bench/process/child_process.hpp"

namespace headroom {

/// ../lib/libheadroom-inject.so, as seen from this program. A build without CUDA has none.
std::filesystem::path injection_library();

struct RecordSettings {
  bool no_torch_cache = false;
  bool no_cache = false;  ///< Neither PyTorch's nor JAX's.
  std::optional<Seconds> timeout;
  /// A trial has no input and shows no output, and whatever it starts is killed with it. Any other command
  /// keeps our streams and our terminal.
  bool is_trial = false;
};

/// Runs a command with the injection library, if there is one, and gives its processes' events to
/// `recording`. Ctrl-C goes to the command, and a timeout ends all that the command started. Throws
/// InputError if it cannot be started, UnavailableError under a profiler, and Interrupted if a trial is
/// stopped by a signal.
Ending record(const std::vector<std::string>& command, const RecordSettings& settings, Recording& recording);

/// Why a recording has no hooks' events in it.
std::string why_unrecorded(const Recording& recording);

}  // namespace headroom
