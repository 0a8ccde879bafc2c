#pragma once

// The ways in which a warp brings its part of a tile's half into a stage. Each is told of a piece by `begin`.
// Each tile then takes a `find`, which needs no stage, a `start`, and later a `finish`. These run beside the
// tensor cores, where an instruction takes about four cycles, so they do as little for each tile as they can.

#include "kernels/device/tma.cuh"
#include "kernels/latent/hopper/storage.cuh"

namespace headroom::latent {

inline constexpr int kWarpTokens = kTokens / kGroupWarps;
inline constexpr uint32_t kNoRow = ~0U;

/// One warp of one half.
struct Part {
  const LatentHopperParams& p;
  Storage& shared;
  int half;
  int warp;

  __device__ const Storage::Stage& stage(uint32_t use) const { return shared.stages[Storage::stage(use)]; }
  __device__ Mbarrier& landed(uint32_t use) const { return shared.halves[half].full(use); }
  __device__ Storage::Keys& loading() const { return shared.loading[half][warp]; }

  /// A warp takes one panel by TMA, and the first warp of the second half also the rotary one.
  __device__ int panels() const { return half == 1 && warp == 0 ? 2 : 1; }
  __device__ __forceinline__ void expect_panels(uint32_t use) const {
    __syncwarp();
    if (is_elected()) landed(use).arrive_expecting(panels() * Storage::Stage::kPanelBytes);
  }
  __device__ __forceinline__ void load_boxes(uint32_t use, const RowMap& map, int offset, int row,
                                             int present, int readers) const {
    if (!is_elected()) return;
    const int panel = half * kHalfLines + warp;
    load_box<true>(stage(use).address(offset, panel), map, row, present, panel, landed(use), readers);
    if (panels() == 2)
      load_box<true>(stage(use).address(offset, kRotaryLine), map, row, present, kRotaryLine, landed(use),
                     readers);
  }

  /// As KvCache::row_of, for the one KV head and without its divisions.
  __device__ __forceinline__ uint32_t row_of(int sequence, int token) const {
    const int index = token / p.page_tokens;
    const uint32_t page = p.kv.page_table != nullptr
                              ? p.kv.page_table[int64_t{sequence} * p.kv.pages_per_sequence + index]
                              : p.kv.page_of(sequence, 0);
    return page * static_cast<uint32_t>(p.kv.page_stride) +
           (token - index * p.page_tokens) * p.kv.token_stride;
  }

  // The first half's warps say which keys each row sees, each for its own 16.

  __device__ uint16_t& seen(uint32_t use, int row) const {
    return reinterpret_cast<uint16_t*>(&shared.seen[Storage::stage(use)][row])[warp];
  }
  __device__ __forceinline__ void describe_mask(uint32_t use, int tile, bool is_masked) const {
    if (half != 0) return;
    if (warp == 0 && fresh_lane() == 0) shared.is_masked[Storage::stage(use)] = is_masked;
    if (!is_masked) return;
    const UnitKeys& unit = loading().dense;
    const TileKeys keys = unit.tile_keys(p, tile, kTokens);
    const auto bits_before = [first = keys.first + warp * kWarpTokens](int key) {
      return (1U << min(max(key - first, 0), kWarpTokens)) - 1;
    };
#pragma unroll 1
    for (int row = fresh_lane(); row < kRows; row += kWarpThreads) {
      const QueryRow query = p.rows.row(unit.unit, first_row_in_unit() + row);
      const KeyRange range = unit.seen_by(p, query.token);
      const bool is_its_beam = keys.shared || keys.beam == query.beam - p.rows.first_beam(unit.unit);
      seen(use, row) = is_its_beam ? bits_before(min(range.end, keys.end)) & ~bits_before(range.begin) : 0;
    }
  }
};

/// Pages of 16-bit entries, by TMA. Each lane finds one of the next 32 boxes, and shuffles hand them out. The
/// two blocks of a cluster take the panels in turn, and send each to both.
class PageSource {
 public:
  __device__ explicit PageSource(const Part& part) : part_(part) {}

