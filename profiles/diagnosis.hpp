#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "kernels/plan/gpu_limits.hpp"
#include "kernels/plan/launch_shape.hpp"

namespace headroom {

enum class Limit { shared_memory, grid, block, registers };

const char* to_string(Limit limit);

/// How far a launch is from each limit. A negative margin is a broken limit.
struct Margins {
  int64_t shared_bytes = 0;
  int64_t grid_blocks = 0;  ///< Along the tightest of the three dimensions.
  int64_t block_threads = 0;
  std::optional<int64_t> block_registers;  ///< Unknown in a plan.

  bool operator==(const Margins&) const = default;
};

struct Diagnosis {
  int64_t shared_limit_bytes = 0;  ///< The limit in force: the default, or what the opt-in allows.
  Margins margins;
  std::optional<Limit> broken_limit;
  std::string reason;  ///< What was asked and what the limit is. Empty unless a limit is broken.

  bool operator==(const Diagnosis&) const = default;
};

/// What a profiler can learn about a kernel beyond its launch.
struct KernelFacts {
  std::optional<int> registers;  ///< Per thread.
  /// The dynamic bytes that the kernel opted in to, where that is less than it went on to ask for.
  std::optional<int64_t> dynamic_limit_bytes;
};

/// Holds a planned, measured or recorded launch against a GPU's limits. The driver answers most broken limits
/// with the same "invalid argument", so the cause has to come from the parameters.
Diagnosis diagnose(std::string_view kernel, const LaunchShape& shape, const GpuLimits& gpu,
                   const KernelFacts& facts = {});

}  // namespace headroom
