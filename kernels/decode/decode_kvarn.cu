// Decode straight from KVarN's packed records (kv/kvarn_layout.hpp). decode_share.cuh has the design.
//
// The query is rotated as it is loaded and each piece's output is rotated back, so partials and reductions
// know nothing of the format. A warp takes one slab of a tile (kvarn_slab.cuh), and its products are
// transposed (transposed_state.cuh).
//
// The bit widths are run-time values: one switch for K and one for V choose among six unrolled bodies each,
// where kernels for every combination would be 36.

#include "kernels/decode/decode_share.cuh"
#include "kernels/decode/kvarn_slab.cuh"
#include "kernels/device/hadamard.cuh"

namespace headroom {
namespace {

using kvarn::kSide;

template <DecodeConfig kKvarn>
struct KvarnCache : FormatDefaults<kKvarn> {
  static constexpr int kOctets = kKvarn.tile_rows / 8;
  using State = TransposedState<kKvarn, kOctets>;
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
    const uint32_t byte = afresh(threadIdx.x) * kChunkBytes;
    const StreamingCopy keys(stage + byte);
    const StreamingCopy values(stage + byte + kRecords * staged_record_bytes(p.format.k_bits));
    const auto copy_records = [&](const void* tensor, int bits, const StreamingCopy& copy) {
      kvarn::with_bits(bits, [&]<int kBits> {
        constexpr int kRecordBytes = kvarn::record_bytes(kBits);
        constexpr int kCodeBytes = kSlabs * kvarn::slab_bytes(kBits);
        constexpr int kPassBytes = kDecodeThreads * kChunkBytes;
        const auto* first = static_cast<const std::byte*>(tensor) +
                            uint64_t{run.first_row} * (kRecords * kRecordBytes) + byte;
        const std::byte* codes = first + (kRecords == 1 ? 0 : (-1 - run.tokens) * kvarn::slab_bytes(kBits));
#pragma unroll
        for (int record = 0; record < kRecords; ++record) {
          const int target = record * staged_record_bytes(kBits);
#pragma unroll
          for (int offset = 0; offset < kCodeBytes; offset += kPassBytes) {
            if (offset + kPassBytes <= kCodeBytes || offset + byte < kCodeBytes)
              copy.chunk(target + offset, codes + record * kRecordBytes + offset);
          }
          if (byte < kvarn::kScaleBytes)
            copy.chunk(target + kCodeBytes, first + (record + 1) * kRecordBytes - kvarn::kScaleBytes);
        }
      });
    };
    copy_records(p.kv.k, p.format.k_bits, keys);
    copy_records(p.kv.v, p.format.v_bits, values);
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
                                                const std::byte* staged, State& state) {
    const uint32_t stage = shared_address(staged);
    const int index = tile - unit.unit.first_tile;
    const TileKeys keys = tile_keys(unit, index);
    if (keys.first >= keys.end) return;
    if (index < kUnpackedTiles) return attend_unpacked(p, unit, keys, stage, state);

    const int slab_number = afresh(state.token_warp());
    const int first_token = keys.first % kSide + slab_number * kvarn::kSlabTokens;  // In its record.
    OctetSums<kvarn::kSlabTokens> scores[kOctets];
#pragma unroll
    for (int record = 0; record < kRecords; ++record) {
      kvarn::with_bits(p.format.k_bits, [&]<int kBits> {
        kvarn::Slab<kBits, false> slab(stage + record * staged_record_bytes(kBits), kSlabs, slab_number,
                                       first_token);
        slab.score(scores, [&](int octet, int j) { return state.query_of(octet, record * kSide / 16 + j); });
      });
    }
    OctetOperand weights[kOctets][kvarn::kSlabTokens / 16];
    state.weigh_tile(p, unit, keys, scores, weight_gain(p), weights);
    kvarn::with_bits(p.format.v_bits, [&]<int kBits> {
      const uint32_t values = stage + kRecords * staged_record_bytes(p.format.k_bits);
      kvarn::Slab<kBits, true> slab(values + state.first_channel() / kSide * staged_record_bytes(kBits),
                                    kSlabs, slab_number, first_token);
      slab.accumulate(state.sums, weights);
    });
  }

  /// A weight times V's s is rounded to fp16. With this gain the largest such product is about a quarter of
  /// its token's range of values, so it underflows no sooner with more bits, and it cannot overflow.
  __device__ static float weight_gain(const DecodeParams& p) { return p.format.v_bits - 2; }

  __device__ __forceinline__ static void attend_unpacked(const DecodeParams& p, const UnitKeys& unit,
                                                         const TileKeys& keys, uint32_t stage, State& state) {
    static_assert(kUnpackedTokens == 16 * kSlabs);
    const auto key_tile = SharedTile<2 * kHeadSize>{stage}.from_row(state.token_warp() * 16);
    const auto value_tile = key_tile.from_byte(2 * (kHeadSize + state.first_channel()));
    OctetSums<16> scores[kOctets];
#pragma unroll
    for (int j = 0; j < kHeadSize / 16; ++j) {
      const Fragment key = key_tile.read_a(0, j);
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet) mma(scores[octet].x[0], key, state.query_of(octet, j));
    }
    OctetOperand weights[kOctets][1];
    state.weigh_tile(p, unit, keys, scores, weight_gain(p), weights);
#pragma unroll
    for (int j = 0; j < kSide / 16; ++j) {
      const auto [v] = value_tile.read_b_columns(0, j);
#pragma unroll
      for (int octet = 0; octet < kOctets; ++octet)
        mma(state.sums[octet].x[j], {v[0], v[2], v[1], v[3]}, weights[octet][0]);
    }
  }

  // The rotation back: a warp does the butterflies within its 128 channels,
  // and the merge the one across them.

  __device__ __forceinline__ static void finish(const DecodeParams&, State& state) {
    state.transpose_back();
    hadamard(state.output[0]);
    state.output[0].scale_rows({rsqrtf(kHeadSize), rsqrtf(kHeadSize)});
  }

  /// As the default, whose addresses the compiler would keep in 32 registers throughout the kernel.
  template <typename Put>
  __device__ __forceinline__ static void for_each_output_pair(const DecodeParams&, const State& state,
                                                              int half, Put put) {
    const auto& output = state.output[0];
    const uint32_t first = afresh(threadIdx.x) % 4 * 2;
#pragma unroll
    for (int block = 0; block < output.kBlocks; ++block)
      put(8 * block + first, output.x[block][2 * half], output.x[block][2 * half + 1]);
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

constexpr DecodeConfig kvarn_config(int head_size, int rows) {
  return *find_decode_kernel(DecodeKind::kvarn, head_size, rows);
}

}  // namespace

template <int kHeadSize, int kTileRows>
__global__ __launch_bounds__(kDecodeThreads,
                             kvarn_config(kHeadSize, kTileRows)
                                 .blocks_per_sm()) void decode_kvarn(const __grid_constant__ DecodeParams p) {
  decode_share<KvarnCache<kvarn_config(kHeadSize, kTileRows)>>(p);
}

Kernels decode_kvarn_kernels() {
  return decode_kernels_of<DecodeKind::kvarn>(
      [](fp16, auto head_size, auto rows) { return decode_kvarn<head_size(), rows()>; });
}

}  // namespace headroom
