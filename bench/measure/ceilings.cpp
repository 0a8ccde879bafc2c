#include "bench/measure/ceilings.hpp"

#include <algorithm>

#include "bench/measure/read_memory.hpp"
#include "kernels/reference/random_fill.hpp"

namespace headroom {
namespace {

constexpr int kSamples = 9;
constexpr int64_t kReadBytes = 4 * kGiB;
constexpr int64_t kMatrixSide = 8192;
constexpr int64_t kMatrixBytes = kMatrixSide * kMatrixSide * kElementBytes;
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
  return {static_cast<double>(data.bytes()) / read_seconds,
          2.0 * kMatrixSide * kMatrixSide * kMatrixSide / product_seconds};
}

CeilingShare share_of(const Ceilings& ceilings, double bytes, double flops, double seconds) {
  const double memory_seconds = bytes / ceilings.read_bytes_per_second;
  const double compute_seconds = flops / ceilings.flops_per_second;
  return {memory_seconds >= compute_seconds ? Ceiling::memory : Ceiling::compute,
          std::max(memory_seconds, compute_seconds) / seconds};
}

}  // namespace headroom
