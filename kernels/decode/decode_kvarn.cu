// Decode straight from KVarN's packed records (kv/kvarn_layout.hpp). decode_share.cuh has the design.
//
// The query is rotated as it is loaded and each piece's output is rotated back, so partials and reductions
// know nothing of the format. A warp takes one slab of a tile. A pair of codes costs one logic operation,
// which also makes each an fp16 number with a bias, a subtraction, and one multiply-add with its rows' s and
// z. K's o scales the scores in fp32, and V's o is one more multiplication.
//
// The bit widths are run-time values: one switch for K and one for V choose among six unrolled bodies each,
// where kernels for every combination would be 36.

#include "kernels/decode/decode_share.cuh"
#include "kernels/device/hadamard.cuh"

namespace headroom {
namespace {

using kvarn::kSide;

template <typename Body>
__device__ __forceinline__ void with_bits(int bits, Body body) {
  switch (bits) {
    case 2: return body.template operator()<2>();
    case 3: return body.template operator()<3>();
    case 4: return body.template operator()<4>();
    case 5: return body.template operator()<5>();
    case 6: return body.template operator()<6>();
    default: return body.template operator()<8>();
  }
}

/// One instruction. Left to itself the compiler spends one on each constant.
__device__ __forceinline__ uint32_t mask_then_or(uint32_t word, uint32_t mask, uint32_t other) {
  asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(word) : "r"(mask), "r"(other));
  return word;
}

/// One slab of a record in shared memory, and the record's scales.
template <int kBits>
struct Slab {
  static constexpr int kLow = kvarn::low_plane_bits(kBits);

  const uint4* codes;  ///< This lane's first vector.
  const __half* s;

  __device__ Slab(const std::byte* record, int slabs, int slab)
      : codes(reinterpret_cast<const uint4*>(record + slab * kvarn::slab_bytes(kBits)) +
              threadIdx.x % kWarpThreads),
        s(reinterpret_cast<const __half*>(record + slabs * kvarn::slab_bytes(kBits))) {}

  __device__ const __half* z() const { return s + kSide; }
  __device__ const __half* o() const { return s + 2 * kSide; }

  /// The word that holds a pair's fields of the plane that starts at bit `kFirst` of a code, shifted so that
  /// they start at bit `to` of each half.
  template <int kFirst, int kWidth>
  __device__ __forceinline__ uint32_t plane(int pair, int to) const {
    const kvarn::Field field = kvarn::field_of(kWidth, 0, pair);
    const uint4 vector = codes[kFirst * kWarpThreads + field.word / 4];
    const uint32_t words[4] = {vector.x, vector.y, vector.z, vector.w};
    const uint32_t word = words[field.word % 4];
    return field.shift >= to ? word >> (field.shift - to) : word << (to - field.shift);
  }

  /// A pair's codes in fp16. Under an exponent of 10 - n, bit n of the mantissa counts ones, so a field needs
  /// no shift but the one that a whole byte of fields shares.
  __device__ __forceinline__ __half2 pair_codes(int pair) const {
    constexpr uint32_t kHalves = 0x1'0001;
    const int bit = kBits == kLow ? kvarn::field_of(kLow, 0, pair).shift % 8 : 0;
    const uint32_t bias = (15 + 10 - bit) * kHalves << 10;
    uint32_t bits = mask_then_or(plane<0, kLow>(pair, bit), ((1U << kLow) - 1) * kHalves << bit, bias);
    if constexpr (kBits > kLow)
      bits =
          mask_then_or(plane<kLow, kBits - kLow>(pair, kLow), ((1U << kBits) - (1U << kLow)) * kHalves, bits);
    return __hsub2(reinterpret_cast<const __half2&>(bits), reinterpret_cast<const __half2&>(bias));
  }

  /// code * s + z for a block whose first row is `first_row` of the record, times `o` if kScaleColumns.
  template <bool kScaleColumns>
  __device__ __forceinline__ Fragment block(int number, int first_row, int first_column) const {
    Fragment fragment;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int row = first_row + i % 2 * 8 + threadIdx.x % 4 * 2;
      __half2 value = __hfma2(pair_codes(4 * number + i), *reinterpret_cast<const __half2*>(s + row),
                              *reinterpret_cast<const __half2*>(z() + row));
      if constexpr (kScaleColumns)
        value = __hmul2(value, __half2half2(o()[first_column + i / 2 * 8 + threadIdx.x % kWarpThreads / 4]));
      fragment.x[i] = reinterpret_cast<const uint32_t&>(value);
    }
    return fragment;
  }
};

