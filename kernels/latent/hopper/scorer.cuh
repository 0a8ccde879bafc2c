#pragma once

#include "kernels/combine/merge.cuh"
#include "kernels/latent/hopper/storage.cuh"

namespace headroom::latent {

/// The warpgroup that computes Q K^T and the softmax. It keeps the queries' latent channels in its registers.
template <typename T>
class Scorer {
 public:
  __device__ Scorer(const DecodeParams& p, Storage& shared) : p_(p), shared_(shared) {}

  __device__ __forceinline__ void run(int share_tiles) {
    for (uint32_t number = 0; tiles_ < share_tiles; ++number) {
      take_queries();
      const uint32_t first = tiles_;
      const uint32_t end = first + uniform(shared_.piece(number).tiles);
      OnlineSoftmax softmax;
      for (; tiles_ < end; ++tiles_, ++use_) {
        Accumulator<kTokens> scores;
        start_scores(scores, tiles_ > first);
        weigh(scores, softmax, tiles_ + 1 == end, number);
      }
      publish_shared_writes();
      signal_weights();
    }
  }

 private:
  __device__ __forceinline__ void take_queries() {
    const WarpRows queries(shared_.stages[Storage::stage(use_)], 0);
    const WarpRows rotary(shared_.rotary_queries, 0);
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      shared_.halves[half].wait_until_full(use_);
#pragma unroll
      for (int j = half * kHalfSteps; j < (half + 1) * kHalfSteps; ++j) query_[j] = queries.read(j);
    }
#pragma unroll
    for (int j = 0; j < kRotaryChannels / 16; ++j) rotary.write(j, queries.read(2 * kHalfSteps + j));
    publish_shared_writes();
    sync_warpgroup();
    shared_.release_queries(use_);
    ++use_;
  }

  /// Each half is multiplied as soon as it has landed.
  ///
  /// wgmma takes no operand from the lowest 24 registers, and the rest hold one fragment too few. So the
  /// first fragment of each half lives down there, and the two take turns in one place above.
  __device__ __forceinline__ void start_scores(Accumulator<kTokens>& scores, bool owes_weights) const {
    const auto keys = shared_.stages[Storage::stage(use_)].descriptor();
    const auto rotary = shared_.rotary_queries.descriptor();
    const Fragment first = moved(query_[0]);
    shared_.halves[0].wait_until_full(use_);
    begin_products();
    wgmma<T, kTokens, false>(scores.x, first, keys.at(0, 0));
    commit_products();
#pragma unroll
    for (int j = 1; j < kHalfSteps; ++j) wgmma<T, kTokens, true>(scores.x, query_[j], keys.at(0, 16 * j));
    commit_products();
    publish_shared_writes();  // Of the last tile's weights.

    wait_for_products<1>();
    const Fragment second = moved(query_[kHalfSteps]);
    shared_.halves[1].wait_until_full(use_);
    begin_products();
#pragma unroll
    for (int j = 0; j < kRotaryChannels; j += 16)
      wgmma<T, kTokens, true>(scores.x, rotary.at(0, j), keys.at(0, kChannels + j));
    commit_products();
#pragma unroll
    for (int j = kHalfSteps; j < 2 * kHalfSteps; ++j)
      wgmma<T, kTokens, true>(scores.x, j == kHalfSteps ? second : query_[j], keys.at(0, 16 * j));
    commit_products();
    if (owes_weights) signal_weights();
  }

  /// A copy that ptxas cannot see through. No share has 2^31 tiles.
  __device__ __forceinline__ Fragment moved(Fragment fragment) const {
#pragma unroll
    for (uint32_t& word : fragment.x)
      asm volatile("xor.b32 %0, %0, %1;" : "+r"(word) : "r"(tiles_ >> 31) : "memory");
    return fragment;
  }

