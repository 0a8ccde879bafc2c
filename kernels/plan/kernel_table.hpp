#pragma once

// Every kernel that the library has. Planners choose from these tables and the .cu files instantiate exactly
// their rows, so a kernel cannot be built and unknown to the planner, or the other way round.

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "kernels/plan/plan.hpp"
#include "kernels/plan/problem.hpp"

namespace headroom {

inline constexpr std::array kDTypes{DType::bf16, DType::fp16};
inline constexpr int kMmaRows = 16;

/// A split-KV decode kernel. Each is built for both data types.
struct DecodeConfig {
  int head_size;
  int tile_rows;    ///< Query rows that share one pass over the keys.
  int tile_tokens;  ///< Keys a stage.
  int stages;

  static constexpr int kWarps = 4;
  /// The warps' softmax states, 16 bytes a lane, and one word that says who merges.
  static constexpr int kExchangeBytes = (kWarps - 1) * kWarpThreads * 16 + 16;

  [[nodiscard]] constexpr int row_warps() const { return tile_rows / kMmaRows; }
  [[nodiscard]] constexpr int token_warps() const { return kWarps / row_warps(); }
  [[nodiscard]] constexpr int stage_bytes() const { return 2 * tile_tokens * head_size * int{kElementBytes}; }
  [[nodiscard]] constexpr int shared_bytes() const { return stages * stage_bytes() + kExchangeBytes; }
  [[nodiscard]] std::string name(DType dtype) const;
};

/// By head size, fewest rows first. A ring of at most 96 KiB fits every GPU, and twice on an A100's
/// successors.
inline constexpr std::array kDecodeKernels{
    DecodeConfig{.head_size = 64, .tile_rows = 16, .tile_tokens = 64, .stages = 5},
    DecodeConfig{.head_size = 64, .tile_rows = 32, .tile_tokens = 64, .stages = 5},
    DecodeConfig{.head_size = 64, .tile_rows = 64, .tile_tokens = 64, .stages = 5},
    DecodeConfig{.head_size = 128, .tile_rows = 16, .tile_tokens = 64, .stages = 3},
    DecodeConfig{.head_size = 128, .tile_rows = 32, .tile_tokens = 64, .stages = 3},
    DecodeConfig{.head_size = 128, .tile_rows = 64, .tile_tokens = 64, .stages = 3},
    DecodeConfig{.head_size = 256, .tile_rows = 32, .tile_tokens = 32, .stages = 3},
};

/// The smallest kernel of a head size that holds `rows`, or else the largest. Null if there is none.
constexpr const DecodeConfig* find_decode_kernel(int64_t head_size, int64_t rows) {
  const DecodeConfig* found = nullptr;
  for (const DecodeConfig& config : kDecodeKernels) {
    if (config.head_size == head_size && (found == nullptr || found->tile_rows < rows)) found = &config;
  }
  return found;
}

/// A fused FMHA kernel. Each is built for both data types, and takes its mask at run time.
struct FmhaConfig {
  Path path;
  int head_size;
  int tile_rows;
  int tile_tokens;
  int warps;

  [[nodiscard]] constexpr int shared_bytes() const {
    return (tile_rows + 2 * tile_tokens) * head_size * int{kElementBytes};
  }
  [[nodiscard]] constexpr bool runs_on(const GpuLimits& gpu) const {
    return gpu.sm >= kOldestSm && shared_bytes() <= gpu.shared_opt_in_bytes;
  }
  [[nodiscard]] std::string name(DType dtype) const;
};

/// Fastest first.
inline constexpr std::array kFmhaKernels{
    FmhaConfig{.path = Path::portable, .head_size = 64, .tile_rows = 128, .tile_tokens = 64, .warps = 4},
    FmhaConfig{.path = Path::portable, .head_size = 128, .tile_rows = 128, .tile_tokens = 64, .warps = 4},
    FmhaConfig{.path = Path::portable, .head_size = 256, .tile_rows = 64, .tile_tokens = 64, .warps = 4},
};

/// For a kernel to look up its own row.
consteval FmhaConfig find_fmha_kernel(Path path, int head_size) {
  std::size_t row = 0;
  while (kFmhaKernels.at(row).path != path || kFmhaKernels.at(row).head_size != head_size) ++row;
  return kFmhaKernels.at(row);
}

/// One configuration that a fused kernel serves.
struct FmhaEntry {
  FmhaConfig config;
  DType dtype;
  Mask mask;
};

/// Every kernel of kFmhaKernels with every data type and mask.
std::span<const FmhaEntry> fmha_table();

// The kernels that are not templates.
inline constexpr std::string_view kCombineStreaming = "combine_streaming";
inline constexpr std::string_view kCombineShared = "combine_shared";
inline constexpr std::string_view kCombineCounter = "combine_counter";
inline constexpr std::string_view kUnfusedPad = "unfused_pad";
inline constexpr std::string_view kUnfusedMask = "unfused_mask";
inline constexpr std::string_view kUnfusedSoftmax = "unfused_softmax";
inline constexpr std::string_view kUnfusedUnpad = "unfused_unpad";
inline constexpr std::string_view kKvAppend = "kv_append";
inline constexpr std::string_view kKvAdvance = "kv_advance";

inline constexpr int kCombineThreads = 128;
inline constexpr int kCombineLanes = 8;  ///< Lanes of `combine_streaming` that share four output values.
inline constexpr int kCombineSharedThreads = 256;
inline constexpr int kElementwiseThreads = 256;

/// Why the step cannot be dispatched, if the tables have no kernel of its name.
std::optional<std::string> missing_kernel(const Step& step);

}  // namespace headroom
