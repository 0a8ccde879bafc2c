#pragma once

// Every kernel that the library has. Planners choose from these tables and the .cu files instantiate exactly
// their rows, so a kernel cannot be built and unknown to the planner, or the other way round.

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/plan/features.hpp"

namespace headroom {

inline constexpr std::array kDTypes{DType::bf16, DType::fp16};
inline constexpr int kMmaRows = 16;

/// What every kernel here supports.
inline constexpr Features kCommonFeatures{Feature::ragged, Feature::growing, Feature::cached_tokens,
                                          Feature::kernel_choice, Feature::scale};
/// What device/score_options.cuh does. The kernels that skip tiles have no registers left for it.
inline constexpr Features kScoreOptions{Feature::softcap};
inline constexpr Features kUnfusedFeatures = kCommonFeatures | kScoreOptions | Features{Feature::window};

/// Which cache a decode kernel reads. The first three read a plain one.
enum class DecodeKind {
  plain,
  brief,  ///< For a call of a few microseconds: its ring is small, so the next call's blocks fit beside it.
  skip,   ///< With skip-softmax.
  fp8,
  kvarn,
};

constexpr Features features_of(DecodeKind kind) {
  using enum Feature;
  const Features any_decode = kCommonFeatures | Features{cross_beams};
  if (kind == DecodeKind::skip) return any_decode | Features{window, skip};
  if (kind == DecodeKind::fp8) return any_decode | kScoreOptions | Features{window, beams, fp8_cache};
  if (kind == DecodeKind::kvarn) return any_decode | kScoreOptions | Features{kvarn_cache};
  return any_decode | kScoreOptions | Features{window, beams};
}

/// A split-KV decode kernel. A plain cache's is built for both data types; a quantised cache's computes in
/// fp16 and takes the data type at run time.
struct DecodeConfig {
  DecodeKind kind;
  int head_size;
  int tile_rows;    ///< Query rows that share one pass over the keys.
  int tile_tokens;  ///< Keys a stage.

  static constexpr int kWarps = 4;
  static constexpr int kMostStages = 5;
  /// Each warp's maxima and sums, and one word that says who merges.
  static constexpr int kExchangeBytes = kWarps * kMmaRows * 8 + 16;

  [[nodiscard]] constexpr bool quantised() const {
    return kind == DecodeKind::fp8 || kind == DecodeKind::kvarn;
  }

  // The warps split a tile's rows, then the output's channels, and then its keys.
  [[nodiscard]] constexpr int warp_channels() const { return head_size < 128 ? head_size : 128; }
  [[nodiscard]] constexpr int row_warps() const { return tile_rows / kMmaRows; }
  [[nodiscard]] constexpr int channel_warps() const { return head_size / warp_channels(); }
  [[nodiscard]] constexpr int token_warps() const { return kWarps / row_warps() / channel_warps(); }
  [[nodiscard]] constexpr int warp_tokens() const { return tile_tokens / token_warps(); }

