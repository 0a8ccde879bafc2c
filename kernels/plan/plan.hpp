#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "kernels/plan/gpu_limits.hpp"
#include "kernels/plan/launch_shape.hpp"
#include "kernels/plan/workspace_layout.hpp"

namespace headroom {

inline constexpr int kOldestSm = 80;
inline constexpr int kHopperSm = 90;

/// One launch, or one call into a library whose launches are its own business.
struct Step {
  std::string kernel;  ///< As a profiler shows it, without namespaces and parameters.
  LaunchShape shape;
  bool library = false;
  /// The kernel may start while the one before it drains, and waits for it before it trusts memory.
  bool starts_early = false;
  int cluster_blocks = 1;
};

/// A launch over a one-dimensional grid, opted in to more shared memory if it needs that.
inline Step launch_step(std::string kernel, int64_t blocks, int64_t threads, int64_t dynamic_shared_bytes = 0,
                        int64_t static_shared_bytes = 0) {
  LaunchShape shape{{blocks}, {threads}, static_shared_bytes, dynamic_shared_bytes};
  shape.opted_in = shape.shared_bytes() > kDefaultSharedBytes;
  return {std::move(kernel), shape};
}

/// Everything that one call will ask of the GPU.
struct Plan {
  std::vector<Step> steps;
  WorkspaceLayout workspace;
  std::optional<std::string> fallback;  ///< Why a slower, hungrier path was taken, if one was.
};

/// A well-formed problem that no kernel serves.
struct Refusal {
  std::string reason;
};

template <typename T>
using Planned = std::variant<T, Refusal>;

}  // namespace headroom
