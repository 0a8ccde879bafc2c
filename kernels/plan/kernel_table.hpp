#pragma once

// Every kernel that the library has. Planners choose from these tables and the .cu files instantiate exactly
// their rows, so a kernel cannot be built and unknown to the planner, or the other way round.

#include <algorithm>
#include <array>
#include <span>
#include <string>
#include <string_view>

#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/kv/latent_layout.hpp"
#include "kernels/plan/features.hpp"

namespace headroom {

inline constexpr std::array kDTypes{DType::bf16, DType::fp16};
inline constexpr int kMmaRows = 16;

/// What every kernel here supports.
inline constexpr Features kCommonFeatures{Feature::ragged,        Feature::growing, Feature::cached_tokens,
                                          Feature::kernel_choice, Feature::scale,   Feature::empty};
/// What device/score_options.cuh does. The kernels that skip tiles have no registers left for it.
inline constexpr Features kScoreOptions{Feature::softcap, Feature::sinks, Feature::lse};
inline constexpr Features kMasks{Feature::window, Feature::chunked};
inline constexpr Features kUnfusedFeatures =
    kCommonFeatures | kScoreOptions | kMasks | Features{Feature::value_size};

/// The channels of a key and of a value. A kernel also serves heads that are narrower than its own: its loads
/// fill the rest with zeros, 16 bytes at a time.
struct HeadSizes {
  int64_t key;
  int64_t value;

  static HeadSizes of(const Problem& problem) { return {problem.key_size(), problem.value_size()}; }

  /// Whether a kernel of these sizes can hold `asked`, in elements of `element_bytes`.
  [[nodiscard]] constexpr bool holds(HeadSizes asked, int64_t element_bytes = kElementBytes) const {
    return asked.key <= key && asked.value <= value && asked.key * element_bytes % 16 == 0 &&
           asked.value * element_bytes % 16 == 0;
  }
  bool operator==(const HeadSizes&) const = default;
};

/// Which cache a decode kernel reads, and how. Those that do not say otherwise read all of a plain one.
enum class DecodeKind {
  plain,
  brief,  ///< For a call of a few microseconds: its ring is small, so the next call's blocks fit beside it.
  skip,   ///< With skip-softmax.
  fp8,
  kvarn,
  narrow,  ///< For the head sizes that have no plain kernel of their own.
  listed,  ///< For sparse attention, in decode and prefill alike.
  latent,  ///< For a latent cache, in 16 bits or FP8.
  latent_listed,
  latent_hopper,  ///< Both of those, on wgmma and TMA.
  hopper,         ///< For requests that are alike and have few rows. Its blocks can merge within a cluster.
};

constexpr Features features_of(DecodeKind kind) {
  using enum Feature;
  const Features any_decode = kCommonFeatures | Features{cross_beams};
  const Features any_heads = any_decode | kScoreOptions | Features{beams, value_size};
  const Features any_tokens = any_heads | kMasks;
  if (kind == DecodeKind::listed) return any_heads | Features{sparse};
  if (kind == DecodeKind::latent) return any_tokens | Features{latent, fp8_cache};
  if (kind == DecodeKind::latent_listed) return any_heads | Features{latent, fp8_cache, sparse};
  if (kind == DecodeKind::skip) return any_decode | kMasks | Features{skip};
  if (kind == DecodeKind::fp8) return any_tokens | Features{fp8_cache};
  if (kind == DecodeKind::kvarn) return any_decode | kScoreOptions | Features{kvarn_cache};
  return any_tokens;
}

/// The latent kernel for Hopper. A unit's rows are spread over as many blocks as they need.
struct LatentHopper {
  static constexpr int kBlockRows = 64;
  static constexpr int kTileTokens = 64;
  static constexpr int kStages = 3;
  static constexpr int kWarps = 12;
  static constexpr int kSharedBytes = 227 * int{kKiB};

  static constexpr int blocks_for(int rows) { return ceil_div(rows, int{kBlockRows}); }
  /// Two blocks that read the same keys can share each load.
  static constexpr bool can_pair(int rows) { return blocks_for(rows) % 2 == 0; }
};

/// How the blocks of a cluster merge in DecodeKind::hopper. An *item* is four channels of one row.
struct DecodeHopper {
  static constexpr int kMostClusterBlocks = 8;
  static constexpr int kItemBytes = 32;
  /// A second kernel merges more sooner.
  static constexpr int kMostItems = 256;

