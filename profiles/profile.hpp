#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "profiles/held_memory.hpp"
#include "profiles/launch_record.hpp"

namespace headroom {

/// The calls of one driver function that returned one error.
struct FailedCalls {
  std::string call;
  std::string error;
  int64_t count = 0;
  bool is_probe = false;  ///< They only asked a question, so they are never given as the cause of a failure.
};

/// The first error that broke the context.
struct Fault {
  std::string error;
  std::vector<std::string> last_kernels;  ///< Launched before it was seen, the oldest first.
  StackId stack = 0;                      ///< Of the call that saw it.
};

/// What a process asked of the GPU, over its whole life or within one range.
struct Profile {
  std::vector<LaunchRecord> launches;
  int64_t peak_bytes = 0;  ///< Of its allocations. For a range, above what was alive as the range opened.
  int64_t dropped_records = 0;
  double busy_seconds = 0;                        ///< The time during which any of its kernels ran.
  std::map<int64_t, int64_t> failed_allocations;  ///< How many of each size.
  std::vector<FailedCalls> failed_calls;          ///< The latest to fail comes last.
  std::optional<Fault> fault;
  std::optional<HeldPeak> held;  ///< Empty for a range, and where it could not be measured.
};

}  // namespace headroom
