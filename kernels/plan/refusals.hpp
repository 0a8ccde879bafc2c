#pragma once

#include <fmt/core.h>

#include "kernels/plan/plan.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// Why no kernel of the problem's path runs on this GPU, if none does.
inline std::optional<Refusal> unsupported_gpu(const Problem& problem, const GpuLimits& gpu) {
  if (gpu.sm < kOldestSm)
    return Refusal{fmt::format("the kernels need sm_80 or later; this GPU is sm_{}", gpu.sm)};
  if (problem.path == Path::hopper && gpu.sm != kHopperSm)
    return Refusal{fmt::format("path hopper needs sm_90; this GPU is sm_{}", gpu.sm)};
  return std::nullopt;
}

/// "head size 128", or "keys of 192 and values of 128".
inline std::string describe_head_size(const Problem& problem) {
  if (problem.key_size() == problem.value_size()) return fmt::format("head size {}", problem.key_size());
  return fmt::format("keys of {} and values of {}", problem.key_size(), problem.value_size());
}

/// Kept for programs that were written against the first release. `missing_features` covers it.
inline std::optional<Refusal> asks_for_our_kernels(const Problem& problem) {
  if (problem.reduce == Reduce::automatic && problem.path == Path::automatic && problem.skip == 0)
    return std::nullopt;
  return Refusal{"reduce, path and skip choose among Headroom's own kernels"};
}

}  // namespace headroom