template <DecodeConfig kKvarn>
struct KvarnCache : FormatDefaults<kKvarn> {
  using State = WarpState<kKvarn>;
  static constexpr int kHeadSize = kKvarn.head_size;
  static constexpr int kRecords = kHeadSize / kSide;
  static constexpr int kSlabs = kKvarn.token_warps();
  static constexpr int kUnpackedTokens = kKvarn.tile_tokens / 2;
  static constexpr int kUnpackedTiles = kvarn::kUnpackedSlots / kUnpackedTokens;
  static constexpr int kRuns = 1;
  static_assert(kKvarn.warp_tokens() == kvarn::kSlabTokens);

  __device__ static int stages(const DecodeParams& p) { return DecodeConfig(kKvarn).stages(p.format); }
  __device__ static int stage_bytes(const DecodeParams& p) {
    return DecodeConfig(kKvarn).stage_bytes(p.format);
  }
  /// A stage is K's records and then V's.
  __device__ static int staged_record_bytes(int bits) {
    return kvarn::tile_bytes(bits, kKvarn.tile_tokens, kSide);
  }

  __device__ static TileKeys tile_keys(const UnitKeys& unit, int index) {
    const int tail = kvarn::tail_begin(unit.length);
    if (index >= kUnpackedTiles)
      return {kSide + (index - kUnpackedTiles) * kKvarn.tile_tokens, tail, 0, true};
    const int slot = index * kUnpackedTokens;
    return {slot < kSide ? slot : tail + slot - kSide, unit.length, 0, true};
  }

  /// A packed page has one record, or two, for each KV head.
  __device__ static uint32_t page_rows(const DecodeParams& p) { return p.rows.q_heads / p.rows.group; }

  /// An unpacked run is rows, as in any cache. A packed one is a page and head,
  /// with `tokens` = -1 - first slab.
  __device__ static PagedRun find_run(const DecodeParams& p, const UnitKeys& unit, int tile, int) {
    const int index = tile - unit.unit.first_tile;
    const TileKeys keys = tile_keys(unit, index);
    const uint32_t kv_heads = page_rows(p);
    const uint32_t head = p.rows.kv_head(unit.unit);
    if (index < kUnpackedTiles) {
      const int offset = State::warp() * kUnpackedTokens / DecodeConfig::kWarps;
      const uint32_t first_row =
          (unit.unit.request * kv_heads + head) * kvarn::kUnpackedSlots + index * kUnpackedTokens + offset;
      return {{first_row, max(keys.end - keys.first - offset, 0)}};
    }
    if (keys.first >= keys.end) return {};
    const int group = keys.first / kSide;
    const int slab_code = -1 - keys.first % kSide / kvarn::kSlabTokens;
    if (p.kv.page_table != nullptr) return {{head, slab_code}, p.kv.page_entry(unit.unit.request, group - 1)};
    return {{p.kv.page_of_group(unit.unit.request, group) * kv_heads + head, slab_code}};
  }

  __device__ static void prefetch_run(const DecodeParams&, const Run&) {}

  __device__ __forceinline__ static void copy_run(const DecodeParams& p, const Run& run, int, int,
                                                  uint32_t stage) {
    if (run.tokens >= 0) {
      constexpr int kTokens = kUnpackedTokens / DecodeConfig::kWarps;
      return copy_tokens<kTokens, 2 * kHeadSize>(
          SharedTile<2 * kHeadSize>{stage}, State::warp() * kTokens, {p.kv.unpacked_k, 2 * kHeadSize},
          {p.kv.unpacked_v, 2 * kHeadSize}, run.tokens, [&](int token) { return run.first_row + token; });
    }
    const int byte = threadIdx.x * kChunkBytes;
    const auto copy_records = [&](const void* tensor, int bits) {
      const int code_bytes = kSlabs * kvarn::slab_bytes(bits);
#pragma unroll
      for (int record = 0; record < kRecords; ++record) {
        const auto* source = static_cast<const std::byte*>(tensor) +
                             (uint64_t{run.first_row} * kRecords + record) * kvarn::record_bytes(bits) + byte;
        const std::byte* codes = source + (-1 - run.tokens) * kvarn::slab_bytes(bits);
#pragma unroll
        for (int offset = 0; offset < kSlabs * kvarn::slab_bytes(8); offset += kDecodeThreads * kChunkBytes) {
          if (offset + byte < code_bytes) StreamingCopy(stage + byte).chunk(offset, codes + offset);
        }
        if (byte < kvarn::kScaleBytes)
          StreamingCopy(stage + byte + code_bytes)
              .chunk(0, source + kvarn::record_bytes(bits) - kvarn::kScaleBytes);
        stage += staged_record_bytes(bits);
      }
    };
    copy_records(p.kv.k, p.format.k_bits);
    copy_records(p.kv.v, p.format.v_bits);
  }

