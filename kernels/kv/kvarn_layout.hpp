#pragma once

// The KVarN cache (arXiv 2606.03458). Q, K and V are rotated by the Sylvester Hadamard matrix over the whole
// head.
//
// Tokens go in groups of 128. The first group and the unfinished last one stay in fp16, *unpacked*, in
// [sequence][kv_head][256][head_size]: the first in slots 0 to 127 and the last after it. Every other group
// is a page, [page][kv_head][head_size / 128] records, and page_table[sequence][group - 1] finds it.
//
// A record is a 128 x 128 matrix: channels by tokens in K, tokens by channels in V. Either way its rows are
// what a product sums over, and
//
//     value[row][column] = (code[row][column] * s[row] + z[row]) * o[column].
//
// It is stored as four *slabs* of codes, 32 tokens each, and then s, z and o in fp16. Within a slab the codes
// lie in the order in which mma takes its B operand, so a lane reads its own with 16-byte loads and unpacks
// two at a time. A lane has 64 *pairs*. Codes of 3, 5 and 6 bits are cut into a low and a high *plane* of 2 +
// 1, 4 + 1 and 4 + 2 bits, so that no field crosses a word. A plane of w bits is [w][32 lanes][4 words], and
// a word holds 16 / w pairs: one code of each in its low half and the other in its high half.

#include <array>
#include <cstdint>

namespace headroom::kvarn {

inline constexpr std::array kBitWidths{2, 3, 4, 5, 6, 8};
inline constexpr int kSide = 128;
inline constexpr int kUnpackedSlots = 2 * kSide;
inline constexpr int kSlabTokens = 32;
inline constexpr int kLanePairs = 64;
inline constexpr int kScaleBytes = 3 * kSide * 2;

constexpr int slab_bytes(int bits) { return kSlabTokens * kSide * bits / 8; }
constexpr int record_bytes(int bits) { return kSide / kSlabTokens * slab_bytes(bits) + kScaleBytes; }
constexpr int low_plane_bits(int bits) { return bits == 8 ? 8 : bits >= 4 ? 4 : 2; }

constexpr std::int64_t packed_groups(std::int64_t length) { return length < kSide ? 0 : length / kSide - 1; }
/// The first token of the unfinished group.
constexpr int tail_begin(int length) { return kSide * static_cast<int>(1 + packed_groups(length)); }

/// Decode's tiles for a sequence: the unpacked slots at half of `tile_tokens` each, then the records.
constexpr std::int64_t tiles(std::int64_t length, std::int64_t tile_tokens) {
  return (2 * kUnpackedSlots + packed_groups(length) * kSide) / tile_tokens;
}
/// What a tile of K or of V takes in shared memory: its slabs of each record, and that record's scales.
constexpr int tile_bytes(int bits, int tile_tokens, int head_size) {
  return head_size / kSide * (tile_tokens / kSlabTokens * slab_bytes(bits) + kScaleBytes);
}

struct Element {
  int row;
  int column;
};

/// The first code of a lane's pair; the second is in the next row. Four pairs make one 16 x 16 block, and the
/// blocks come in the order of the products' loops.
constexpr Element pair_position(bool is_value, int slab, int lane, int pair) {
  const int block = pair / 4;
  const int row = pair % 2 * 8 + lane % 4 * 2;
  const int column = pair / 2 % 2 * 8 + lane / 4;
  if (is_value) return {slab * kSlabTokens + block / 8 * 16 + row, block % 8 * 16 + column};
  return {block / 2 * 16 + row, slab * kSlabTokens + block % 2 * 16 + column};
}

/// Where a lane's pair is in a plane of `width` bits.
struct Field {
  int word;  ///< Counted from the plane's start.
  int shift;
};

constexpr Field field_of(int width, int lane, int pair) {
  const int lane_word = pair * width / 16;
  return {(lane_word / 4 * 32 + lane) * 4 + lane_word % 4, pair * width % 16};
}

}  // namespace headroom::kvarn