  __device__ __forceinline__ void begin(const Unit& unit, int) {
    if (fresh_lane() == 0) part_.loading().dense = UnitKeys(part_.p, unit);
    __syncwarp();
    next_ = kWarpThreads;
  }

  __device__ __forceinline__ void finish(uint32_t) const {}

  __device__ __forceinline__ void find(int tile, int end) {
    if (next_ < kWarpThreads) return;
    const UnitKeys& unit = part_.loading().dense;
    const int offset = fresh_lane() * part_.p.box_tokens;
    const TileKeys keys = unit.tile_keys(part_.p, min(tile + offset / kTokens, end - 1), kTokens);
    const int token = keys.first + offset % kTokens;
    present_ = keys.end - token;
    row_ = present_ > 0 ? part_.row_of(unit.unit.request, token) : 0;
    masked_ = __ballot_sync(kAllLanes, !unit.sees_all(part_.p, keys, kTokens));
    next_ = 0;
  }

  __device__ __forceinline__ void start(uint32_t use, int tile) {
    part_.describe_mask(use, tile, (masked_ >> next_ & 1) != 0);
    part_.expect_panels(use);
#pragma unroll 1
    for (int offset = 0; offset < kTokens; offset += part_.p.box_tokens, ++next_) {
      if (cluster_blocks() == 2 && part_.warp % 2 != rank_in_cluster()) continue;
      part_.load_boxes(use, part_.p.entry_map, offset, __shfl_sync(kAllLanes, row_, next_),
                       __shfl_sync(kAllLanes, present_, next_), cluster_blocks());
    }
  }

 private:
  const Part& part_;
  int next_ = kWarpThreads;
  uint32_t masked_ = 0;
  int row_ = 0;
  int present_ = 0;
};

/// Entries one by one, by cp.async: those of a list, of a beam, or of an FP8 cache. A warp takes 16 tokens.
///
/// Each half of the warp finds those of one tile, and a list's entries are read two tiles before that.
/// In a cluster each block fetches one of the half's two groups, and passes it on
/// once it has landed. Each fetches the rotary channels itself, since the weights might replace those too
/// soon.
template <typename T, bool kFollowsLists>
class TokenSource {
 public:
  __device__ explicit TokenSource(const Part& part) : part_(part) {}

  __device__ __forceinline__ void begin(const Unit& unit, int tile) {
    if (fresh_lane() == 0) keys() = KeysOf<kFollowsLists>(part_.p, unit);
    __syncwarp();
    entry_ = entry_of(tile + fresh_lane() / kWarpTokens);
    first_lane_ = kWarpTokens;
    __syncwarp();
  }

  /// Waits for the copies of the last `start`, if it has not been finished.
  __device__ __forceinline__ void finish(uint32_t use) {
    if (!is_in_flight_) return;
    is_in_flight_ = false;
    wait_for_copies<0>();
    if (part_.p.format.quantised()) {
      __syncwarp();
#pragma unroll 1
      for (int i = 0; i < 2 * groups(); ++i)
        widen<T>(first_group() + i / 2, first_token() + i % 2 * 8, fresh_copy_lane(),
                 Place{part_.stage(use)});
    }
    publish_shared_writes();
    __syncwarp();
    if (is_elected()) hand_on(use);
    __syncwarp();
  }

  __device__ __forceinline__ void find(int tile, int end) {
    first_lane_ ^= kWarpTokens;
    if (first_lane_ != 0) return;
    tile += fresh_lane() / kWarpTokens;
    row_ = row_of(min(tile, end - 1), entry_);
    entry_ = entry_of(tile + 2);
  }

