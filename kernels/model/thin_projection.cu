// A step's weights should stream from memory without a pause, even from one kernel to the next.
//
// Work      A tile is 16 rows of the weights, which are the A operand of mma.sync; the input's rows, up to 8,
//           are its B. In a gated layer a tile is 8 gates and their 8 ups. The tiles are dealt to two blocks
//           for each SM, or to one where the input is too large for that.
// Warps     A slab is 512 columns of a tile, 64 for each warp. A warp copies its own part of each slab into a
//           ring, so the warps meet only to add up a finished tile.
// Memory    The ring, and the whole input, which each block normalises for itself.
// Overlap   A block lets the next kernel start as its own copies run out. A block that takes its place fills
//           its ring before it waits, which keeps the memory busy until it can read its input.

#include "kernels/device/async_copy.cuh"
#include "kernels/device/dependent_launch.cuh"
#include "kernels/device/element.cuh"
#include "kernels/device/mma.cuh"
#include "kernels/device/warp.cuh"
#include "kernels/model/layer_math.cuh"
#include "kernels/model/thin_projection.hpp"
#include "kernels/runtime/launcher.hpp"

namespace headroom {

struct ThinParams {
  const Octet* input;
  const Octet* gain;
  const Octet* weights;
  void* output;
  int rows;
  int row_octets;
  int outputs;
  int tiles;
  int tile_slabs;
  bool is_gated;
  bool adds;
  bool float_result;
  int prefetch_slabs;
};

namespace {

constexpr int kWarps = 8;
constexpr int kThreads = kWarps * kWarpThreads;
constexpr int kStages = 4;
/// How many slabs past its ring a block asks the L2 for before it waits. More delay the kernels before it.
constexpr int kPrefetchSlabs = 2;
constexpr int kPrefetchSlabsAfterAttention = 6;
constexpr int kMostRows = 8;
constexpr int kTileRows = 16;
constexpr int kWarpColumns = 64;
constexpr int kWarpOctets = kWarpColumns / 8;
constexpr int kSlabOctets = kWarps * kWarpOctets;

using WarpSlab = SharedTile<kWarpColumns>;

/// The staged input follows it: `staged_rows` rows of `staged_pitch` octets.
struct alignas(128) ThinStorage {
  Octet ring[kStages][kWarps][kTileRows][kWarpOctets];
  float sums[2][kWarps][kMostRows][kTileRows];  ///< Tiles take turns, which saves a barrier.
};

/// Rows are padded with zeros to whole slabs. One octet more puts them in different banks.
constexpr int64_t staged_pitch(int64_t tile_slabs) { return tile_slabs * kSlabOctets + 1; }
constexpr int outputs_of_tile(bool is_gated) { return is_gated ? kTileRows / 2 : kTileRows; }

/// Copies a warp's parts of its block's slabs, in order.
class WeightStream {
 public:
  __device__ WeightStream(const ThinParams& p, ThinStorage& shared) : p_(p), shared_(shared) { find_rows(); }

  __device__ WarpSlab stage(int number) const {
    return {shared_address(shared_.ring[number][threadIdx.x / kWarpThreads])};
  }

  /// Commits one group of copies, which is empty after the last slab.
  __device__ void copy_next(int number) {
    if (tile_ < p_.tiles) {
      const int octet = first_octet() + lane_.chunk;
#pragma unroll
      for (int i = 0; i < kCopies; ++i) {
        StreamingCopy(stage(number).address(4 * i + lane_.row, lane_.chunk))
            .chunk(0, rows_[i] + min(octet, p_.row_octets - 1), octet < p_.row_octets);
      }
      advance();
    }
    commit_copies();
  }

  /// Asks the L2 for the next `slabs`, which are still to be copied.
  __device__ void prefetch(int slabs) const {
    for (WeightStream later = *this; slabs > 0 && later.tile_ < p_.tiles; --slabs, later.advance()) {
#pragma unroll
      for (const Octet* row : later.rows_) {
        if (lane_.chunk == 0) prefetch_line(row + min(later.first_octet(), p_.row_octets - 1));
      }
    }
  }

 private:
  static constexpr int kCopies = kTileRows / 4;

  __device__ int first_octet() const {
    return slab_ * kSlabOctets + threadIdx.x / kWarpThreads * kWarpOctets;
  }
  __device__ void advance() {
    if (++slab_ < p_.tile_slabs) return;
    slab_ = 0;
    tile_ += gridDim.x;
    find_rows();
  }

  /// Rows past the last output repeat it.
  __device__ void find_rows() {
    const int outputs = outputs_of_tile(p_.is_gated);
#pragma unroll
    for (int i = 0; i < kCopies; ++i) {
      const int row = 4 * i + lane_.row;
      const int output = min(tile_ * outputs + row % outputs, p_.outputs - 1);
      rows_[i] = p_.weights + int64_t{row < outputs ? output : p_.outputs + output} * p_.row_octets;
    }
  }