  /// The larger fits every GPU, and twice on a Hopper SM.
  [[nodiscard]] constexpr int ring_bytes() const { return (kind == DecodeKind::brief ? 64 : 96) * int{kKiB}; }
  /// A stage holds a tile. A KVarN tile has twice the tokens of the 16-bit tiles that share its ring.
  [[nodiscard]] constexpr int stage_bytes(const KvFormat& kv = {}) const {
    const int value_bytes = quantised() ? 1 : 2;
    return std::max(2 * tile_tokens * head_size * value_bytes,
                    kvarn::tile_bytes(kv.k_bits, tile_tokens, head_size) +
                        kvarn::tile_bytes(kv.v_bits, tile_tokens, head_size));
  }
  [[nodiscard]] constexpr int stages(const KvFormat& kv = {}) const {
    return std::min(ring_bytes() / stage_bytes(kv), int{kMostStages});
  }
  [[nodiscard]] constexpr int shared_bytes(const KvFormat& kv = {}) const {
    return stages(kv) * stage_bytes(kv) + kExchangeBytes;
  }
  /// How many tiles a block asks the L2 for before the previous kernel has ended. Those requests fill the gap
  /// in which that one merges.
  [[nodiscard]] constexpr int prefetch_tiles() const { return 32 * int{kKiB} / stage_bytes(); }
  /// How many tiles from its own end a block lets the next kernel start.
  [[nodiscard]] constexpr int overlap_tiles() const { return 256 * int{kKiB} / stage_bytes(); }
  [[nodiscard]] std::string name(DType dtype) const;
};

/// By kind and head size, fewest rows first.
inline constexpr auto kDecodeKernels = std::to_array<DecodeConfig>({
    // kind, head size, rows, tokens
    {DecodeKind::plain, 64, 16, 128},
    {DecodeKind::plain, 64, 64, 64},
    {DecodeKind::plain, 128, 16, 64},
    {DecodeKind::plain, 128, 32, 64},
    {DecodeKind::plain, 128, 64, 64},
    {DecodeKind::plain, 256, 16, 32},
    {DecodeKind::plain, 256, 32, 32},
    {DecodeKind::brief, 64, 16, 64},
    {DecodeKind::skip, 64, 16, 128},
    {DecodeKind::skip, 128, 16, 64},
    {DecodeKind::skip, 256, 16, 32},
    {DecodeKind::fp8, 64, 16, 128},
    {DecodeKind::fp8, 128, 16, 128},
    {DecodeKind::fp8, 128, 32, 128},
    {DecodeKind::fp8, 256, 16, 64},
    {DecodeKind::kvarn, 128, 16, 128},
    {DecodeKind::kvarn, 256, 16, 64},
});

/// The smallest kernel of a kind and head size that holds `rows`, or else the largest.
/// Null if there is none.
constexpr const DecodeConfig* find_decode_kernel(DecodeKind kind, int64_t head_size, int64_t rows) {
  const DecodeConfig* found = nullptr;
  for (const DecodeConfig& config : kDecodeKernels) {
    if (config.kind != kind || config.head_size != head_size) continue;
    if (found == nullptr || found->tile_rows < rows) found = &config;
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
  int stages = 1;  ///< Of K, and of V.
  int query_stages = 1;

  static constexpr int kWarpgroupRows = 64;

  static constexpr Features features(bool skips) {
    return kCommonFeatures | Features{Feature::window} | (skips ? Features{Feature::skip} : kScoreOptions);
  }

  [[nodiscard]] constexpr int buffer_bytes() const {
    return (query_stages * tile_rows + 2 * stages * tile_tokens) * head_size * int{kElementBytes};
  }
  /// The buffers, and after them the work's description and any barriers.
  [[nodiscard]] constexpr int shared_bytes() const { return buffer_bytes() + int{kKiB}; }
  /// Rows that skip a tile together: a warpgroup's, or a warp's.
  [[nodiscard]] constexpr int skip_rows() const {
    return path == Path::hopper ? kWarpgroupRows : tile_rows / warps;
  }
  [[nodiscard]] constexpr bool runs_on(const GpuLimits& gpu) const {
    return (path == Path::hopper ? gpu.sm == kHopperSm : gpu.sm >= kOldestSm) &&
           shared_bytes() <= gpu.shared_opt_in_bytes;
  }
  [[nodiscard]] std::string name(DType dtype, bool skips) const;
};

/// Fastest first.
inline constexpr auto kFmhaKernels = std::to_array<FmhaConfig>({
    // path, head size, rows, tokens, warps, stages, query stages
    {Path::hopper, 64, 192, 128, 16, 4, 2},
    {Path::hopper, 128, 128, 128, 12, 2, 2},
    {Path::hopper, 256, 128, 80, 12, 2, 1},
    {Path::portable, 64, 128, 64, 4},
    {Path::portable, 128, 128, 64, 4},
    {Path::portable, 256, 64, 64, 4},
});

/// For a kernel to look up its own row.
constexpr FmhaConfig find_fmha_kernel(Path path, int head_size) {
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
inline constexpr int kMergeBatch = 8;  ///< Pieces that a merging thread loads at once.
inline constexpr int kCombineSharedThreads = 256;
inline constexpr int kElementwiseThreads = 256;

/// A launch with a thread for each item.
inline Step elementwise_step(std::string_view kernel, int64_t items) {
  return launch_step(std::string(kernel), ceil_div<int64_t>(items, kElementwiseThreads), kElementwiseThreads);
}

/// Why the step cannot be dispatched, if the tables have no kernel of its name.
std::optional<std::string> missing_kernel(const Step& step);

}  // namespace headroom