  __device__ __forceinline__ void start(uint32_t use, int tile) {
    part_.p.format.quantised() ? copy<true>(use) : copy<false>(use);
    commit_copies();
    is_in_flight_ = true;
    if constexpr (!kFollowsLists) {
      part_.describe_mask(use, tile,
                          !keys().sees_all(part_.p, keys().tile_keys(part_.p, tile, kTokens), kTokens));
    } else if (part_.half == 0) {
      if (part_.warp == 0 && fresh_lane() == 0) part_.shared.is_masked[Storage::stage(use)] = true;
      part_.seen(use, fresh_lane()) = part_.seen(use, fresh_lane() + kWarpThreads) =
          __ballot_sync(kAllLanes, row_ != kNoRow) >> first_lane_;
    }
  }

 private:
  __device__ __forceinline__ void hand_on(uint32_t use) const {
    constexpr int kSentBytes = kWarpTokens * kLineBytes;
    part_.landed(use).arrive_expecting(cluster_blocks() == 2 ? 2 * kSentBytes : 0);
    if (cluster_blocks() == 1) return;
#pragma unroll
    for (int line = 0; line < 2; ++line) {
      copy_to_block(1 - rank_in_cluster(), part_.stage(use).address(first_token(), 2 * first_group() + line),
                    kSentBytes, part_.landed(use).address());
    }
  }

  __device__ __forceinline__ int entry_of(int tile) const {
    if constexpr (kFollowsLists)
      return keys().entry_of(part_.p, place_in(keys().tile_keys(part_.p, tile, kTokens)));
    return 0;
  }

  __device__ __forceinline__ uint32_t row_of(int tile, int entry) const {
    const LatentHopperParams& p = part_.p;
    const TileKeys tile_keys = keys().tile_keys(p, tile, kTokens);
    if constexpr (kFollowsLists) {
      const int token = keys().token_in(p, place_in(tile_keys), entry);
      return token != ListedKeys::kNoToken ? part_.row_of(keys().holder(p.kv, token), token) : kNoRow;
    } else {
      const int token = place_in(tile_keys);
      return token < tile_keys.end ? part_.row_of(keys().holder(p, tile_keys, token), token) : kNoRow;
    }
  }

  template <bool kFp8>
  __device__ __forceinline__ void copy(uint32_t use) const {
    const auto for_each_entry = [&](auto copy_part) {
      const CopyLane lane = fresh_copy_lane();
      const uint32_t first = part_.stage(use).panel(0).from_row(first_token()).address(lane.row, lane.chunk);
#pragma unroll
      for (int token = 0; token < kWarpTokens; token += 4) {
        const uint32_t row = __shfl_sync(kAllLanes, row_, first_lane_ + token + lane.row);
        copy_part(EntryCopy<kFp8, Storage::Stage::kPanelBytes>(
            part_.p, lane, row, row != kNoRow, (first ^ token % 8 * kChunkBytes) + token * kLineBytes));
      }
    };
#pragma unroll 1
    for (int i = 0; i < groups(); ++i)
      for_each_entry([&](const auto& entry) { entry.group(first_group() + i); });
    if (part_.half == 1) for_each_entry([](const auto& entry) { entry.rotary(); });
  }

  __device__ static CopyLane fresh_copy_lane() {
    const int lane = fresh_lane();
    return {lane / 8, lane % 8};
  }
  __device__ int groups() const { return 3 - cluster_blocks(); }
  __device__ int first_group() const { return 2 * part_.half + rank_in_cluster(); }
  __device__ int first_token() const { return part_.warp * kWarpTokens; }
  __device__ int place_in(const TileKeys& tile) const {
    return tile.first + first_token() + fresh_lane() % kWarpTokens;
  }

  __device__ KeysOf<kFollowsLists>& keys() const {
    if constexpr (kFollowsLists) {
      return part_.loading().listed;
    } else {
      return part_.loading().dense;
    }
  }

  struct Place {
    const Storage::Stage& stage;

    __device__ uint32_t operator()(int line, int row, int chunk) const {
      return stage.panel(line).address(row, chunk);
    }
  };

  const Part& part_;
  uint32_t row_ = kNoRow;
  int entry_ = 0;
  int first_lane_ = 0;  ///< Of those that have the next tile to start.
  bool is_in_flight_ = false;
};

}  // namespace headroom::latent