  const ThinParams& p_;
  ThinStorage& shared_;
  const CopyLane lane_;
  const Octet* rows_[kCopies];
  int tile_ = blockIdx.x;
  int slab_ = 0;
};

/// Starts to copy the gain. Each thread takes the octets that it will use.
__device__ void stage_gain(const ThinParams& p, Octet* staged) {
  for (int i = threadIdx.x; i < p.row_octets; i += kThreads)
    CachedCopy(shared_address(staged + i)).chunk(0, p.gain + i);
}

/// Through registers, since a wait for an asynchronous copy would also be a wait for the whole ring.
__device__ void stage_input(const ThinParams& p, Octet* staged) {
  constexpr int kLoadsInFlight = 8;
  const int pitch = staged_pitch(p.tile_slabs);
  for (int first = threadIdx.x; first < p.rows * pitch; first += kLoadsInFlight * kThreads) {
    uint4 octets[kLoadsInFlight] = {};
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      const int row = (first + i * kThreads) / pitch;
      const int octet = (first + i * kThreads) % pitch;
      if (row < p.rows && octet < p.row_octets)
        octets[i] = __ldcg(reinterpret_cast<const uint4*>(p.input) + row * p.row_octets + octet);
    }
#pragma unroll
    for (int i = 0; i < kLoadsInFlight; ++i) {
      if (first + i * kThreads < p.rows * pitch)
        reinterpret_cast<uint4*>(staged)[first + i * kThreads] = octets[i];
    }
  }
}

/// In place. The gain is staged as the row after the last.
__device__ void normalise(const ThinParams& p, DType dtype, Octet* staged, ThinStorage& shared) {
  const int pitch = staged_pitch(p.tile_slabs);
  auto& squares = shared.sums[1];
  for (int row = 0; row < p.rows; ++row) {
    float sum = 0;
    for (int i = threadIdx.x; i < p.row_octets; i += kThreads)
      sum += sum_of_squares(dtype, staged[row * pitch + i]);
    sum = sum_over_warp(sum);
    if (lane_in_warp() == 0) squares[threadIdx.x / kWarpThreads][row][0] = sum;
  }
  wait_for_copies<kStages - 1>();  // The gain came with the first slab.
  __syncthreads();
  for (int row = 0; row < p.rows; ++row) {
    float sum = 0;
    for (const auto& part : squares) sum += part[row][0];
    const float scale = norm_scale(sum, p.row_octets);
    for (int i = threadIdx.x; i < p.row_octets; i += kThreads)
      staged[row * pitch + i] = normed(dtype, staged[row * pitch + i], scale, staged[p.rows * pitch + i]);
  }
  __syncthreads();
}

/// The one result of a tile that a thread finishes, if it has one.
class TileResult {
 public:
  /// Starts to load what the result is added to.
  __device__ TileResult(const ThinParams& p, DType dtype, int tile) : p_(p), dtype_(dtype) {
    const int output = tile * outputs_of_tile(p.is_gated) + column();
    exists_ = row() < p.rows && column() < outputs_of_tile(p.is_gated) && output < p.outputs;
    index_ = int64_t{row()} * p.outputs + output;
    if (exists_ && p.adds) residual_ = __ldcg(static_cast<const uint16_t*>(p.output) + index_);
  }

  __device__ void store(const float (&sums)[kWarps][kMostRows][kTileRows]) const {
    if (!exists_) return;
    const auto total = [&](int tile_row) {
      float sum = 0;
      for (const auto& part : sums) sum += part[row()][tile_row];
      return sum;
    };
    float value = total(column());
    if (p_.is_gated) value = gated(value, total(column() + kTileRows / 2));
    value += to_float(dtype_, residual_);
    if (p_.float_result) {
      static_cast<float*>(p_.output)[index_] = value;
    } else {
      static_cast<uint16_t*>(p_.output)[index_] = to_element(dtype_, value);
    }
  }

 private:
  __device__ static int row() { return threadIdx.x / kTileRows; }
  __device__ static int column() { return threadIdx.x % kTileRows; }

  const ThinParams& p_;
  DType dtype_;
  bool exists_;
  int64_t index_;
  uint16_t residual_ = 0;
};

/// sums += weights input^T. `input` is where this lane's part of the first 32 columns is, for ldmatrix.
template <typename T>
__device__ __forceinline__ void multiply(float (&sums)[4], WarpSlab weights, uint32_t input) {
#pragma unroll
  for (int j = 0; j < kWarpColumns / 16; j += 2) {
    const Fragment b = load_matrices<false>(input + 2 * j * kChunkBytes);
    mma<T>(sums, weights.read_a(0, j), b.x[0], b.x[1]);
    mma<T>(sums, weights.read_a(0, j + 1), b.x[2], b.x[3]);
  }
}

}  // namespace

