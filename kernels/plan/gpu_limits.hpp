#pragma once

#include <algorithm>
#include <string>

#include "kernels/plan/arithmetic.hpp"

namespace headroom {

// Limits that every supported GPU shares.
inline constexpr int kWarpThreads = 32;
inline constexpr int64_t kDefaultSharedBytes = 48 * kKiB;  ///< Static plus dynamic, without an opt-in.
inline constexpr int64_t kReservedSharedBytes = kKiB;      ///< What the system keeps of an SM for each block.
inline constexpr int64_t kMaxBlockThreads = 1024;
inline constexpr int64_t kMaxBlockZ = 64;
inline constexpr int64_t kMaxBlockRegisters = 65'536;
inline constexpr int64_t kMaxGridX = 2'147'483'647;
inline constexpr int64_t kMaxGridYZ = 65'535;

/// Everything that a plan may know about a GPU.
struct GpuLimits {
  std::string name;
  int sm = 0;  ///< Compute capability as major * 10 + minor.
  int sm_count = 0;
  int64_t shared_opt_in_bytes = 0;  ///< The most that one block can have.
  int64_t shared_per_sm_bytes = 0;
  int64_t memory_bytes = 0;

  bool operator==(const GpuLimits&) const = default;
};

/// How many blocks the GPU runs at once, if each takes `shared_bytes` and an SM gets at most `most_per_sm`.
inline int block_places(const GpuLimits& gpu, int64_t shared_bytes, int most_per_sm) {
  const int64_t fitting = gpu.shared_per_sm_bytes / (shared_bytes + kReservedSharedBytes);
  return gpu.sm_count * static_cast<int>(std::clamp<int64_t>(fitting, 1, most_per_sm));
}

}  // namespace headroom
