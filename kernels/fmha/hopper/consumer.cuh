#pragma once

#include "kernels/device/skip_test.cuh"
#include "kernels/fmha/hopper/carried_output.cuh"
#include "kernels/fmha/hopper/running_rows.cuh"
#include "kernels/fmha/hopper/storage.cuh"

namespace headroom {

/// A warpgroup that attends with 64 rows of each of its block's items.
///
/// P V runs one tile behind Q K^T, and the lag carries over from item to item, so the tensor cores see one
/// unbroken run of tiles: an item's output is stored in the first step of the next. Each warpgroup masks
/// only the tiles that its own rows need masked, and passes over those that they do not see.
template <typename T, FmhaConfig kConfig, bool kSkips>
class Consumer {
  using Storage = HopperStorage<kConfig>;
  using Item = typename Storage::Item;
  using Span = typename Item::Span;
  using Rows = RunningRows<T, kConfig>;
  using Scores = typename Rows::Scores;
  using Carried = CarriedOutput<Rows::kChannels>;
  static constexpr int kRows = FmhaConfig::kWarpgroupRows;

 public:
  __device__ Consumer(const HopperParams& p, Storage& shared, int number)
      : p_(p), shared_(shared), number_(number) {}

  __device__ __forceinline__ void run() {
    if (number_ == Storage::kConsumers - 1) pass_turn();
    for (;; ++items_) {
      const Item& item = shared_.await_item(items_);
      if (uniform(item.queries) <= 0) break;
      int tile = uniform(item.first_key_tile);
      const Span& own = shared_.spans[shared_.item_ring.stage(items_)][number_];
      owes_product_ ? open<true>(item, tile, own) : open<false>(item, tile, own);
      while (++tile <= uniform(own.last)) {
        if constexpr (!Storage::kHalves) {  // That kernel has no registers to spare.
          if (tile >= uniform(own.first_unmasked)) {
            const bool caps = !kSkips && p_.scoring.softcap > 0;
            caps ? run_inner<Tile::capped>(item, tile, own) : run_inner<Tile::plain>(item, tile, own);
          }
        }
        next_step<Tile::any>(item, tile, own);
      }
      for (const int last = uniform(item.last_key_tile); tile <= last; ++tile) pass_over_tile();
    }
    if (items_ == 0) return;

    shared_.value_ring.wait_until_full(tiles_ - 1);
    if (owes_product_) {
      start_product();
      wait_for_products<0>(rows_.output);
    }
    store_output();
    if (kSkips && threadIdx.x % kWarpgroupThreads == 0) tally_.add_to(*p_.skip_counts);
  }

 private:
  /// A softmax is a chain of latencies that the tensor cores end up waiting for, and every branch lengthens
  /// it. So the inner tiles, which need no mask and do not end their item, have loops with none.
  enum class Tile { any, plain, capped };

  template <Tile kTile>
  __device__ __forceinline__ void run_inner(const Item& item, int& tile, const Span& own) {
    int end = uniform(min(own.end_unmasked, own.last));
    if constexpr (kIsFp8<T>) end = min(end, next_carry(tile));
    for (; tile < end; ++tile) next_step<kTile>(item, tile, own);
  }

  /// In FP8: the first tile from this one on at which the output is carried.
  __device__ static int next_carry(int tile) { return tile | (Carried::kEveryTiles - 1); }

  template <Tile kTile>
  __device__ __forceinline__ void next_step(const Item& item, int tile, const Span& own) {
    !kSkips || owes_product_ ? step<true, kTile>(item, tile, own) : step<false, kTile>(item, tile, own);
  }

  /// The last item's last P V, and under this item's first Q K^T the store of that output.
  template <bool kOwesProduct>
  __device__ __forceinline__ void open(const Item& item, int tile, const Span& own) {
    Scores scores;
    shared_.query_rings[number_].wait_until_full(items_);
    shared_.key_ring.wait_until_full(tiles_);
    if (tiles_ > 0) shared_.value_ring.wait_until_full(tiles_ - 1);
    await_turn();
    if constexpr (kOwesProduct) start_product();
    start_scores(scores);
    pass_turn();
    if constexpr (kOwesProduct) wait_for_products<1>(rows_.output);
    if (kOwesProduct || tiles_ > 0) {
      release(shared_.value_ring, tiles_ - 1);
      store_output();
    }
    if constexpr (kSkips) start_skipping(item);

    const float scale = finish_scores<Tile::any, 0>(scores, item, tile, own);
    follow_maxima<!kSkips, Tile::any>(scores, scale, kSkips && sees(item, tile));
    if (owes_product_) rows_.weigh(scores, scale);
    rows_.output.clear();
    pin(rows_.output);
    if (tile < uniform(own.last)) shared_.key_ring.wait_until_full(tiles_ + 1);
    ++tiles_;
  }