template <typename T>
__global__ __launch_bounds__(kThreads, 2) void model_project(const __grid_constant__ ThinParams p) {
  constexpr DType kDType = kIsBf16<T> ? DType::bf16 : DType::fp16;
  extern __shared__ ThinStorage thin_storage[];
  ThinStorage& shared = thin_storage[0];
  Octet* staged = reinterpret_cast<Octet*>(thin_storage + 1);
  const int pitch = staged_pitch(p.tile_slabs);
  const int warp = threadIdx.x / kWarpThreads;
  const int lane = lane_in_warp();

  WeightStream weights(p, shared);
  if (p.gain != nullptr) stage_gain(p, staged + p.rows * pitch);
  for (int stage = 0; stage < kStages; ++stage) weights.copy_next(stage);
  weights.prefetch(p.prefetch_slabs);
  wait_for_previous_kernel();
  stage_input(p, staged);
  __syncthreads();
  if (p.gain != nullptr) normalise(p, kDType, staged, shared);

  // The rows of B past the input's last repeat it, and their results are not used.
  const Octet* input = staged + min(lane % 8, p.rows - 1) * pitch + warp * kWarpOctets + lane / 8;
  int slabs_left = ceil_div<int>(p.tiles - blockIdx.x, gridDim.x) * p.tile_slabs;
  for (int tile = blockIdx.x, stage = 0, turn = 0; tile < p.tiles; tile += gridDim.x, turn ^= 1) {
    const TileResult result(p, kDType, tile);
    float sums[4] = {};
    for (int slab = 0; slab < p.tile_slabs; ++slab, stage = (stage + 1) % kStages) {
      if (slabs_left-- <= kStages) let_next_kernel_start();
      wait_for_copies<kStages - 1>();
      __syncwarp();
      multiply<T>(sums, weights.stage(stage), shared_address(input + slab * kSlabOctets));
      __syncwarp();
      weights.copy_next(stage);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) shared.sums[turn][warp][lane % 4 * 2 + i % 2][lane / 4 + i / 2 * 8] = sums[i];
    __syncthreads();
    result.store(shared.sums[turn]);
  }
}

namespace {

int64_t slabs_of(const Projection& shape) { return ceil_div<int64_t>(shape.inputs / 8, kSlabOctets); }

int64_t shared_bytes(const Projection& shape, bool has_gain) {
  return sizeof(ThinStorage) +
         (shape.rows + (has_gain ? 1 : 0)) * staged_pitch(slabs_of(shape)) * sizeof(Octet);
}

}  // namespace

bool is_thin(const Projection& shape, const GpuLimits& gpu) {
  return gpu.sm == kHopperSm && shape.rows <= kMostRows && shape.inputs % 8 == 0 && !shape.fp8_inputs &&
         !(shape.adds && shape.float_result) && shared_bytes(shape, true) <= gpu.shared_opt_in_bytes;
}

void project_thin(const Linear& linear, const GpuLimits& gpu, cudaStream_t stream) {
  static const Kernels kernels{{"model_project<bf16>", model_project<bf16>},
                               {"model_project<fp16>", model_project<fp16>}};
  const Projection& shape = linear.shape;
  const int64_t tiles = ceil_div<int64_t>(shape.outputs, outputs_of_tile(linear.is_gated));
  const int64_t block_bytes = shared_bytes(shape, linear.gain != nullptr);
  const int64_t places = block_places(gpu, block_bytes, 2);
  // The fewest blocks that need no more rounds of tiles than one for every place would.
  const int64_t blocks = ceil_div(tiles, ceil_div(tiles, places));
  const ThinParams params{
      .input = static_cast<const Octet*>(linear.input),
      .gain = static_cast<const Octet*>(linear.gain),
      .weights = static_cast<const Octet*>(linear.weights),
      .output = linear.output,
      .rows = static_cast<int>(shape.rows),
      .row_octets = static_cast<int>(shape.inputs / 8),
      .outputs = static_cast<int>(shape.outputs),
      .tiles = static_cast<int>(tiles),
      .tile_slabs = static_cast<int>(slabs_of(shape)),
      .is_gated = linear.is_gated,
      .adds = shape.adds,
      .float_result = shape.float_result,
      .prefetch_slabs = linear.follows_attention ? kPrefetchSlabsAfterAttention : kPrefetchSlabs};
  const Kernel& kernel = kernels[shape.dtype == DType::bf16 ? 0 : 1];
  // An SM cannot change its split between the L1 and shared memory while a block runs, so all shapes ask for
  // one.
  check(cudaFuncSetAttribute(kernel.address, cudaFuncAttributePreferredSharedMemoryCarveout,
                             cudaSharedmemCarveoutMaxShared),
        "asking for shared memory");
  Step step = launch_step(kernel.name, blocks, kThreads, block_bytes);
  step.starts_early = true;
  launch(step, kernels, &params, stream);
}

}  // namespace headroom