  /// The items follow a barrier.
  static constexpr int inbox_bytes(int items) { return (1 + items) * kItemBytes; }
};

/// A split-KV decode kernel. A plain cache's is built for both data types; a quantised cache's computes in
/// fp16 and takes the data type at run time.
struct DecodeConfig {
  DecodeKind kind;
  int head_size;
  int tile_rows;    ///< Query rows that share one pass over the keys.
  int tile_tokens;  ///< Keys a stage.
  int value_size = head_size;

  static constexpr int kWarps = 4;
  static constexpr int kMostStages = 5;
  /// Each warp's maxima and sums, and one word that says who merges.
  static constexpr int kExchangeBytes = kWarps * kMmaRows * 8 + 16;

  [[nodiscard]] constexpr bool quantised() const {
    return kind == DecodeKind::fp8 || kind == DecodeKind::kvarn;
  }

  [[nodiscard]] constexpr bool is_latent() const {
    return kind == DecodeKind::latent || kind == DecodeKind::latent_listed ||
           kind == DecodeKind::latent_hopper;
  }
  [[nodiscard]] constexpr bool follows_lists() const {
    return kind == DecodeKind::listed || kind == DecodeKind::latent_listed;
  }

  /// Whether it also serves narrower heads. Sizes that are known only at run time slow a short call.
  [[nodiscard]] constexpr bool pads() const {
    return kind == DecodeKind::narrow || kind == DecodeKind::fp8 || kind == DecodeKind::listed || is_latent();
  }
  [[nodiscard]] constexpr bool serves(HeadSizes asked) const {
    const HeadSizes own{head_size, value_size};
    return pads() ? own.holds(asked, quantised() ? 1 : kElementBytes) : own == asked;
  }

  // The warps split a tile's rows, then the output's channels, and then its keys.
  [[nodiscard]] constexpr int row_warps() const { return ceil_div(tile_rows, int{kMmaRows}); }
  [[nodiscard]] constexpr int channel_warps() const {
    return ceil_div(is_latent() ? value_size : head_size, 128);
  }
  [[nodiscard]] constexpr int warp_channels() const { return value_size / channel_warps(); }
  [[nodiscard]] constexpr int token_warps() const { return kWarps / row_warps() / channel_warps(); }
  [[nodiscard]] constexpr int warp_tokens() const { return tile_tokens / token_warps(); }

