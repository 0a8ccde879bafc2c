#pragma once

#include <span>

#include "kernels/plan/chunks.hpp"
#include "kernels/plan/fmha_schedule.hpp"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/plan/plan.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

/// The scalars that every FMHA kernel takes.
struct FmhaGeometry {
  FmhaSchedule schedule;
  DType dtype = DType::bf16;
  int head_size = 0;  ///< This and `value_size` are the tensors' own, which may be less than the kernel's.
  int window = 0;
  int skip = 0;
  bool causal = false;
  // The Hopper kernel's.
  FmhaClaims claims;
  int cluster_blocks = 1;
  int box_tokens = 0;  ///< How many of a tile's tokens are sure to lie in one page.
  // The unfused path pads every request to these.
  int padded_queries = 0;
  int padded_keys = 0;
  Scores scoring;
  int value_size = 0;
  Chunks chunks;
  /// Whether a cluster's blocks take two neighbouring query tiles of one head, which the schedule counts as
  /// one.
  bool pairs_tiles = false;
  int key_tiles = 0;  ///< Of the longest request.

  [[nodiscard]] constexpr int first_key(int position) const {
    return first_visible_key(position, window, chunks);
  }
};

struct FmhaPlan : Plan {
  FmhaGeometry geometry;
  std::optional<FmhaConfig> fused;  ///< Empty on the unfused path.
  std::vector<int32_t> work_list;   ///< The contents of the "work_list" region, if it has one.
};

inline constexpr int64_t kCublasWorkspaceBytes = 32 * kMiB;  ///< What cuBLAS recommends for Hopper.

inline constexpr const char* kClaimsRegion = "claims";
inline constexpr const char* kWorkListRegion = "work_list";
inline constexpr const char* kTransposedRegion = "transposed_v";

/// The unfused path's library steps and regions.
namespace unfused {
inline constexpr const char* kScoresProduct = "cublas: Q K^T";
inline constexpr const char* kOutputProduct = "cublas: P V";
inline constexpr const char* kCublas = "cublas";
inline constexpr const char* kQ = "padded_q";
inline constexpr const char* kK = "padded_k";
inline constexpr const char* kV = "padded_v";
inline constexpr const char* kMask = "mask";
inline constexpr const char* kScores = "scores";
inline constexpr const char* kProbabilities = "probabilities";
inline constexpr const char* kOutput = "padded_output";
}  // namespace unfused

/// The entry that serves a problem on a GPU, or null. This one search is both the support probe and dispatch.
const FmhaEntry* find_fused_kernel(const Problem& problem, const GpuLimits& gpu,
                                   std::span<const FmhaEntry> table);

/// Prefill attention. Where `table` has no fused kernel and the path is automatic, the plan is the unfused
/// fallback and says why. The problem must have passed `validate`.
Planned<FmhaPlan> plan_fmha(const Problem& problem, const GpuLimits& gpu,
                            std::span<const FmhaEntry> table = fmha_table());

}  // namespace headroom
