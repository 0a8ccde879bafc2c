#pragma once

#include "kernels/decode/token_loader.cuh"
#include "kernels/device/dependent_launch.cuh"

namespace headroom {

/// Fills the ring. Each lane finds one of its warp's next 32 runs, and a shuffle hands each out when its turn
/// comes.
template <typename Format>
class LookAhead {
  static constexpr int kTiles = kWarpThreads / Format::kRuns;
  using Keys = KeysOf<Format::kConfig.follows_lists()>;

 public:
  /// What a lane read to find its run.
  struct Reading {
    Keys unit;
    const int* page_entry;
    int page;
  };

  __device__ LookAhead(int begin, int end) : tile_(begin), end_(end) {}

  /// Finds the first runs while the previous kernel is still running, and asks the L2 for `tiles` tiles. That
  /// kernel may yet write the lengths and the page table, so `confirm` must follow the wait for it.
  __device__ __forceinline__ Reading guess(const DecodeParams& p, int tiles) {
    const Reading reading = find(p);
#pragma unroll 1
    for (int lane = 0; lane < min(tiles, end_ - tile_) * Format::kRuns; ++lane)
      Format::prefetch_run(p, run_of(lane));
    return reading;
  }

  /// One trip to the L2, where finding the runs is two and a few hundred instructions.
  __device__ __forceinline__ void confirm(const DecodeParams& p, const Reading& guessed) {
    if (!kMayStartEarly) return;
    if constexpr (Format::kConfig.follows_lists()) {
      used_ = kTiles;  // The previous kernel is most often the one that makes the lists.
    } else {
      const int page = read_page(guessed.page_entry);
      const Keys unit(p, guessed.unit.unit);
      const bool same = (page == guessed.page) & (unit.length == guessed.unit.length) &
                        (unit.prompt_length == guessed.unit.prompt_length);
      if (!__all_sync(kAllLanes, same)) used_ = kTiles;
    }
  }

  /// Commits one group of copies: the next tile, or nothing once the share has run out.
  __device__ __forceinline__ void load_next(const DecodeParams& p, uint32_t stage) {
    if (tile_ < end_) {
      if (used_ == kTiles) find(p);
#pragma unroll 1
      for (int run = 0; run < Format::kRuns; ++run)
        Format::copy_run(p, run_of(used_ * Format::kRuns + run), tile_, run, stage);
      ++used_;
      ++tile_;
    }
    commit_copies();
  }

 private:
  __device__ static int read_page(const int* entry) { return entry != nullptr ? __ldcg(entry) : 0; }

  __device__ __forceinline__ Reading find(const DecodeParams& p) {
    const int tile = min(tile_ + static_cast<int>(threadIdx.x % kWarpThreads / Format::kRuns), end_ - 1);
    const Keys unit(p, p.schedule.unit_at(tile));
    const PagedRun found = Format::find_run(p, unit, tile, threadIdx.x % Format::kRuns);
    const int page = read_page(found.page_entry);
    run_ = {found.in_page.first_row + page * Format::page_rows(p), found.in_page.tokens};
    used_ = 0;
    return {unit, found.page_entry, page};
  }

  __device__ Run run_of(int lane) const {
    return {__shfl_sync(kAllLanes, run_.first_row, lane), __shfl_sync(kAllLanes, run_.tokens, lane)};
  }

  int tile_;
  int end_;
  int used_ = kTiles;  ///< How many of the lanes' tiles have been copied.
  Run run_{};
};

}  // namespace headroom
