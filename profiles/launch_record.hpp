#pragma once

#include <optional>
#include <string>

#include "kernels/plan/launch_shape.hpp"
#include "profiles/call_stack.hpp"
#include "profiles/diagnosis.hpp"

namespace headroom {

/// All the launches of one kernel that had the same shape and the same outcome.
struct LaunchRecord {
  std::string kernel;
  int64_t count = 0;
  LaunchShape shape;
  std::string error;  ///< The driver's answer, such as "cudaErrorInvalidValue". Empty if accepted or planned.
  std::optional<int> registers;       ///< Per thread.
  std::optional<double> gpu_seconds;  ///< Over all `count` launches.
  Diagnosis diagnosis;
  bool cooperative = false;
  int64_t cluster_blocks = 0;  ///< The blocks in a cluster, for a launch in clusters.
  CallStack stack;             ///< Of the first refusal, in a recording.

  [[nodiscard]] bool failed() const { return !error.empty() || diagnosis.broken_limit.has_value(); }
  bool operator==(const LaunchRecord&) const = default;
};

}  // namespace headroom