  /// This tile's Q K^T, the last tile's P V, and then this tile's softmax, during the other consumers' turns.
  template <bool kOwesProduct, Tile kTile>
  __device__ __forceinline__ void step(const Item& item, int tile, const Span& own) {
    Scores scores;
    await_turn();
    start_scores(scores);
    if constexpr (kOwesProduct) {
      shared_.value_ring.wait_until_full(tiles_ - 1);
      start_product();
    }
    pass_turn();
    // Values that nobody reads must still land before their stage is released.
    if constexpr (!kOwesProduct) shared_.value_ring.wait_until_full(tiles_ - 1);
    const bool sees_tile = kSkips && (kTile != Tile::any || sees(item, tile));

    const float scale = finish_scores<kTile, int{kOwesProduct}>(scores, item, tile, own);
    const auto await_product = [&] {
      // Here, this loop also stops ptxas from moving the wait for P V above the maxima.
      if (kTile != Tile::any || tile < uniform(own.last)) shared_.key_ring.wait_until_full(tiles_ + 1);
      if constexpr (kOwesProduct) wait_for_products<0>(rows_.output);
      release(shared_.value_ring, tiles_ - 1);
    };
    if constexpr (kSkips || !kConfig.is_optimistic) {
      const RowFactors rescale = follow_maxima<false, kTile>(scores, scale, sees_tile);
      pin(scores);
      await_product();
      if (!kSkips || owes_product_) {
        rescale_output(rows_.output, rescale);
        rows_.weigh(scores, scale);
      }
    } else {
      await_product();
      if (!rows_.try_weighing(scores, scale)) {
        pin(scores);
        rows_.output.scale_rows(follow_maxima<false, Tile::any>(scores, scale, sees_tile));
        rows_.weigh(scores, scale);
      }
    }
    if constexpr (kIsFp8<T>) {  // Its products keep too few bits for a long sum.
      rows_.collect_sums();
      if (kTile == Tile::any && tile == next_carry(tile))
        carried_.take(rows_.output, rows_.softmax, staging().base);
    }
    ++tiles_;
  }

  /// Waits for Q K^T, which has `kPending` batches behind it, and applies the options and the mask. Returns
  /// what turns a score into an exponent.
  template <Tile kTile, int kPending>
  __device__ __forceinline__ float finish_scores(Scores& scores, const Item& item, int tile,
                                                 const Span& own) {
    const bool needs_mask =
        kTile == Tile::any && uniform(tile < own.first_unmasked || tile >= own.end_unmasked);
    const ScoreOptions options(kSkips || kTile == Tile::plain ? headroom::Scores{} : p_.scoring,
                               kIsFp8<T> ? p_.score_scale * item.product_scale : p_.score_scale);
    const bool ends_item = kTile == Tile::any && tile == uniform(own.last);
    wait_for_products<kPending>(scores);
    release(shared_.key_ring, tiles_);
    if (ends_item) release_queries();

    if constexpr (Storage::kHalves) {
      const int warp = first_row() / kMmaRows;
      shared_.exchanges[warp].add_twins_scores(scores, shared_.inboxes[warp], scored());
    }
    if constexpr (kTile == Tile::capped) __builtin_assume(options.caps());
    options(scores);
    if (needs_mask) item.template apply_mask<true>(p_, scores, first_row(), tile);
    return options.scale();
  }

  /// Finds a tile's maxima, decides whether to skip it, and gives the factors for the output so far.
  template <bool kIsFirst, Tile kTile>
  __device__ __forceinline__ RowFactors follow_maxima(Scores& scores, float scale, bool sees_tile) {
    RowMaxima maxima = kTile == Tile::plain ? lane_maxima_by_bits(scores, scale) : lane_maxima(scores, scale);
    owes_product_ = !kSkips || !all_agree(skip_test_.negligible(maxima));
    tally_.count(sees_tile, !owes_product_);
    if (!owes_product_) return {1.f, 1.f};
    // A new maximum soon becomes rare, and a tile without one needs only this vote.
    const bool matters = kSkips ? skip_test_.is_exceeded(maxima) : rows_.would_raise(maxima);
    if (kTile == Tile::plain && !__any_sync(kAllLanes, matters)) return {1.f, 1.f};
    maxima = row_maxima(maxima);
    skip_test_.keep(maxima);
    return rows_.template raise<kIsFirst>(maxima);
  }

