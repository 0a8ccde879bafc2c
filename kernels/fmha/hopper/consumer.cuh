#pragma once

#include "kernels/device/skip_test.cuh"
#include "kernels/fmha/hopper/storage.cuh"

namespace headroom {

/// A warpgroup that attends with 64 rows of each of its block's items.
///
/// P V runs one tile behind Q K^T, and the lag carries over from item to item, so the tensor cores see one
/// unbroken run of tiles: an item's output is stored in the first step of the next.
template <typename T, FmhaConfig kConfig, bool kSkips>
class Consumer {
  using Storage = HopperStorage<kConfig>;
  using Item = typename Storage::Item;
  static constexpr int kTokens = kConfig.tile_tokens;
  static constexpr int kRows = FmhaConfig::kWarpgroupRows;

 public:
  __device__ Consumer(const HopperParams& p, Storage& shared, int number)
      : p_(p), shared_(shared), number_(number) {}

  __device__ __forceinline__ void run() {
    output_.clear();
    if (number_ == Storage::kConsumers - 1) pass_turn();
    for (;; ++items_) {
      const Item& item = shared_.await_item(items_);
      if (uniform(item.queries) <= 0) break;
      int tile = uniform(item.first_key_tile);
      const int last = uniform(item.last_key_tile);
      owes_product_ ? step<true, true>(item, tile, last) : step<true, false>(item, tile, last);
      while (++tile <= last) {
        if constexpr (!kSkips && !Storage::kHalves) {  // The others have no registers to spare.
          const int end = uniform(item.end_of_inner_tiles(tile));
          p_.scoring.softcap > 0 ? run_inner<Tile::capped>(item, tile, end)
                                 : run_inner<Tile::plain>(item, tile, end);
        }
        !kSkips || owes_product_ ? step<false, true>(item, tile, last) : step<false, false>(item, tile, last);
      }
    }
    if (items_ == 0) return;

    shared_.value_ring.wait_until_full(tiles_ - 1);
    if (!kSkips || owes_product_) {
      start_accumulating<T, kTokens>(output_, weights_, shared_.values[shared_.value_ring.stage(tiles_ - 1)]);
      wait_for_products<0>(output_);
    }
    store_output(close_softmax());
    if (kSkips && threadIdx.x % kWarpgroupThreads == 0) tally_.add_to(*p_.skip_counts);
  }

 private:
  /// A softmax is a chain of latencies that the tensor cores end up waiting for, and every branch lengthens
  /// it. So the inner tiles, which need no mask and do not end their item, have loops with none.
  enum class Tile { any, plain, capped };

  template <Tile kTile>
  __device__ __forceinline__ void run_inner(const Item& item, int& tile, int end) {
    for (; tile < end; ++tile) step<false, true, kTile>(item, tile, end);
  }

  /// This tile's Q K^T and softmax, and under the softmax the last tile's P V.
  template <bool kOpensItem, bool kOwesProduct, Tile kTile = Tile::any>
  __device__ __forceinline__ void step(const Item& item, int tile, int last) {
    Accumulator<kTokens> scores;
    const bool has_last_tile = !kOpensItem || tiles_ > 0;
    if constexpr (kOpensItem) {
      shared_.query_rings[number_].wait_until_full(items_);
      shared_.key_ring.wait_until_full(tiles_);
    }

    await_turn();
    start_scores<T>(scores, shared_queries(), shared_.keys[shared_.key_ring.stage(tiles_)]);
    if constexpr (kOwesProduct) {
      shared_.value_ring.wait_until_full(tiles_ - 1);
      start_accumulating<T, kTokens>(output_, weights_, shared_.values[shared_.value_ring.stage(tiles_ - 1)]);
    }
    pass_turn();
    // Values that nobody reads must still land before their stage is released.
    if (!kOwesProduct && has_last_tile) shared_.value_ring.wait_until_full(tiles_ - 1);

    RowFactors normalisers;
    if constexpr (kOpensItem) {
      if (has_last_tile) normalisers = close_softmax();
      if constexpr (kSkips) start_skipping(item);
    }
    const bool needs_mask = kTile == Tile::any && item.needs_mask(tile);
    const bool ends_item = kTile == Tile::any && tile == last;
    const bool sees_tile = kSkips && item.rows_see(p_, number_ * kRows, kRows, tile);
    wait_for_products<kOwesProduct ? 1 : 0>(scores);
    release(shared_.key_ring, tiles_);
    if (ends_item) release_queries();

    if constexpr (Storage::kHalves) {
      const int warp = first_row() / kMmaRows;
      shared_.exchanges[warp].add_twins_scores(scores, shared_.inboxes[warp], tiles_);
    }
    const ScoreOptions options(kSkips || kTile == Tile::plain ? Scores{} : p_.scoring, p_.score_scale);
    if constexpr (kTile == Tile::capped) __builtin_assume(options.caps());
    options(scores);
    if (needs_mask) item.apply_mask(p_, scores, first_row(), tile);
    RowMaxima maxima = lane_maxima(scores, options.scale());
    owes_product_ = !kSkips || !all_agree(skip_test_.negligible(maxima));
    tally_.count(sees_tile, !owes_product_);
    // Under the cap's own work P V has ended, so the weights can be packed as they are made.
    if constexpr (kTile == Tile::capped) finish_product<true>(true);
    RowFactors rescale{1.f, 1.f};
    if (!kSkips || owes_product_) {
      maxima = row_maxima(maxima);
      skip_test_.keep(maxima);
      if constexpr (kOpensItem && !kSkips) {
        softmax_.start(scores, maxima, options.scale());
      } else {
        rescale = softmax_.template update<kRescaleSlack>(scores, maxima, options.scale());
      }
    }
    if constexpr (kTile != Tile::capped) {
      pin(scores);
      // Here, this loop also stops ptxas from moving the wait for P V above the softmax.
      if (!ends_item) shared_.key_ring.wait_until_full(tiles_ + 1);
      finish_product<kOwesProduct>(has_last_tile);
    }
    if (!kSkips || owes_product_) {
#pragma unroll
      for (int i = 0; i < kTokens / 16; ++i) weights_[i] = scores.template as_operand<T>(i);
    }
    if constexpr (kTile == Tile::capped) shared_.key_ring.wait_until_full(tiles_ + 1);
    if constexpr (!kOpensItem) {
      if (!kSkips || owes_product_) rescale_output(output_, rescale);
    } else if (has_last_tile) {
      store_output(normalisers);
      output_.clear();
    }
    ++tiles_;
  }

