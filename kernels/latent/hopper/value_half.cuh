#pragma once

#include "kernels/combine/merge.cuh"
#include "kernels/latent/hopper/loader.cuh"

namespace headroom::latent {

/// A warpgroup that computes P V for half of the output's channels, and refills the half of a stage that it
/// has read. No registers are left for a warpgroup that would only load.
template <typename T>
class ValueHalf {
 public:
  __device__ explicit ValueHalf(const Part& part)
      : part_(part), p_(part.p), shared_(part.shared), half_(part.half) {}

  template <typename Source>
  __device__ __forceinline__ void run(int share_begin, int share_end) {
    Loader<Source> loader(part_, share_begin, share_end);
    for (uint32_t number = 0, tile = 0; tile < share_end - share_begin; ++number) {
      // The stages that held the last piece's last tile and this one's queries are refilled. Before the first
      // piece, the whole ring is filled too.
#pragma unroll 1
      for (int loads = number == 0 ? kStages + 1 : 2; loads > 0; --loads) {
        loader.finish();
        loader.start();
      }
      output_.clear();
      await_weights(tile);  // They show that the piece's description is there too.
      for (const uint32_t end = tile + uniform(shared_.piece(number).tiles);; await_weights(tile)) {
        start_product(Storage::stage(tile + number + 1));
        loader.finish();
        wait_for_products<0>(output_);
        if (++tile == end) break;
        shared_.release(half_, tile + number);
        loader.start();
      }
      const Piece& piece = shared_.piece(afresh(number));
      uniform(piece.slot) == Piece::kWhole ? store_output(piece, part_.stage(tile + number))
                                           : store_partial(piece);
      shared_.release(half_, tile + number);
    }
  }

 private:
  __device__ __forceinline__ void await_weights(uint32_t tile) const {
    shared_.weighed[tile % kStages].wait(tile / kStages % 2);
  }

  __device__ __forceinline__ void start_product(uint32_t stage) {
    rescale_output(output_, {shared_.rescale[stage][own_row(0)], shared_.rescale[stage][own_row(1)]});
    const auto tile = shared_.stages[stage].descriptor();
    pin(output_);
    begin_products();
#pragma unroll
    for (int i = 0; i < kTokens; i += 16)
      wgmma<T, kHalfChannels>(output_.x, tile.at(0, kChannels + i), tile.at(i, half_ * kHalfChannels));
    commit_products();
  }

  /// The output passes through the values that it was made from, so that a warp stores long runs. It takes
  /// the place of the group that this block does not pass on, because the copy of the other may still be
  /// under way.
  __device__ __forceinline__ void store_output(const Piece& piece, const Storage::Stage& stage) const {
    constexpr int kGroupOctets = kGroupChannels / 8;
    const int first_line = half_ * kHalfLines + 2 * (1 - rank_in_cluster());
    const WarpRows target_rows(stage, first_line);
    const int first_row = fresh_lane() / kGroupOctets;
    const int octet = fresh_lane() % kGroupOctets;
    const auto source = stage.panel(first_line + octet / 8).from_row(first_row_of_warp());
    uint4 values[2][kMmaRows / 2];
    NamedBarrier<kWarpgroupThreads>{2 + half_}.sync();
#pragma unroll
    for (int group = 0; group < 2; ++group) {
#pragma unroll
      for (int j = 0; j < kGroupChannels / 16; ++j)
        target_rows.write(j, output_.template as_operand<T>(group * kGroupChannels / 16 + j));
      __syncwarp();
#pragma unroll
      for (int row = 0; row < kMmaRows; row += 2)
        values[group][row / 2] = shared_at<uint4>(source.address(first_row + row, octet % 8));
      __syncwarp();
    }
    publish_shared_writes();

    const int row_octets = p_.value_size / 8;
#pragma unroll
    for (int group = 0; group < 2; ++group) {
      const int column = (2 * half_ + group) * kGroupOctets + octet;
      const int rows = column < row_octets ? piece.rows - first_row_of_warp() - first_row : 0;
      uint4* target = static_cast<uint4*>(p_.out) +
                      int64_t{piece.first_row + first_row_of_warp() + first_row} * row_octets + column;
#pragma unroll
      for (int row = 0; row < kMmaRows; row += 2) {
        if (row < rows) target[row * row_octets] = values[group][row / 2];
      }
    }
  }

  __device__ __forceinline__ void store_partial(const Piece& piece) const {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (own_row(half) >= piece.rows) continue;
      PartialQuad group(p_, piece.slot, first_row_in_unit() + own_row(half), half_ * kHalfChannels / 4);
#pragma unroll
      for (int block = 0; block < output_.kBlocks; ++block) {
        reinterpret_cast<float2*>(group.output)[block % 2 * 4 + fresh_lane() % 4] = {
            output_.x[block][2 * half], output_.x[block][2 * half + 1]};
        if (block % 2 == 1) group.advance(p_.schedule.slots());
      }
    }
  }

  __device__ int first_row_of_warp() const { return part_.warp * kMmaRows; }

  const Part& part_;
  const LatentHopperParams& p_;
  Storage& shared_;
  const int half_;
  Accumulator<kHalfChannels> output_;
};

}  // namespace headroom::latent
