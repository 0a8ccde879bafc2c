// KVarN's quantiser. A block makes one record (kvarn_layout.hpp) in shared memory: rotate, balance, round,
// pack. Thread t owns row t in the passes over rows, and column t in those over columns.

#include "kernels/device/element.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/kv/quantise.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

struct KvarnParams {
  KvCache source;
  KvCache target;
  KvFormat format;
  DType dtype;
  int kv_heads;
  int head_size;
  int newest;  ///< How many of a sequence's last tokens to store.
  int groups;  ///< The most that those touch, the unpacked ones included.
};

namespace {

using kvarn::kSide;

constexpr int kBalancingRounds = 16;

struct Shared {
  float values[kSide][kSide + 1];  ///< [token][channel]. The padding frees both directions of bank conflicts.
  float row_factor[kSide];         ///< exp(-u)
  float column_factor[kSide];      ///< exp(-v)
  float extremes[kSide / kWarpThreads][2];
};

struct Record {
  Shared& shared;
  bool is_value;

  __device__ float& at(int row, int column) const {
    return is_value ? shared.values[row][column] : shared.values[column][row];
  }
  __device__ float balanced(int row, int column) const {
    return at(row, column) * shared.row_factor[row] * shared.column_factor[column];
  }
};

/// Loads a group's tokens, rotated. Over a wider head the matrix is H_n (x) H_128, so this record's channels
/// are a signed sum of the head's blocks of 128, rotated within themselves.
__device__ void load_rotated(const KvarnParams& p, const void* tensor, int sequence, int head,
                             int first_token, int tokens, int record, Shared& shared) {
  for (int token = 0; token < tokens; ++token) {
    const uint16_t* row = static_cast<const uint16_t*>(tensor) +
                          p.source.row_of(sequence, head, first_token + token) * p.head_size;
    float sum = 0;
    for (int block = 0; block < p.head_size / kSide; ++block) {
      sum += (__popc(block & record) % 2 == 0 ? 1.f : -1.f) *
             to_float(p.dtype, row[block * kSide + threadIdx.x]);
    }
    shared.values[token][threadIdx.x] = sum * rsqrtf(p.head_size);
  }
  for (int step = 1; step < kSide; step *= 2) {
    __syncthreads();
    const int pair = threadIdx.x % (kSide / 2);
    const int low = 2 * pair - (pair & (step - 1));
    for (int token = threadIdx.x / (kSide / 2); token < tokens; token += 2) {
      float* channels = shared.values[token];
      const float difference = channels[low] - channels[low + step];
      channels[low] += channels[low + step];
      channels[low + step] = difference;
    }
  }
  __syncthreads();
}

/// The sample deviation of `value(0)` to `value(127)`, clamped as the format says.
template <typename Value>
__device__ float deviation(Value value) {
  const float origin = value(0);  // Keeps the sums small when the mean is large.
  float sum = 0;
  float squares = 0;
  for (int i = 1; i < kSide; ++i) {
    const float x = value(i) - origin;
    sum += x;
    squares += x * x;
  }
  return fminf(fmaxf(sqrtf(fmaxf(squares - sum * sum / kSide, 0.f) / (kSide - 1)), 1e-3f), 1e3f);
}

/// The block's largest value over its smallest.
__device__ float spread(float value, Shared& shared) {
  float low = reduce_warp(value, [](float a, float b) { return fminf(a, b); });
  float high = reduce_warp(value, [](float a, float b) { return fmaxf(a, b); });
  __syncthreads();
  if (threadIdx.x % kWarpThreads == 0) {
    shared.extremes[threadIdx.x / kWarpThreads][0] = low;
    shared.extremes[threadIdx.x / kWarpThreads][1] = high;
  }
  __syncthreads();
  for (const auto& extremes : shared.extremes) {
    low = fminf(low, extremes[0]);
    high = fmaxf(high, extremes[1]);
  }
  return high / low;
}

/// Evens out the rows' and the columns' deviations, and leaves the factors of the most even round.
__device__ void balance(const Record& record) {
  const int me = threadIdx.x;
  const auto set = [&](float* factors, float log_scale) {
    __syncthreads();
    factors[me] = expf(-log_scale);
    __syncthreads();
  };
  const auto row_deviation = [&] {
    return deviation([&](int column) { return record.balanced(me, column); });
  };
  const auto column_deviation = [&] { return deviation([&](int row) { return record.balanced(row, me); }); };
  const auto stepped = [](float log_scale, float deviation) {
    return fminf(fmaxf(log_scale + logf(deviation), -0.3f), 10.f);
  };

  float u = 0, v = 0, best_u = 0, best_v = 0, least_imbalance = INFINITY;
  set(record.shared.row_factor, u);
  set(record.shared.column_factor, v);
  for (int round = 0;; ++round) {
    const float of_column = column_deviation();
    const float imbalance = spread(of_column, record.shared) + spread(row_deviation(), record.shared);
    if (imbalance < least_imbalance) least_imbalance = imbalance, best_u = u, best_v = v;
    if (round == kBalancingRounds) break;
    set(record.shared.column_factor, v = stepped(v, of_column));
    set(record.shared.row_factor, u = stepped(u, row_deviation()));
  }
  set(record.shared.row_factor, best_u);
  set(record.shared.column_factor, best_v);
}

/// Replaces each value by its code, between its row's extremes, and stores s, z and o.
__device__ void round_rows(const Record& record, int bits, __half* scales) {
  const int me = threadIdx.x;
  float low = INFINITY;
  float high = -INFINITY;
  for (int column = 0; column < kSide; ++column) {
    low = fminf(low, record.balanced(me, column));
    high = fmaxf(high, record.balanced(me, column));
  }
  const float step = (high - low) / ((1 << bits) - 1);
  for (int column = 0; column < kSide; ++column)
    record.at(me, column) = step > 0 ? rintf((record.balanced(me, column) - low) / step) : 0;
  scales[me] = step / record.shared.row_factor[me];
  scales[kSide + me] = low / record.shared.row_factor[me];
  scales[2 * kSide + me] = 1 / record.shared.column_factor[me];
  __syncthreads();
}

/// A warp packs a slab's plane: `width` bits of each code, from `first_bit`.
__device__ void pack_plane(const Record& record, int first_bit, int width, uint32_t* plane) {
  const int lane = threadIdx.x % kWarpThreads;
  uint32_t word = 0;
  for (int pair = 0; pair < kvarn::kLanePairs; ++pair) {
    const auto [row, column] = kvarn::pair_position(record.is_value, threadIdx.x / kWarpThreads, lane, pair);
    const auto field = [&](int code_row) {
      return static_cast<uint32_t>(record.at(code_row, column)) >> first_bit & ((1U << width) - 1);
    };
    const auto [index, shift] = kvarn::field_of(width, lane, pair);
    word = (shift == 0 ? 0 : word) | (field(row) | field(row + 1) << 16) << shift;
    if (shift + width == 16) plane[index] = word;
  }
}

}  // namespace

