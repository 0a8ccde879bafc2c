#pragma once

#include "kernels/latent/hopper/sources.cuh"

namespace headroom::latent {

/// A warp's part in filling one half of each stage: first with a piece's queries, and then with its tiles,
/// which come from a Source. Each use of the ring takes a `start`, and a `finish` before the next.
template <typename Source>
class Loader {
 public:
  __device__ Loader(const Part& part, int begin, int end)
      : part_(part), source_(part), tile_(begin), piece_end_(begin), share_end_(end) {}

  __device__ __forceinline__ void finish() { source_.finish(use_ - 1); }

  __device__ __forceinline__ void start() {
    if (tile_ == share_end_) return;
    // The second half holds the weights, which the first half's warpgroup reads too.
    part_.shared.halves[0].wait_until_empty(use_);
    if (part_.half == 1) part_.shared.halves[1].wait_until_empty(use_);
    if (tile_ == piece_end_) {
      start_piece();
    } else {
      source_.start(use_, tile_++);
    }
    ++use_;
    __syncwarp();  // Without these, ptxas loses sight of which values are uniform, and spills.
    if (tile_ < piece_end_) source_.find(tile_, piece_end_);
    __syncwarp();
  }

 private:
  __device__ __forceinline__ void start_piece() {
    const LatentHopperParams& p = part_.p;
    const Unit unit = p.schedule.unit_at(tile_);
    piece_end_ = uniform(min(unit.end_tile(), share_end_));
    const int rows = min(max(rows_in(unit) - first_row_in_unit(), 0), kRows);
    const auto first_row = static_cast<int>(p.rows.row(unit, first_row_in_unit()).offset);
    if (part_.half == 0 && part_.warp == 0 && fresh_lane() == 0) {
      const bool opens_unit = tile_ == unit.first_tile;
      const bool is_whole = opens_unit && piece_end_ == unit.end_tile() && p.finish != Finish::store_all;
      part_.shared.piece(pieces_) = {piece_end_ - tile_, first_row, rows,
                                     is_whole ? Piece::kWhole : p.schedule.slot(blockIdx.y, opens_unit)};
    }
    ++pieces_;
    __syncwarp();
    part_.expect_panels(use_);
    part_.load_boxes(use_, p.q_map, 0, rows > 0 ? first_row : 0, rows, 1);
    source_.begin(unit, tile_);
  }

  /// How many of a unit's rows exist, as DecodeRows::row says.
  __device__ int rows_in(const Unit& unit) const {
    const DecodeRows& rows = part_.p.rows;
    const int beams = min(rows.beams_per_unit, rows.beams - rows.first_beam(unit));
    return min(beams * rows.rows_per_beam - unit.index % rows.chunks * rows.rows_per_unit,
               rows.rows_per_unit);
  }

  const Part& part_;
  Source source_;
  int tile_;  ///< The next to load. At the end of a piece, the next piece's queries come first.
  int piece_end_;
  const int share_end_;
  uint32_t use_ = 0;
  uint32_t pieces_ = 0;
};

}  // namespace headroom::latent
