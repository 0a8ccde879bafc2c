#pragma once

// The ways in which a warp brings its part of a tile's half into a stage. Each is told of a piece by `begin`.
// Each tile then takes a `find`, which needs no stage, a `start`, and later a `finish`. These run beside the
// tensor cores, where an instruction takes about four cycles, so they do as little for each tile as they can.

#include "kernels/device/tma.cuh"
#include "kernels/latent/hopper/storage.cuh"

namespace headroom::latent {

inline constexpr int kWarpTokens = kTokens / kGroupWarps;
inline constexpr uint32_t kNoRow = ~0U;

/// Where an entry is. The page is loaded, so a warp that keeps the two apart does not wait for it.
struct CachePlace {
  uint32_t page = 0;
  uint32_t row_in_page = kNoRow;
};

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
    arrive(use, panels() * Storage::Stage::kPanelBytes);
  }
  /// With a whole warp, whose part of the half is there once `bytes` more have landed.
  __device__ __forceinline__ void arrive(uint32_t use, int bytes) const {
    landed(use).arrive_expecting(bytes / kWarpThreads);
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
  __device__ __forceinline__ CachePlace place_of(int sequence, int token) const {
    const int index = token / p.page_tokens;
    const uint32_t page = p.kv.page_table != nullptr
                              ? p.kv.page_table[int64_t{sequence} * p.kv.pages_per_sequence + index]
                              : p.kv.page_of(sequence, 0);
    return {page, static_cast<uint32_t>(token - index * p.page_tokens) * p.kv.token_stride};
  }
  __device__ uint32_t row_at(const CachePlace& place) const {
    return place.page * static_cast<uint32_t>(p.kv.page_stride) + place.row_in_page;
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
    row_ = present_ > 0 ? part_.row_at(part_.place_of(unit.unit.request, token)) : 0;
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
/// Only FP8 has clusters. Each block then fetches and widens one of the half's two groups, and passes it on.
/// Each fetches the rotary channels itself, since the weights might replace those too soon.
template <typename T, bool kFollowsLists, bool kFp8>
class TokenSource {
 public:
  __device__ explicit TokenSource(const Part& part) : part_(part) {}

  __device__ __forceinline__ void begin(const Unit& unit, int tile) {
    if constexpr (kFollowsLists) prefetch_next_list(unit);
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
    if constexpr (kFp8) {
      __syncwarp();
#pragma unroll 1
      for (int i = 0; i < 2 * groups(); ++i)
        widen<T>(first_group() + i / 2, first_token() + i % 2 * 8, fresh_copy_lane(),
                 Place{part_.stage(use)});
    }
    publish_shared_writes();
    __syncwarp();
    part_.arrive(use, shares_entries() ? 2 * kSentBytes : 0);
    if (shares_entries() && is_elected()) hand_on(use);
    __syncwarp();
  }

  __device__ __forceinline__ void find(int tile, int end) {
    first_lane_ ^= kWarpTokens;
    if (first_lane_ != 0) return;
    tile += fresh_lane() / kWarpTokens;
    place_ = place_of(min(tile, end - 1), entry_);
    entry_ = entry_of(tile + 2);
  }

  __device__ __forceinline__ void start(uint32_t use, int tile) {
    const uint32_t rows = part_.row_at(place_);
    copy(use, rows);
    commit_copies();
    is_in_flight_ = true;
    if constexpr (!kFollowsLists) {
      part_.describe_mask(use, tile,
                          !keys().sees_all(part_.p, keys().tile_keys(part_.p, tile, kTokens), kTokens));
    } else if (part_.half == 0) {
      if (part_.warp == 0 && fresh_lane() == 0) part_.shared.is_masked[Storage::stage(use)] = true;
      part_.seen(use, fresh_lane()) = part_.seen(use, fresh_lane() + kWarpThreads) =
          __ballot_sync(kAllLanes, rows != kNoRow) >> first_lane_;
    }
  }

 private:
  static constexpr int kSentBytes = kWarpTokens * kLineBytes;

  /// Lists lie end to end, so the next is most often the next piece's. Each thread asks for one line of it.
  __device__ __forceinline__ void prefetch_next_list(const Unit& unit) const {
    const int entries = part_.p.listing.entries;
    const int entry = (part_.warp * kWarpThreads + fresh_lane()) * (kLineBytes / int{sizeof(int)});
    if (part_.half == 0 && entry < entries && unit.request + 1 < part_.p.schedule.batch)
      prefetch_line(part_.p.lists + int64_t{unit.request + 1} * entries + entry);
  }

  __device__ __forceinline__ void hand_on(uint32_t use) const {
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

  __device__ __forceinline__ CachePlace place_of(int tile, int entry) const {
    const LatentHopperParams& p = part_.p;
    const TileKeys tile_keys = keys().tile_keys(p, tile, kTokens);
    if constexpr (kFollowsLists) {
      const int token = keys().token_in(p, place_in(tile_keys), entry);
      return token != ListedKeys::kNoToken ? part_.place_of(keys().holder(p.kv, token), token) : CachePlace{};
    } else {
      const int token = place_in(tile_keys);
      return token < tile_keys.end ? part_.place_of(keys().holder(p, tile_keys, token), token) : CachePlace{};
    }
  }

  __device__ __forceinline__ void copy(uint32_t use, uint32_t rows) const {
    const auto for_each_entry = [&](auto copy_part) {
      const CopyLane lane = fresh_copy_lane();
      const uint32_t first = part_.stage(use).panel(0).from_row(first_token()).address(lane.row, lane.chunk);
#pragma unroll
      for (int token = 0; token < kWarpTokens; token += 4) {
        const uint32_t row = __shfl_sync(kAllLanes, rows, first_lane_ + token + lane.row);
        copy_part(EntryCopy<kFp8, Storage::Stage::kPanelBytes>(
            part_.p, lane, row, row != kNoRow, (first ^ token % 8 * kChunkBytes) + token * kLineBytes));
      }
    };
    if constexpr (kFp8) {
#pragma unroll 1
      for (int i = 0; i < groups(); ++i)
        for_each_entry([&](const auto& entry) { entry.group(first_group() + i); });
      if (part_.half == 1) for_each_entry([](const auto& entry) { entry.rotary(); });
    } else {
      for_each_entry([&](const auto& entry) {
        entry.group(first_group());
        entry.group(first_group() + 1);
        if (part_.half == 1) entry.rotary();
      });
    }
  }

  __device__ static CopyLane fresh_copy_lane() {
    const int lane = fresh_lane();
    return {lane / 8, lane % 8};
  }
  __device__ bool shares_entries() const { return kFp8 && cluster_blocks() == 2; }
  __device__ int groups() const { return shares_entries() ? 1 : 2; }
  __device__ int first_group() const { return 2 * part_.half + (kFp8 ? rank_in_cluster() : 0); }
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
  CachePlace place_;
  int entry_ = 0;
  int first_lane_ = 0;  ///< Of those that have the next tile to start.
  bool is_in_flight_ = false;
};

}  // namespace headroom::latent
