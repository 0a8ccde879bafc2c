#pragma once

#include <algorithm>

#include "profiles/launch_record.hpp"

namespace headroom {

/// How many of a launch's blocks the GPU holds at once: as many on each SM as threads, registers and shared
/// memory allow.
inline int64_t resident_blocks(const LaunchRecord& launch, const GpuLimits& gpu) {
  constexpr int64_t kRegisterGranule = 8;
  constexpr int64_t kSharedGranuleBytes = 128;
  constexpr int64_t kPartitions = 4;  // Each has its own registers, and holds whole warps.
  const bool data_centre = gpu.sm == 80 || gpu.sm / 10 == 9 || gpu.sm / 10 == 10;
  const int64_t warps = ceil_div<int64_t>(std::max<int64_t>(launch.shape.block.volume(), 1), kWarpThreads);
  const int64_t registers = round_up<int64_t>(std::max(launch.registers.value_or(1), 1), kRegisterGranule);
  const int64_t warps_by_registers =
      kMaxBlockRegisters / kPartitions / (registers * kWarpThreads) * kPartitions;
  const int64_t shared_bytes =
      round_up<int64_t>(launch.shape.shared_bytes() + kReservedSharedBytes, kSharedGranuleBytes);
  const int64_t most_blocks = data_centre ? 32 : gpu.sm < 89 ? 16 : 24;
  return gpu.sm_count * std::min({most_blocks, (data_centre ? 64 : 48) / warps, warps_by_registers / warps,
                                  gpu.shared_per_sm_bytes / shared_bytes});
}

}  // namespace headroom