  /// How many blocks a Hopper SM has room for. More warps hide more of KVarN's unpacking.
  [[nodiscard]] constexpr int blocks_per_sm() const {
    const bool is_brief = kind == DecodeKind::brief || (kind == DecodeKind::hopper && head_size == 64);
    return is_brief || tile_rows < kMmaRows ? 3 : 2;
  }
  /// The larger fits every GPU.
  [[nodiscard]] constexpr int ring_bytes() const { return (blocks_per_sm() == 3 ? 72 : 96) * int{kKiB}; }
  /// A stage holds a tile. A KVarN tile has twice the tokens of the 16-bit tiles that share its ring.
  [[nodiscard]] constexpr int stage_bytes(const KvFormat& kv = {}) const {
    const int value_bytes = quantised() ? 1 : 2;
    if (is_latent()) return tile_tokens * head_size * value_bytes;
    return std::max(tile_tokens * (head_size + value_size) * value_bytes,
                    kvarn::tile_bytes(kv.k_bits, tile_tokens, head_size) +
                        kvarn::tile_bytes(kv.v_bits, tile_tokens, head_size));
  }
  [[nodiscard]] constexpr int stages(const KvFormat& kv = {}) const {
    return std::min(ring_bytes() / stage_bytes(kv), int{kMostStages});
  }
  [[nodiscard]] constexpr int shared_bytes(const KvFormat& kv = {}) const {
    if (kind == DecodeKind::latent_hopper) return LatentHopper::kSharedBytes;
    const int partial_score_bytes = is_latent() ? kWarps * tile_rows * tile_tokens * int{sizeof(float)} : 0;
    return stages(kv) * stage_bytes(kv) + kExchangeBytes + partial_score_bytes;
  }
  /// How many tiles a block asks the L2 for before the previous kernel has ended. Those requests fill the gap
  /// in which that one merges.
  [[nodiscard]] constexpr int prefetch_tiles() const { return std::max(32 * int{kKiB} / stage_bytes(), 1); }
  /// How many tiles from its own end a block lets the next kernel start.
  [[nodiscard]] constexpr int overlap_tiles() const { return 256 * int{kKiB} / stage_bytes(); }
  [[nodiscard]] std::string name(DType dtype) const;
};

/// By kind and head size, fewest rows first.
inline constexpr auto kDecodeKernels = std::to_array<DecodeConfig>({
    // kind, head size, rows, tokens, value size
    {DecodeKind::plain, 64, 16, 128},
    {DecodeKind::plain, 64, 64, 64},
    {DecodeKind::plain, 128, 16, 64},
    {DecodeKind::plain, 128, 32, 64},
    {DecodeKind::plain, 128, 64, 64},
    {DecodeKind::plain, 192, 16, 32, 128},
    {DecodeKind::plain, 192, 32, 32, 128},
    {DecodeKind::plain, 256, 16, 32},
    {DecodeKind::plain, 256, 32, 32},
    {DecodeKind::plain, 512, 16, 16},
    {DecodeKind::brief, 64, 16, 64},
    {DecodeKind::hopper, 64, 16, 64},
    {DecodeKind::hopper, 128, 16, 64},
    {DecodeKind::hopper, 192, 16, 32, 128},
    {DecodeKind::hopper, 256, 16, 32},
    {DecodeKind::hopper, 512, 16, 16},
    {DecodeKind::skip, 64, 16, 128},
    {DecodeKind::skip, 128, 16, 64},
    {DecodeKind::skip, 256, 16, 32},
    {DecodeKind::fp8, 64, 16, 128},
    {DecodeKind::fp8, 128, 16, 128},
    {DecodeKind::fp8, 128, 32, 128},
    {DecodeKind::fp8, 256, 16, 64},
    {DecodeKind::kvarn, 128, 8, 128},
    {DecodeKind::kvarn, 128, 16, 128},
    {DecodeKind::kvarn, 256, 8, 64},
    {DecodeKind::kvarn, 256, 16, 64},
    {DecodeKind::narrow, 96, 16, 64},
    {DecodeKind::narrow, 128, 16, 64},
    {DecodeKind::narrow, 256, 16, 32},
    {DecodeKind::listed, 128, 16, 64},
    {DecodeKind::listed, 256, 16, 32},
    {DecodeKind::latent, 576, 16, 32, 512},
    {DecodeKind::latent_listed, 576, 16, 32, 512},
    {DecodeKind::latent_hopper, 576, 256, LatentHopper::kTileTokens, 512},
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

/// The same among the narrowest kernels that serve these sizes.
constexpr const DecodeConfig* find_decode_kernel(DecodeKind kind, HeadSizes sizes, int64_t rows) {
  for (const DecodeConfig& config : kDecodeKernels) {
    if (config.kind == kind && config.serves(sizes)) return find_decode_kernel(kind, config.head_size, rows);
  }
  return nullptr;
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
  int value_size = head_size;
  /// On Hopper: whether the softmax first tries to do without a tile's maxima. The scores must then outlive
  /// their weights, which takes registers.
  bool is_optimistic = false;
  bool fp8 = false;  ///< Q, K and V are E4M3, and the output is bf16.

  static constexpr int kWarpgroupRows = 64;
  static constexpr int kLineBytes = 128;
  static constexpr int kSumColumns = 8;
  /// A thread has the registers for this many channels of the output.
  static constexpr int kMostPartChannels = 256;

  static constexpr Features features(bool skips) {
    return kCommonFeatures | kMasks |
           (skips ? Features{Feature::skip} : kScoreOptions | Features{Feature::value_size});
  }

  /// Wider values are cut into parts: on Hopper one for each block of a cluster, and elsewhere for each warp
  /// of a pair.
  [[nodiscard]] constexpr int parts() const { return ceil_div(value_size, int{kMostPartChannels}); }
  [[nodiscard]] constexpr int block_parts() const { return path == Path::hopper ? parts() : 1; }
  /// Only these are built a second time, with skip-softmax.
  [[nodiscard]] constexpr bool can_skip() const { return value_size == head_size && parts() == 1 && !fp8; }
  /// Where the softmax takes as long as the products, V gets columns of ones, and P V adds up the weights.
  [[nodiscard]] constexpr int sum_columns() const {
    return fp8 || (path == Path::hopper && head_size == 64) ? kSumColumns : 0;
  }
  /// Whether it also serves narrower heads. The others have no registers to spare for their sizes.
  [[nodiscard]] constexpr bool pads(bool skips) const { return value_size == head_size && !skips && !fp8; }
  [[nodiscard]] constexpr bool serves(HeadSizes asked, bool skips) const {
    const HeadSizes own{head_size, value_size};
    return pads(skips) ? own.holds(asked) : own == asked && (can_skip() || !skips);
  }

  /// The lines of shared memory that each row has for its output. Where there is room, the output leaves
  /// through one. FP8 also carries a whole row there.
  [[nodiscard]] constexpr int staging_lines() const {
    if (fp8) return value_size * int{kElementBytes} / kLineBytes;
    return path == Path::hopper && value_size <= 128 ? 1 : 0;
  }

  [[nodiscard]] constexpr int buffer_bytes() const {
    const int staging_bytes = tile_rows * staging_lines() * kLineBytes;
    if (fp8) {
      return (query_stages * tile_rows + stages * tile_tokens) * head_size +
             stages * (value_size + kSumColumns) * kLineBytes + staging_bytes;
    }
    const int elements =
        query_stages * tile_rows * head_size + stages * tile_tokens * (head_size + value_size);
    const int partner_score_bytes = block_parts() > 1 ? tile_rows * tile_tokens * int{sizeof(float)} : 0;
    const int bytes_of_ones = sum_columns() > 0 ? tile_tokens * kLineBytes : 0;
    return elements * int{kElementBytes} / block_parts() + partner_score_bytes + bytes_of_ones +
           staging_bytes;
  }
  /// The buffers, and after them the work's description and any barriers.
  [[nodiscard]] constexpr int shared_bytes() const { return buffer_bytes() + int{kKiB}; }
  /// Rows that skip a tile together: a warpgroup's, or a warp's.
  [[nodiscard]] constexpr int skip_rows() const {
    return path == Path::hopper ? kWarpgroupRows : tile_rows / warps;
  }
  [[nodiscard]] constexpr bool runs_on(const GpuLimits& gpu) const {
    return (path == Path::hopper ? gpu.sm == kHopperSm : gpu.sm >= kOldestSm) &&
           block_parts() <= gpu.sm_count && shared_bytes() <= gpu.shared_opt_in_bytes;
  }
  [[nodiscard]] std::string name(DType dtype, bool skips) const;
};

/// The faster path first, and then the narrowest kernel.
inline constexpr auto kFmhaKernels = std::to_array<FmhaConfig>({
    // path, head size, rows, tokens, warps, stages, query stages, value size, optimistic
    {Path::hopper, 64, 192, 128, 16, 4, 2, 64, true},
    {Path::hopper, 128, 128, 128, 12, 2, 2, 128, true},
    {Path::hopper, 192, 128, 128, 12, 2, 1, 128, true},
    {Path::hopper, 256, 128, 80, 12, 2, 1},
    {Path::hopper, 512, 128, 64, 12, 2, 1},
    {Path::portable, 64, 128, 64, 4},
    {Path::portable, 128, 128, 64, 4},
    {Path::portable, 192, 128, 32, 4, 1, 1, 128},
    {Path::portable, 256, 64, 64, 4},
    {Path::portable, 512, 32, 32, 4},
});

inline constexpr auto kFp8FmhaKernels = std::to_array<FmhaConfig>({
    {Path::hopper, 128, 192, 96, 16, 4, 2, 128, false, true},
    {Path::hopper, 256, 128, 96, 12, 2, 1, 256, false, true},
});

/// Null if there is none.
constexpr const FmhaConfig* find_fp8_fmha_kernel(int64_t head_size) {
  for (const FmhaConfig& config : kFp8FmhaKernels) {
    if (config.head_size == head_size) return &config;
  }
  return nullptr;
}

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
inline constexpr std::string_view kFmhaTranspose = "fmha_transpose_values";
inline constexpr std::string_view kKvAppend = "kv_append";
inline constexpr std::string_view kKvAdvance = "kv_advance";
inline constexpr std::string_view kMixedGather = "mixed_gather";
inline constexpr std::string_view kMixedScatter = "mixed_scatter";
inline constexpr std::string_view kIndexAppend = "index_append";
inline constexpr std::string_view kIndexScores = "index_scores";
inline constexpr std::string_view kIndexSelect = "index_select";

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
