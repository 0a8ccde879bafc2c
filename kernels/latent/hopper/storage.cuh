#pragma once

#include "kernels/decode/listed_keys.cuh"
#include "kernels/device/barriers.cuh"
#include "kernels/device/wgmma.cuh"
#include "kernels/latent/entry.cuh"

namespace headroom::latent {

inline constexpr int kRows = LatentHopper::kBlockRows;
inline constexpr int kTokens = LatentHopper::kTileTokens;
inline constexpr int kStages = LatentHopper::kStages;
inline constexpr int kHalfChannels = kChannels / 2;
inline constexpr int kHalfLines = kRotaryLine / 2;
inline constexpr int kGroupWarps = kWarpgroupThreads / kWarpThreads;

/// A block's rows of one piece, as the first half's loader describes them to the other warps.
struct Piece {
  static constexpr int kWhole = -1;

  int tiles;
  int first_row;  ///< In Q and in the output.
  int rows;
  int slot;  ///< Of its partial result, or kWhole if it is all of its unit.
};

/// A block's shared memory. The ring's uses are each piece's queries, and then its tiles of entries.
struct Storage {
  using Stage = PanelTile<kTokens, kChannels + kRotaryChannels>;
  static_assert(kRows == kTokens, "a stage holds the queries, and its rotary panel the weights");

  Stage stages[kStages];
  PanelTile<kRows, kRotaryChannels> rotary_queries;

  // By stage.
  uint64_t seen[kStages][kRows];  ///< A bit for each of the tile's keys, if the tile is masked.
  float rescale[kStages][kRows];
  Ring<kStages> halves[2];  ///< The second has the rotary panel too.

  Mbarrier weighed[kStages];  ///< By tile: its weights are there.

  Piece pieces[4];  ///< The loader is never that many ahead of the slower half.
  bool is_masked[kStages];

  /// The unit that each warp is loading. Its registers hold the output, and have no room for this.
  union Keys {
    UnitKeys dense;
    ListedKeys listed;
  } loading[2][kGroupWarps];

  /// Every lane that writes `seen` or `rescale`, or reads the queries, arrives for itself. One lane could
  /// arrive for its warp, but Compute Sanitizer's racecheck does not follow that order.
  __device__ void init() {
    for (Ring<kStages>& half : halves) half.init(kWarpgroupThreads * cluster_blocks(), kWarpgroupThreads);
    for (Mbarrier& barrier : weighed) barrier.init(kWarpgroupThreads);
    publish_barriers();
  }

  __device__ static uint32_t stage(uint32_t use) { return use % kStages; }
  __device__ Piece& piece(uint32_t number) { return pieces[number % 4]; }

  /// With a whole warp. Tells each block that loads a part of the half.
  __device__ __forceinline__ void release(int half, uint32_t use) {
    __syncwarp();
    if (lane_in_warp() < cluster_blocks()) halves[half].empty(use).arrive_in(lane_in_warp(), kWarpThreads);
  }
  __device__ __forceinline__ void release_queries(uint32_t use) {
#pragma unroll 1
    for (int rank = 0; rank < cluster_blocks(); ++rank) {
      for (Ring<kStages>& half : halves) half.empty(use).arrive_in(rank);
    }
  }
};

/// Every warp here is short of registers, so what follows from a lane's number is worked out where it is
/// needed.
__device__ __forceinline__ int fresh_lane() { return afresh(threadIdx.x) % kWarpThreads; }

/// A warp's 16 rows of a tile of 64, from one of its panels on, as blocks of 16 channels in an A operand's
/// layout.
class WarpRows {
 public:
  template <typename Tile>
  __device__ __forceinline__ WarpRows(const Tile& tile, int panel) {
    const uint32_t thread = afresh(threadIdx.x);
    first_ = tile.panel(panel).address(thread / kWarpThreads % kGroupWarps * kMmaRows + thread % 16,
                                       thread / 16 % 2);
  }

  __device__ Fragment read(int block) const { return load_matrices<false>(address(block)); }
  __device__ void write(int block, const Fragment& values) const { store_matrices(address(block), values); }

 private:
  __device__ uint32_t address(int block) const {
    return (first_ ^ block % 4 * 2 * kChunkBytes) + block / 4 * Storage::Stage::kPanelBytes;
  }

  uint32_t first_;
};

/// Which of the block's rows is one of the two that this lane has of an accumulator.
__device__ __forceinline__ int own_row(int half) {
  const uint32_t thread = afresh(threadIdx.x);
  return thread / kWarpThreads % kGroupWarps * kMmaRows + thread % kWarpThreads / 4 + 8 * half;
}

// Grid x is the block's place among a unit's rows, and y its share.
__device__ __forceinline__ int first_row_in_unit() { return blockIdx.x * kRows; }

}  // namespace headroom::latent