/// Grid x is [sequence][group][kv_head], y is the record within the head, and z is K or V.
__global__ __launch_bounds__(kSide) void kvarn_quantise(const KvarnParams p) {
  extern __shared__ Shared record_storage[];
  const bool is_value = blockIdx.z == 1;
  const int head = blockIdx.x % p.kv_heads;
  const int sequence = blockIdx.x / p.kv_heads / p.groups;
  const int length = p.source.lengths[sequence];
  const int oldest = max(length - p.newest, 0);
  const int group = oldest / kSide + blockIdx.x / p.kv_heads % p.groups;
  const bool packs = group > 0 && (group + 1) * kSide <= length;
  const int first = max(group * kSide, packs ? 0 : oldest);
  const int tokens = min(length, (group + 1) * kSide) - first;
  if (tokens <= 0) return;
  load_rotated(p, is_value ? p.source.v : p.source.k, sequence, head, first, tokens, blockIdx.y,
               *record_storage);

  if (!packs) {
    const int64_t first_slot = (int64_t{sequence} * p.kv_heads + head) * kvarn::kUnpackedSlots +
                               (group == 0 ? 0 : kSide) + first % kSide;
    auto* slots = static_cast<__half*>(is_value ? p.target.unpacked_v : p.target.unpacked_k) +
                  blockIdx.y * kSide + threadIdx.x;
    for (int token = 0; token < tokens; ++token)
      slots[(first_slot + token) * p.head_size] = record_storage->values[token][threadIdx.x];
    return;
  }

  const int bits = is_value ? p.format.v_bits : p.format.k_bits;
  const int64_t number =
      (int64_t{p.target.page_of_group(sequence, group)} * p.kv_heads + head) * gridDim.y + blockIdx.y;
  std::byte* bytes =
      static_cast<std::byte*>(is_value ? p.target.v : p.target.k) + number * kvarn::record_bytes(bits);
  const Record record{*record_storage, is_value};
  balance(record);
  round_rows(record, bits, reinterpret_cast<__half*>(bytes + kvarn::record_bytes(bits) - kvarn::kScaleBytes));

  const int low_bits = kvarn::low_plane_bits(bits);
  std::byte* slab = bytes + threadIdx.x / kWarpThreads * kvarn::slab_bytes(bits);
  pack_plane(record, 0, low_bits, reinterpret_cast<uint32_t*>(slab));
  if (bits > low_bits)
    pack_plane(record, low_bits, bits - low_bits,
               reinterpret_cast<uint32_t*>(slab + kvarn::slab_bytes(low_bits)));
}

void quantise_kvarn(const Problem& problem, Tokens tokens, const KvCache& source, const KvCache& target,
                    cudaStream_t stream) {
  const int64_t newest = tokens == Tokens::newest ? problem.q_len : problem.context;
  const KvarnParams params{source,
                           target,
                           problem.kv,
                           problem.dtype,
                           static_cast<int>(problem.heads.kv),
                           static_cast<int>(problem.heads.size),
                           static_cast<int>(newest),
                           static_cast<int>(ceil_div<int64_t>(newest - 1, kSide) + 1)};
  Step step =
      launch_step("kvarn_quantise", problem.batch * params.groups * params.kv_heads, kSide, sizeof(Shared));
  step.shape.grid.y = params.head_size / kSide;
  step.shape.grid.z = 2;
  launch(step, kvarn_quantise, params, stream);
}

}  // namespace headroom