  /// The tensor cores wait for this, so whatever can be is done before the scores are there, and a tile in
  /// which no row's reference moves takes a short path.
  __device__ __forceinline__ void weigh(Accumulator<kTokens>& scores, OnlineSoftmax& softmax, bool ends_piece,
                                        uint32_t number) const {
    const uint32_t stage = Storage::stage(use_);
    const ScoreOptions options(p_.scoring, p_.score_scale);
    SeenValues seen;
    if (shared_.is_masked[stage]) seen = {shared_.seen[stage][own_row(0)], shared_.seen[stage][own_row(1)]};
    if (p_.listing.entries > 0) discount_empty_slots(softmax, seen);
    const bool is_plain = __all_sync(kAllLanes, seen.bits == ~0U) && !options.caps();
    store_rows(shared_.rescale[stage], {1.f, 1.f});
    wait_for_products<1>();
    sync_warpgroup();  // Every warp has read the rotary keys, whose place the weights take.

    wait_for_products<0>(scores);
    if (!is_plain) {
      options(scores);
      seen.mask(scores);
    }
    const RowMaxima maxima = lane_maxima(scores, options.scale());
    const bool moves =
        maxima.x[0] > softmax.rows[0].max + kSlack || maxima.x[1] > softmax.rows[1].max + kSlack;
    if (__any_sync(kAllLanes, moves || ends_piece)) {
      RowFactors rescale = softmax.update<kSlack>(scores, row_maxima(maxima), options.scale());
      if (ends_piece) close(shared_.piece(number), softmax, scores, rescale);
      store_rows(shared_.rescale[stage], rescale);
      store_weights(scores);
    } else {
      softmax.weigh(scores, options.scale());
      store_weights(scores);
    }
  }

  /// A list's empty slots hold zeros, so they score 0 and add nothing to the output. They then need no mask
  /// if their weights are taken off the sums, which loses no precision while no reference is below 0.
  __device__ __forceinline__ static void discount_empty_slots(OnlineSoftmax& softmax, SeenValues& seen) {
    if (!__all_sync(kAllLanes, fminf(softmax.rows[0].max, softmax.rows[1].max) >= 0)) return;
    const float empty_slots = __popc(~seen.bits) / 2;
    for (RowStats& row : softmax.rows) row.sum -= empty_slots * fast_exp2(-row.max);
    seen = {};
  }

  __device__ __forceinline__ void store_weights(const Accumulator<kTokens>& weights) const {
    const WarpRows target(shared_.stages[Storage::stage(use_)], kRotaryLine);
#pragma unroll
    for (int j = 0; j < kTokens / 16; ++j) target.write(j, weights.template as_operand<T>(j));
  }

  /// Ends a piece. A partial result gets its statistics. A whole unit's last weights and factors take in the
  /// normalisers, so that the last P V leaves the finished output.
  __device__ __forceinline__ void close(const Piece& piece, OnlineSoftmax& softmax,
                                        Accumulator<kTokens>& weights, RowFactors& rescale) const {
    softmax.finish();
    const int row = own_row(threadIdx.x % 2);
    RowStats stats = threadIdx.x % 2 == 0 ? softmax.rows[0] : softmax.rows[1];
    float normaliser = 1;
    if (row < piece.rows && threadIdx.x % 4 < 2) {
      if (piece.slot == Piece::kWhole) {
        normaliser = stats.close(sink_of(p_, (piece.first_row + row) % p_.rows.group));
        if (p_.lse != nullptr) p_.lse[piece.first_row + row] = stats.log_sum();
      } else {
        *PartialQuad(p_, piece.slot, first_row_in_unit() + row, 0).stats = stats;
      }
    }
    const RowFactors normalisers{__shfl_sync(kAllLanes, normaliser, 0, 4),
                                 __shfl_sync(kAllLanes, normaliser, 1, 4)};
    rescale = {rescale.x[0] * normalisers.x[0], rescale.x[1] * normalisers.x[1]};
    weights.scale_rows(normalisers);
  }

  /// Lets the other warpgroups multiply the tile before this one.
  __device__ __forceinline__ void signal_weights() const { shared_.weighed[(tiles_ - 1) % kStages].arrive(); }

  __device__ void store_rows(float (&target)[kRows], const RowFactors& factors) const {
    if (threadIdx.x % 4 < 2)
      target[own_row(threadIdx.x % 2)] = threadIdx.x % 2 == 0 ? factors.x[0] : factors.x[1];
  }
  __device__ static void sync_warpgroup() { NamedBarrier<kWarpgroupThreads>{1}.sync(); }

  /// How far a score may pass its row's reference, as a power of two. bf16 has the range of fp32.
  static constexpr int kSlack = kIsBf16<T> ? 32 : kRescaleSlack;
  static constexpr int kHalfSteps = kHalfChannels / 16;

  const DecodeParams& p_;
  Storage& shared_;
  uint32_t use_ = 0;
  uint32_t tiles_ = 0;
  Fragment query_[2 * kHalfSteps];
};

}  // namespace headroom::latent
