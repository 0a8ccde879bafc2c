#pragma once

#include <cstdint>

#include <cuda.h>

namespace headroom {

/// A tensor of 16-bit rows, for TMA to read in boxes of `box_rows` rows, `row_stride` rows apart,
/// and 128 bytes.
///
/// A box may start at any row and *end* at any row: the rest of it is filled with zeros and not read. What
/// lies past a sequence's end may be NaN, which a weight of 0 would let through, or not be memory at all. TMA
/// checks bounds only against a whole dimension, so a row is found through three:
///
///     row = kFar * (-row_stride) + gap * row_stride + end_row          0 <= gap < kFar
///
/// A box of `present` rows starts at gap = kFar - present, and so leaves that dimension after just as many.
/// The first term is a product that wraps round 2^64. Lowering the base address by as much would not do: TMA
/// faults on a box with rows to fill if the base is not mapped.
struct RowMap {
  static constexpr int kFar = 1 << 30;
  static constexpr int kLineChannels = 64;

  CUtensorMap descriptor{};
  int box_rows = 0;
  int row_stride = 0;
};

/// Rows are numbered in 31 bits. At 128 bytes or more each, that is past the memory of any sm_90 card.
RowMap make_row_map(const void* tensor, int row_channels, int64_t row_stride, int box_rows);

}  // namespace headroom
