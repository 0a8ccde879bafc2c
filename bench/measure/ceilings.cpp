#include "bench/measure/ceilings.hpp"

#include <algorithm>

#include "bench/measure/read_memory.hpp"
#include "kernels/reference/random_fill.hpp"
#include "kernels/reference/seeded_tensors.hpp"
#include "kernels/runtime/projector.hpp"

namespace headroom {
namespace {

constexpr int kSamples = 9;
constexpr int64_t kReadBytes = 4 * kGiB;
constexpr int64_t kMatrixSide = 8192;
constexpr int64_t kMatrixBytes = kMatrixSide * kMatrixSide * kElementBytes;
constexpr double kProductFlops = 2.0 * kMatrixSide * kMatrixSide * kMatrixSide;
constexpr int64_t kCublasBytes = 32 * kMiB;

}  // namespace

int64_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "reading the free memory");
  return static_cast<int64_t>(free);
}

Ceilings measure_ceilings(const Timer& timer, const Cublas& cublas, cudaStream_t stream) {
  const Buffer data(std::clamp(free_bytes() / 2 / kMiB * kMiB, 3 * kMatrixBytes + kCublasBytes, kReadBytes));
  const int64_t elements = data.bytes() / kElementBytes;
  fill_runs(data.data(), 1, elements, elements, {}, stream);
  const double read_seconds = timer.cold_median([&] { read_memory(data, stream); }, kSamples, stream);

  const auto matrix = [&](int64_t index) { return data.data() + index * kMatrixBytes; };
  const MatrixProduct product{matrix(0), matrix(1), matrix(2), kMatrixSide, kMatrixSide, kMatrixSide};
  const auto multiply = [&] { cublas.multiply(product, {matrix(3), kCublasBytes}, stream); };
  const double product_seconds = timer.cold_median(multiply, kSamples, stream);
  return {static_cast<double>(data.bytes()) / read_seconds, kProductFlops / product_seconds};
}

double measure_fp8_flops(const Timer& timer, const Cublas& cublas, cudaStream_t stream) {
  // The queries, keys and output of one very wide head are the three matrices.
  const BatchTables tables({.heads = {1, 1, kMatrixSide},
                            .context = kMatrixSide,
                            .q_len = kMatrixSide,
                            .layout = Layout::contiguous,
                            .fp8_inputs = true},
                           Phase::prefill);
  const SeededTensors tensors(tables, {}, stream);
  const AttentionTensors& view = tensors.view();
  const Buffer workspace(kCublasBytes);
  Projector projector(cublas, {workspace.data(), kCublasBytes});
  const Projection shape{
      .rows = kMatrixSide, .inputs = kMatrixSide, .outputs = kMatrixSide, .fp8_inputs = true};
  const auto multiply = [&] { projector.run(shape, view.q, view.kv.k, view.out, stream); };
  return kProductFlops / timer.cold_median(multiply, kSamples, stream);
}

CeilingShare share_of(const Ceilings& ceilings, double bytes, double flops, double seconds) {
  const double memory_seconds = bytes / ceilings.read_bytes_per_second;
  const double compute_seconds = flops / ceilings.flops_per_second;
  return {memory_seconds >= compute_seconds ? Ceiling::memory : Ceiling::compute,
          std::max(memory_seconds, compute_seconds) / seconds};
}

}  // namespace headroom