  /// A tile that only the other consumers, or the other block, see.
  __device__ __forceinline__ void pass_over_tile() {
    shared_.value_ring.wait_until_full(tiles_ - 1);
    await_turn();
    if (owes_product_) {
      start_product();
      pass_turn();
      wait_for_products<0>(rows_.output);
    } else {
      pass_turn();
    }
    release(shared_.value_ring, tiles_ - 1);
    shared_.key_ring.wait_until_full(tiles_);
    release(shared_.key_ring, tiles_);
    owes_product_ = false;
    ++passed_over_;
    ++tiles_;
  }

  __device__ __forceinline__ void start_scores(Scores& scores) const {
    headroom::start_scores<T>(scores, shared_.queries[number_][shared_.query_rings[0].stage(items_)],
                              shared_.keys[shared_.key_ring.stage(tiles_)]);
  }
  __device__ __forceinline__ void start_product() {
    start_accumulating<T>(rows_.output, rows_.weights, shared_.values_of(tiles_ - 1));
  }

  __device__ __forceinline__ bool sees(const Item& item, int tile) const {
    return item.rows_see(p_, number_ * kRows, kRows, tile);
  }

  /// An item's first tile may be skipped where its rows see none of it, so the softmax cannot start from it.
  __device__ __forceinline__ void start_skipping(const Item& item) {
    rows_.softmax = {};
    const int rows = item.queries - first_row();
    skip_test_.begin(p_.skip, item.length, {rows_.output.row(0) < rows, rows_.output.row(1) < rows});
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
    ballot.cast.wait(scored() % 2);
    return __all_sync(kAllLanes, ballot.votes[lane_in_warp() % 4]);
  }

  /// Ends the item before this one.
  __device__ __forceinline__ void store_output() {
    const Item& item = shared_.items[shared_.item_ring.stage(items_ - 1)];
    rows_.collect_sums();
    if constexpr (kIsFp8<T>) carried_.give_back(rows_.output, rows_.softmax, staging().base);
    RowFactors factors = item.finish_softmax(p_, rows_.softmax, first_row());
    if constexpr (kIsFp8<T>) factors = {factors.x[0] * item.value_scale, factors.x[1] * item.value_scale};
    using Output = std::conditional_t<kIsFp8<T>, bf16, T>;
    if constexpr (kConfig.staging_lines() > 0) {
      item.template store_through<Output>(staging(), p_, rows_.output, factors, first_row());
    } else {
      item.template store<Output>(p_, rows_.output, factors, first_row(),
                                  shared_.part() * Storage::kValueChannels);
    }
    shared_.release_item(items_ - 1);
  }

  /// This warp's own lines.
  __device__ SharedTile<64> staging() const {
    return shared_.staging.panel(0).from_row(first_row() * kConfig.staging_lines());
  }

  // The consumers take turns to issue their products, so one's softmax runs under another's. FP8's
  // products are too short for that to pay.
  __device__ void await_turn() const {
    if constexpr (!kIsFp8<T>) NamedBarrier<2 * kWarpgroupThreads>{1 + number_}.sync();
  }
  __device__ void pass_turn() const {
    if constexpr (!kIsFp8<T>)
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

  /// How many tiles before this one this warpgroup has computed the scores of.
  __device__ uint32_t scored() const { return tiles_ - passed_over_; }
  /// This warp's, in the item.
  __device__ static int first_row() { return (threadIdx.x - kWarpgroupThreads) / kWarpThreads * kMmaRows; }

  const HopperParams& p_;
  Storage& shared_;
  const int number_;
  uint32_t items_ = 0;  ///< These two count the rings' uses so far.
  uint32_t tiles_ = 0;
  uint32_t passed_over_ = 0;
  bool owes_product_ = false;  ///< Whether the weights are yet to be multiplied with the last tile's V.

  Rows rows_;
  Carried carried_;
  SkipTest skip_test_;
  SkipTally tally_;
};

}  // namespace headroom