  /// Waits for the last tile's P V, and frees its values.
  template <bool kWasStarted>
  __device__ __forceinline__ void finish_product(bool has_last_tile) {
    if constexpr (kWasStarted) wait_for_products<0>(output_);
    if (has_last_tile) release(shared_.value_ring, tiles_ - 1);
  }

  /// An item's first tile may be skipped where its rows see none of it, so the softmax cannot start from it.
  __device__ __forceinline__ void start_skipping(const Item& item) {
    softmax_ = {};
    const int rows = item.queries - first_row();
    skip_test_.begin(p_.skip, item.length, {output_.row(0) < rows, output_.row(1) < rows});
  }

  /// Whether the whole warpgroup votes yes. A warp that votes no knows the outcome and does not wait for it.
  /// It cannot run a whole vote ahead, because the warps take their turn together.
  __device__ __forceinline__ bool all_agree(bool vote) const {
    auto& ballot = shared_.ballots[number_];
    vote = __all_sync(kAllLanes, vote);
    if (lane_in_warp() == 0) {
      ballot.votes[threadIdx.x / kWarpThreads % 4] = vote;
      ballot.cast.arrive();
    }
    if (!vote) return false;
    ballot.cast.wait(tiles_ % 2);
    return __all_sync(kAllLanes, ballot.votes[lane_in_warp() % 4]);
  }

  // These two end the item before this one.
  __device__ __forceinline__ RowFactors close_softmax() {
    return last_item().finish_softmax(p_, softmax_, first_row());
  }
  __device__ __forceinline__ void store_output(const RowFactors& normalisers) {
    last_item().template store<T>(p_, output_, normalisers, first_row(),
                                  shared_.part() * Storage::kValueChannels);
    shared_.release_item(items_ - 1);
  }
  __device__ const Item& last_item() const { return shared_.items[shared_.item_ring.stage(items_ - 1)]; }

  // The consumers take turns to issue their products, so one's softmax runs under another's.
  __device__ void await_turn() const { NamedBarrier<2 * kWarpgroupThreads>{1 + number_}.sync(); }
  __device__ void pass_turn() const {
    NamedBarrier<2 * kWarpgroupThreads>{number_ + 1 == Storage::kConsumers ? 1 : 2 + number_}.arrive();
  }

  /// Tells each block that loaded a part of the stage.
  __device__ __forceinline__ void release(Ring<kConfig.stages>& ring, uint32_t use) const {
    if (lane_in_warp() < shared_.tile_readers(p_.cluster_blocks))
      ring.empty(use).arrive_in(lane_in_warp() + shared_.part());
  }
  __device__ __forceinline__ void release_queries() const {
    __syncwarp();
    if (lane_in_warp() == 0) shared_.query_rings[number_].empty(items_).arrive_in(rank_in_cluster());
  }

  __device__ const typename Storage::Queries& shared_queries() const {
    return shared_.queries[number_][shared_.query_rings[0].stage(items_)];
  }
  /// This warp's, in the item.
  __device__ static int first_row() { return (threadIdx.x - kWarpgroupThreads) / kWarpThreads * kMmaRows; }

  const HopperParams& p_;
  Storage& shared_;
  const int number_;
  uint32_t items_ = 0;  ///< These two count the rings' uses so far.
  uint32_t tiles_ = 0;
  bool owes_product_ = false;  ///< Whether `weights_` are yet to be multiplied with the last tile's V.

  Fragment weights_[kTokens / 16];
  Accumulator<Storage::kValueChannels> output_;
  OnlineSoftmax softmax_;
  SkipTest skip_test_;
  SkipTally tally_;
};

}  // namespace headroom
