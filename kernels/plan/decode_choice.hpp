#pragma once

// Whether the decode kernels serve a problem, and which of them does.

#include "kernels/plan/kernel_table.hpp"

namespace headroom {

/// The phase is prefill only for sparse attention.
std::optional<Refusal> unsupported_decode(const Problem& problem, Phase phase, const GpuLimits& gpu);

/// For `rows` query rows that read the same keys.
Planned<const DecodeConfig*> choose_decode_kernel(const Problem& problem, const GpuLimits& gpu, int64_t rows);

/// The kernel of DecodeKind::hopper that serves the problem, or null.
const DecodeConfig* find_hopper_kernel(const Problem& problem, const GpuLimits& gpu);

/// Whether the problem's kernels may start while the one before them drains.
inline bool starts_early(const Problem& problem, const GpuLimits& gpu) {
  return gpu.sm == kHopperSm && problem.path != Path::portable;
}

}  // namespace headroom
