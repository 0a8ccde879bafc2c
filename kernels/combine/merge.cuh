#pragma once

// Merging the partial results of a split unit. Pieces are always taken in the same order, whichever block
// does it, so outputs repeat bit for bit.

#include "kernels/decode/decode_params.hpp"
#include "kernels/device/async_copy.cuh"
#include "kernels/device/score_options.cuh"

namespace headroom {

/// Four channels of one query row of one slot. Slots are the innermost dimension but for 16 channels, so that
/// lanes which share out a unit's pieces read whole lines.
struct PartialQuad {
  static constexpr int kGroupQuads = 4;

  float4* output;
  RowStats* stats;

  __device__ PartialQuad(const DecodeParams& p, int slot, int row, int quad) {
    const int64_t slots = p.schedule.slots();
    const int group = row * (p.head_size / 4 / kGroupQuads) + quad / kGroupQuads;
    output = reinterpret_cast<float4*>(p.partial_outputs) + (group * slots + slot) * kGroupQuads +
             quad % kGroupQuads;
    stats = reinterpret_cast<RowStats*>(p.partial_stats) + row * slots + slot;
  }

  __device__ void advance(int slots) {
    output += slots * kGroupQuads;
    stats += slots;
  }
};

/// A row's attention over some keys, in four of its channels.
struct QuadState {
  RowStats stats;
  float4 output{};

  /// From the L2: another block wrote it.
  __device__ static QuadState load(const PartialQuad& partial) {
    const float2 stats = __ldcg(reinterpret_cast<const float2*>(partial.stats));
    return {{stats.x, stats.y}, __ldcg(partial.output)};
  }

  __device__ void store(const DecodeParams& p, int slot, int row, int quad) const {
    const PartialQuad partial(p, slot, row, quad);
    if (quad == 0) *partial.stats = stats;
    *partial.output = output;
  }

  __device__ __forceinline__ void merge(const QuadState& other) {
    const auto [mine, theirs] = stats.merge(other.stats);
    output = {output.x * mine + other.output.x * theirs, output.y * mine + other.output.y * theirs,
              output.z * mine + other.output.z * theirs, output.w * mine + other.output.w * theirs};
  }

  __device__ __forceinline__ void store_output(const DecodeParams& p, const QueryRow& row, int quad) const {
    float scale = normaliser(stats.sum);
    if (p.sinks != nullptr || p.lse != nullptr) {  // A short call feels every instruction here.
      RowStats closed = stats;
      scale = closed.close(sink_of(p, row.head));
      if (quad == 0 && p.lse != nullptr) p.lse[row.offset] = closed.log_sum();
    }
    const int quads = p.value_size >> 2;
    if (quad >= quads) return;
    static_cast<uint2*>(p.out)[row.offset * quads + quad] = {
        pack(p.dtype, output.x * scale, output.y * scale), pack(p.dtype, output.z * scale, output.w * scale)};
  }
};

/// Four channels of one row in pieces `first`, `first + stride`, ... of a unit. The constructor does the
/// arithmetic and touches no memory, so it can run before the pieces are there.
class PieceReader {
 public:
  __device__ PieceReader(const DecodeParams& p, const Pieces& pieces, int row, int quad, int first,
                         int stride)
      : first_(p, p.schedule.slot(pieces, first), row, quad),
        evenly_spaced_(p, pieces.first_share + first, row, quad),
        stride_(stride),
        count_(ceil_div(max(pieces.count - first, 0), stride)) {}

  __device__ void prefetch() const {
    if (count_ == 0) return;
    prefetch_line(first_.output);
    prefetch_line(first_.stats);
  }

  /// The cost is all latency, so loads go out in batches.
  __device__ __forceinline__ QuadState merge() const {
    if (count_ == 0) return {};
    QuadState merged = QuadState::load(first_);
    PartialQuad next = evenly_spaced_;
#pragma unroll 1
    for (int left = count_ - 1; left > 0; left -= kMergeBatch) {
      QuadState batch[kMergeBatch];
#pragma unroll
      for (int i = 0; i < kMergeBatch; ++i) {
        next.advance(stride_);
        if (i < left) batch[i] = QuadState::load(next);
      }
#pragma unroll
      for (int i = 0; i < kMergeBatch && i < left; ++i) merged.merge(batch[i]);
    }
    return merged;
  }

 private:
  PartialQuad first_;  ///< A piece that opens a unit may be in the other bank of slots.
  PartialQuad evenly_spaced_;
  int stride_;
  int count_;
};

/// Reduce::counter. Every thread of a block calls this after the block has stored its piece of `unit`. The
/// block that arrives last merges the unit, and its increment wraps the counter to zero for the next launch.
__device__ __forceinline__ void merge_if_last(const DecodeParams& p, const Unit& unit,
                                              unsigned& shared_arrivals) {
  const Pieces pieces = p.schedule.pieces_of(unit);
  const unsigned last = pieces.count - 1;
  __syncthreads();
  if (threadIdx.x == 0) {
    // The barriers either side extend this one thread's release and acquire to the whole block.
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(shared_arrivals)
                 : "l"(p.counters + p.schedule.number_of(unit)), "r"(last)
                 : "memory");
  }
  __syncthreads();
  if (shared_arrivals != last) return;

  const int quads = p.head_size / 4;
  for (int item = threadIdx.x; item < p.rows.rows_per_unit * quads; item += blockDim.x) {
    const QuadState merged = PieceReader(p, pieces, item / quads, item % quads, 0, 1).merge();
    const QueryRow row = p.rows.row(unit, item / quads);
    if (row.exists) merged.store_output(p, row, item % quads);
  }
}

}  // namespace headroom
