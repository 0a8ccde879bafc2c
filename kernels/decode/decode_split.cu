// Split-KV decode over a 16-bit cache, on mma.sync and cp.async.
//
// Work     A block takes one share of the schedule (plan/decode_schedule.hpp). A unit's grouped heads, new
// tokens
//          and beams are the rows of one product, so each key and value is read once.
// Warps    Four. With 16 rows they split a tile's keys, with 64 its rows, and with 32 both. Each keeps its
// own
//          softmax until the piece ends.
// Memory   A ring of stages, each a K tile and a V tile. 32 KiB a stage keeps 64 KiB in flight while one is
//          consumed, which is past what the memory system needs, and the ring fits sm_120's 99 KiB. It runs
//          on across units, so a new piece finds its keys already there.
// Barrier  One a tile. Past it, every thread's copies of this tile have landed and every warp has left the
// last
//          tile, whose stage is refilled at once.

#include "kernels/decode/warp_state.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/instantiate.cuh"
#include "kernels/device/mma.cuh"

namespace headroom {
namespace {

/// Fills the ring. A warp copies a quarter of each tile; a lane looks up one key, and shuffles pass the rows
/// round.
template <DecodeConfig kConfig>
class TileLoader {
  using Tile = SharedTile<kConfig.head_size>;
  static constexpr int kWarpKeys = kConfig.tile_tokens / DecodeConfig::kWarps;
  static constexpr int kKeysPerCopy = kWarpThreads / Tile::kRowChunks;

 public:
  __device__ TileLoader(const DecodeParams& p, const TileWalk<kConfig.tile_tokens>& first, int end_tile)
      : walk_(first), end_tile_(end_tile), next_(find_slot(p, walk_, key_to_find())) {}

  /// Commits one group of copies: the next tile, or nothing once the share has run out.
  __device__ __forceinline__ void load_next(const DecodeParams& p, Tile stage) {
    if (walk_.tile < end_tile_) {
      copy(p.kv, next_.row(p.kv), stage);
      if (walk_.tile + 1 < end_tile_) {
        walk_.advance(p);
        next_ = find_slot(p, walk_, key_to_find());
      } else {
        walk_.tile = end_tile_;
      }
    }
    commit_copies();
  }

 private:
  __device__ static int first_key() { return threadIdx.x / kWarpThreads * kWarpKeys; }
  __device__ static int key_to_find() { return first_key() + threadIdx.x % kWarpKeys; }

  __device__ __forceinline__ void copy(const KvCache& kv, uint32_t found_row, Tile stage) const {
    const int chunk = threadIdx.x % Tile::kRowChunks;
    const EvictFirst read_once;
#pragma unroll
    for (int i = 0; i < kWarpKeys; i += kKeysPerCopy) {
      const int key = i + threadIdx.x % kWarpThreads / Tile::kRowChunks;
      const uint32_t row = __shfl_sync(kAllLanes, found_row, key);
      // Absent keys become zeros: whatever their slots hold, even a weight of 0 would let a NaN through.
      const bool present = row != CacheSlot::kNone;
      const uint64_t offset = uint64_t{present ? row : 0} * Tile::kRowBytes + chunk * kChunkBytes;
      const uint32_t target = stage.address(first_key() + key, chunk);
      copy_chunk(target, static_cast<const std::byte*>(kv.k) + offset, present, read_once);
      copy_chunk(target + kConfig.stage_bytes() / 2, static_cast<const std::byte*>(kv.v) + offset, present,
                 read_once);
    }
  }

  TileWalk<kConfig.tile_tokens> walk_;
  int end_tile_;
  CacheSlot next_;
};

}  // namespace

template <typename T, int kHeadSize, int kTileRows>
__global__ __launch_bounds__(DecodeConfig::kWarps* kWarpThreads) void decode_split(
    const __grid_constant__ DecodeParams p) {
  constexpr DecodeConfig kConfig = *find_decode_kernel(kHeadSize, kTileRows);
  constexpr int kTokenWarps = kConfig.token_warps();
  constexpr int kWarpTokens = kConfig.tile_tokens / kTokenWarps;
  static_assert((DecodeConfig::kWarps - kConfig.row_warps()) * WarpState<T, kHeadSize>::kParkedVectors *
                    sizeof(float4) <=
                kConfig.stage_bytes());

  extern __shared__ __align__(128) std::byte shared[];
  const auto stage_at = [&](int stage) { return shared + stage * kConfig.stage_bytes(); };
  const auto tile_at = [&](int stage) { return SharedTile<kHeadSize>{shared_address(stage_at(stage))}; };

  const int share_begin = p.schedule.share_begin(blockIdx.x);
  const int share_end = p.schedule.share_begin(blockIdx.x + 1);
  // An even batch's schedule is arithmetic, which can run while the previous kernel drains.
  if (p.schedule.tiles_before != nullptr) wait_for_previous_kernel();
  TileWalk<kConfig.tile_tokens> walk(p, p.schedule.unit_at(share_begin), share_begin);
  wait_for_previous_kernel();
  let_next_kernel_start();
  walk.read_lengths(p);

  TileLoader<kConfig> loader(p, walk, share_end);
#pragma unroll 1
  for (int stage = 0; stage < kConfig.stages - 1; ++stage) loader.load_next(p, tile_at(stage));

  const int warp = threadIdx.x / kWarpThreads;
  const int first_token = warp % kTokenWarps * kWarpTokens;
  int stage = kConfig.stages - 1;  // The one consumed last, and so the one to refill.
  for (;; walk.advance(p)) {
    WarpState<T, kHeadSize> state;
    Fragment query[kHeadSize / 16];
    state.begin(p, walk, warp / kTokenWarps * kMmaRows, query);

    const int piece_end = min(walk.unit.end_tile(), share_end);
    for (;; ++walk.tile) {
      wait_for_copies<kConfig.stages - 2>();
      __syncthreads();
      loader.load_next(p, tile_at(stage));
      stage = stage + 1 == kConfig.stages ? 0 : stage + 1;

      if (state.has_rows(p)) {
        const SharedTile<kHeadSize> keys = tile_at(stage).from_row(first_token);
        Accumulator<kWarpTokens> scores[1];
        score<T>(
            scores, [&](int, int j) { return query[j]; }, keys);
        state.weigh(scores[0], walk.keys(p), first_token, p.score_scale);
        accumulate<T>(state.output, scores, keys.from_row(kConfig.tile_tokens));
      }
      if (walk.tile + 1 == piece_end) break;
    }

    end_piece<kTokenWarps>(p, walk.unit, share_begin, share_end, state, stage_at(stage),
                           stage_at(kConfig.stages));
    if (piece_end == share_end) return;
  }
}

Kernels decode_split_kernels() {
  Kernels kernels;
  for_each_instance<kDecodeKernels.size()>([&]<typename T, std::size_t kRow>(DType dtype) {
    constexpr DecodeConfig kConfig = kDecodeKernels[kRow];
    kernels.emplace_back(kConfig.name(dtype), decode_split<T, kConfig.head_size, kConfig.tile_rows>);
  });
  return kernels;
}

}  // namespace headroom