  __device__ __forceinline__ static void load_query(const DecodeParams& p, const uint16_t* const (&rows)[2],
                                                    State& state) {
    Accumulator<kHeadSize> query;
    const float norm = rsqrtf(kHeadSize);
    query.for_each([&](float& value, int half, int column) {
      value = norm * to_float(p.dtype, query_pair(rows[half], (column & ~1) + query.first_column()) >>
                                           column % 2 * 16);
    });
    hadamard(query);
#pragma unroll
    for (int j = 0; j < kHeadSize / 16; ++j) state.query[j] = query.template as_operand<fp16>(j);
  }

  __device__ __forceinline__ static void attend(const DecodeParams& p, const UnitKeys& unit, int tile,
                                                const std::byte* stage, State& state) {
    const int index = tile - unit.unit.first_tile;
    const TileKeys keys = tile_keys(unit, index);
    if (keys.first >= keys.end) return;
    if (index < kUnpackedTiles)
      return attend_plain<fp16, kUnpackedTokens / kSlabs>(p, unit, keys, shared_address(stage), state);

    const int first_token = keys.first % kSide + state.token_warp() * kvarn::kSlabTokens;  // In its record.
    Accumulator<kvarn::kSlabTokens> scores[1];
    with_bits(p.format.k_bits, [&]<int kBits> {
#pragma unroll
      for (int record = 0; record < kRecords; ++record) {
        const Slab<kBits> slab(stage + record * staged_record_bytes(kBits), kSlabs, state.token_warp());
        Accumulator<kvarn::kSlabTokens> part[1];
        score<fp16, kSide>(
            part, [&](int, int j) { return state.query[record * kSide / 16 + j]; },
            [&](int i, int j) { return slab.template block<false>(2 * j + i, 16 * j, 0); });
        const __half* o = slab.o() + first_token + part[0].first_column();
        scores[0].for_each([&](float& value, int half, int column) {
          const float scaled = part[0].x[column / 8][2 * half + column % 2] * __half2float(o[column]);
          value = record == 0 ? scaled : value + scaled;
        });
      }
    });
    state.weigh_tile(p, unit, keys, scores[0]);
    with_bits(p.format.v_bits, [&]<int kBits> {
      const std::byte* values = stage + kRecords * staged_record_bytes(p.format.k_bits);
      const Slab<kBits> slab(values + state.first_channel() / kSide * staged_record_bytes(kBits), kSlabs,
                             state.token_warp());
      accumulate<fp16>(state.output, scores, [&](int i, int j) {
        return slab.template block<true>(8 * i + j, first_token + 16 * i, 16 * j);
      });
    });
  }

  // The rotation back: a warp does the butterflies within its 128 channels,
  // and the merge the one across them.

  __device__ __forceinline__ static void finish(const DecodeParams&, State& state) {
    hadamard(state.output[0]);
    state.output[0].scale_rows({rsqrtf(kHeadSize), rsqrtf(kHeadSize)});
  }

  template <typename Read>
  __device__ static float4 output_quad(int quad, Read read) {
    if (kRecords == 1) return read(quad);
    const float4 low = read(quad % (kSide / 4));
    const float4 high = read(quad % (kSide / 4) + kSide / 4);
    const float sign = quad < kSide / 4 ? 1.f : -1.f;
    return {low.x + sign * high.x, low.y + sign * high.y, low.z + sign * high.z, low.w + sign * high.w};
  }
};

}  // namespace

template <int kHeadSize, int kTileRows>
__global__ __launch_bounds__(kDecodeThreads, 1) void decode_kvarn(const __grid_constant__ DecodeParams p) {
  decode_share<KvarnCache<*find_decode_kernel(DecodeKind::kvarn, kHeadSize, kTileRows)>>(p);
}

Kernels decode_kvarn_kernels() {
  return decode_kernels_of<DecodeKind::kvarn>(
      [](fp16, auto head_size, auto rows) { return decode_kvarn<head_size(), rows()>; });
}

}  // namespace headroom
