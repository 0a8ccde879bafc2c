#pragma once

#include <cstdint>

#include <cuda.h>

namespace headroom {

/// A tensor of 16-bit rows, for TMA to read in boxes of `box_rows` rows, `row_stride` rows apart, and 128
/// bytes.
///
/// A box may start at any row and *end* at any row: the rest of it is filled with zeros and not read. What
/// lies past a sequence's end may be NaN, which a weight of 0 would let through, or not be memory at all. TMA
/// checks bounds only against a whole dimension, so the rows are given two:
///
///     row = base + gap * row_stride + end_row          base = -box_rows * row_stride, 0 <= gap < box_rows
///
/// A box of `present` rows starts at gap = box_rows - present, and so leaves that dimension after just as
/// many.
struct RowMap {
  static constexpr int kLineChannels = 64;

  CUtensorMap descriptor{};
  int box_rows = 0;
  int row_stride = 0;
};

/// Rows are numbered in 31 bits. At 128 bytes or more each, that is past the memory of any sm_90 card.
RowMap make_row_map(const void* tensor, int row_channels, int64_t row_stride, int box_rows);

}  // namespace headroom
