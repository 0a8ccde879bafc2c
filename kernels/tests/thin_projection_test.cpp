#include "kernels/model/thin_projection.hpp"

#include <cmath>
#include <numeric>

#include "kernels/model/layer_ops.hpp"
#include "kernels/plan/plan.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/random_fill.hpp"
#include "kernels/tests/gpu_test.hpp"

namespace headroom {
namespace {

/// Seeded values on the device, and the same on the host.
struct SeededMatrix {
  SeededMatrix(int64_t elements, RandomValues random, cudaStream_t stream)
      : device(elements * kElementBytes) {
    fill_runs(device.data(), 1, elements, elements, random, stream);
    host = read_rows(device.data(), random.dtype, elements, {0}, stream);
  }

  Buffer device;
  std::vector<float> host;
};

void normalise_on_cpu(std::span<float> row, const std::vector<float>& gain) {
  const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
  const double scale = 1 / std::sqrt(squares / static_cast<double>(row.size()) + kNormEpsilon);
  for (std::size_t i = 0; i < row.size(); ++i) row[i] *= static_cast<float>(scale * (1 + gain[i]));
}

class ThinProjection : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (!IsSkipped() && gpu().sm != kHopperSm) GTEST_SKIP() << "only Hopper uses this kernel";
  }

  void expect_cpu_agrees(const Projection& shape, bool has_gain, bool is_gated) {
    ASSERT_TRUE(is_thin(shape, gpu()));
    const Stream stream;
    const int64_t results = shape.rows * shape.outputs;
    SeededMatrix input(shape.rows * shape.inputs, {shape.dtype, 1, has_gain ? 3.F : 1.F}, stream);
    const SeededMatrix gain(shape.inputs, {shape.dtype, 2, 0.3F}, stream);
    const SeededMatrix weights((is_gated ? 2 : 1) * shape.outputs * shape.inputs,
                               {shape.dtype, 3, 1 / std::sqrt(static_cast<float>(shape.inputs))}, stream);
    const SeededMatrix output(2 * results, {shape.dtype, 4}, stream);  // Floats need the second half.
    project_thin({shape, input.device.data(), weights.device.data(), output.device.data(),
                  has_gain ? gain.device.data() : nullptr, is_gated},
                 gpu(), stream);
    const std::vector<float> actual =
        shape.float_result ? output.device.download<float>(stream)
                           : read_rows(output.device.data(), shape.dtype, 2 * results, {0}, stream);
    ASSERT_TRUE(shape.float_result ||
                std::equal(actual.begin() + results, actual.end(), output.host.begin() + results));

    const double tolerance = shape.dtype == DType::bf16 ? 0.02 : 0.003;
    for (int64_t row = 0; row < shape.rows; ++row) {
      const auto values = std::span(input.host).subspan(row * shape.inputs, shape.inputs);
      if (has_gain) normalise_on_cpu(values, gain.host);
      const auto product = [&](int64_t column) {
        return std::inner_product(values.begin(), values.end(), weights.host.begin() + column * shape.inputs,
                                  0.0);
      };
      for (int64_t column = 0; column < shape.outputs; ++column) {
        const int64_t i = row * shape.outputs + column;
        double expected = product(column);
        if (is_gated) expected *= product(shape.outputs + column) / (1 + std::exp(-expected));
        if (shape.adds) expected += output.host[i];
        ASSERT_NEAR(actual[i], expected, tolerance * (1 + std::abs(expected)))
            << "row " << row << ", column " << column;
      }
    }
  }
};

TEST_F(ThinProjection, MatchesTheCpuWithPartSlabsPartTilesAndSeveralRounds) {
  for (const DType dtype : {DType::bf16, DType::fp16}) {
    expect_cpu_agrees({1, 4104, 531, dtype}, false, false);
    expect_cpu_agrees({8, 8, 7, dtype}, true, false);
    expect_cpu_agrees({.rows = 2, .inputs = 520, .outputs = 4500, .dtype = dtype, .adds = true}, false,
                      false);
    expect_cpu_agrees({.rows = 5, .inputs = 72, .outputs = 7001, .dtype = dtype, .float_result = true}, true,
                      false);
    expect_cpu_agrees({3, 1032, 1203, dtype}, true, true);
  }
}

TEST(ThinShapes, AreAFewRowsThatFitInSharedMemoryOnHopper) {
  GpuLimits gpu{.sm = kHopperSm, .sm_count = 132, .shared_opt_in_bytes = 227 * kKiB};
  EXPECT_TRUE(is_thin({1, 14'336, 4096}, gpu));
  EXPECT_FALSE(is_thin({8, 14'336, 4096}, gpu));
  EXPECT_FALSE(is_thin({9, 512, 4096}, gpu));
  gpu.sm = kOldestSm;
  EXPECT_FALSE(is_thin({1, 512, 4096}, gpu));
}

}  // namespace
}  // namespace headroom
