#include "profiles/cupti/recorder.hpp"

#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/stream.hpp"
#include "kernels/tests/gpu_test.hpp"
#include "profiles/other_tools.hpp"
#include "profiles/tests/probe_kernel.hpp"

namespace headroom {
namespace {

class RecorderTest : public GpuTest {
 protected:
  void SetUp() override {
    if (const auto tool = other_tool()) GTEST_SKIP() << *tool << " holds CUPTI";
    GpuTest::SetUp();
  }

  static cudaError_t launch_probe(dim3 grid, dim3 block, std::size_t dynamic_bytes,
                                  cudaStream_t stream = nullptr) {
    void* output = nullptr;
    void* argument = static_cast<void*>(&output);
    return cudaLaunchKernel(probe_kernel(), grid, block, &argument, dynamic_bytes, stream);
  }
};

TEST_F(RecorderTest, SeesEveryKindOfRefusalOnceAndLeavesTheProgramItsError) {
  const auto refused = [&](const std::function<cudaError_t()>& call) {
    Recorder recorder;
    const cudaError_t code = call();
    EXPECT_NE(code, cudaSuccess);
    EXPECT_EQ(cudaGetLastError(), code);
    const LaunchRecord launch = recorder.profile(gpu()).launches.at(0);
    EXPECT_EQ(launch.kernel, "probe");
    EXPECT_EQ(launch.count, 1);
    EXPECT_EQ(launch.shape.static_shared_bytes, kProbeStaticBytes);
    return launch.diagnosis.broken_limit;
  };
  EXPECT_EQ(refused([] { return launch_probe(1, 32, kDefaultSharedBytes); }), Limit::shared_memory);
  EXPECT_EQ(refused([] { return launch_probe({1, 65'536}, 32, 0); }), Limit::grid);
  EXPECT_EQ(refused([] { return launch_probe(0, 32, 0); }), Limit::grid);
  EXPECT_EQ(refused([] { return launch_probe(1, 1025, 0); }), Limit::block);
  EXPECT_EQ(refused([&] {
              return cudaFuncSetAttribute(probe_kernel(), cudaFuncAttributeMaxDynamicSharedMemorySize,
                                          static_cast<int>(gpu().shared_opt_in_bytes));
            }),
            Limit::shared_memory);
}

TEST_F(RecorderTest, CountsAGraphsKernelsAtEachReplayAndNotAtCapture) {
  const Stream stream;
  Recorder recorder;
  const Graph graph(stream, [&] { check(launch_probe(2, 32, 64, stream), "a launch"); });
  for (int replay = 0; replay < 3; ++replay) graph.replay(stream);
  stream.synchronize();
  const LaunchRecord launch = recorder.profile(gpu()).launches.at(0);
  EXPECT_EQ(launch.count, 3);
  EXPECT_EQ(launch.shape, (LaunchShape{{2}, {32}, kProbeStaticBytes, 64}));
}

TEST_F(RecorderTest, ThePeakCoversPlainAndPoolMemory) {
  const Buffer before(64 * kMiB);
  Recorder recorder;
  {
    const Buffer plain(3 * kMiB);
    void* pooled = nullptr;
    check(cudaMallocAsync(&pooled, 5 * kMiB, nullptr), "a pool allocation");
    check(cudaFreeAsync(pooled, nullptr), "a pool free");
  }
  const Buffer after(7 * kMiB);
  EXPECT_EQ(recorder.profile(gpu()).peak_bytes, 8 * kMiB);
}

TEST_F(RecorderTest, AnObserversExceptionNeverReachesTheProgram) {
  struct Thrower : CudaObserver {
    void on_event(const Event& event) override {
      if (!std::holds_alternative<DroppedRecords>(event)) throw std::runtime_error("the observer failed");
      ++dropped;
    }
    std::atomic<int> dropped = 0;
  } observer;
  const CuptiHooks hooks(observer);
  EXPECT_EQ(launch_probe(1, 32, 0), cudaSuccess);
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
  EXPECT_GT(observer.dropped, 0);
}

}  // namespace
}  // namespace headroom
