#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "kernels/plan/gpu_limits.hpp"
#include "kernels/plan/launch_shape.hpp"

namespace headroom {

enum class Limit { shared_memory, grid, block, registers, cooperative, cluster, kernel_image, tensor_map };

/// As result files spell them, in the order of the enumerators.
inline constexpr std::array<std::string_view, 8> kLimitNames{
    "shared_memory", "grid", "block", "registers", "cooperative", "cluster", "kernel_image", "tensor_map"};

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
  /// The most threads in a block of this kernel. `__launch_bounds__` lowers it.
  std::optional<int64_t> max_block_threads;
  /// For a cooperative launch: how many of its blocks the GPU can hold at once.
  std::optional<int64_t> resident_blocks;
  /// For a launch in clusters: the size of one, and the most blocks that one can have.
  std::optional<Dim3> cluster;
  int64_t max_cluster_blocks = 0;
  /// The program holds no code for the kernel that this GPU can run.
  bool lacks_image = false;
};

/// Holds a planned, measured or recorded launch against a GPU's limits. The driver answers most broken limits
/// with the same "invalid argument", so the cause has to come from the parameters.
Diagnosis diagnose(std::string_view kernel, const LaunchShape& shape, const GpuLimits& gpu,
                   const KernelFacts& facts = {});

}  // namespace headroom
