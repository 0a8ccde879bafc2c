// speed_shapes SIZE step|linear|quadratic: a program whose GPU time has a known shape, to try `find --speed`
// on. `step` grows linearly, and takes 1.4 times as long from a size of 301 on. The other two are smooth.

#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

constexpr long kLastFastSize = 300;
constexpr int kLaunches = 5;

/// A chain of dependent multiply-adds, so the time is in proportion to `rounds`.
__global__ void chain(float* out, long rounds) {
  float value = static_cast<float>(threadIdx.x);
  for (long i = 0; i < rounds; ++i) value = fmaf(value, 0.999F, 1.0F);
  out[blockIdx.x * blockDim.x + threadIdx.x] = value;
}

}  // namespace

int main(int argc, char** argv) {
  constexpr int kBlocks = 64;
  constexpr int kThreads = 128;
  const std::string shape = argc == 3 ? argv[2] : "";
  if (shape != "step" && shape != "linear" && shape != "quadratic") {
    std::fputs("usage: speed_shapes SIZE step|linear|quadratic\n", stderr);
    return 2;
  }
  const long size = std::atol(argv[1]);
  long rounds = 20'000 + (shape == "quadratic" ? 10 * size * size : 1000 * size);
  if (shape == "step" && size > kLastFastSize) rounds = rounds * 14 / 10;

  float* out = nullptr;
  if (cudaMalloc(&out, sizeof(float) * kBlocks * kThreads) != cudaSuccess) return 1;
  for (int i = 0; i < kLaunches; ++i) chain<<<kBlocks, kThreads>>>(out, rounds);
  return cudaDeviceSynchronize() == cudaSuccess ? 0 : 1;
}
