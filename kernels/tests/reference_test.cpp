// The reference judges the kernels, so the CPU judges the reference.

#include <cmath>
#include <numeric>

#include "kernels/reference/inspect.hpp"
#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

using ReferenceTest = GpuTest;

TEST_F(ReferenceTest, AgreesWithSoftmaxOnTheCpu) {
  constexpr int kTokens = 600;
  constexpr int kSize = 40;
  const Stream stream;
  const Problem problem{.heads = {1, 1, kSize}, .context = kTokens, .layout = Layout::contiguous};
  const BatchTables tables(problem, Phase::decode);
  const SeededTensors tensors(tables, {.seed = 3}, stream);
  const auto read = [&](const void* tensor, int64_t elements) {
    return read_rows(tensor, problem.dtype, elements, {0}, stream);
  };
  const std::vector<float> q = read(tensors.view().q, kSize);
  const std::vector<float> k = read(tensors.view().kv.k, int64_t{kTokens} * kSize);
  const std::vector<float> v = read(tensors.view().kv.v, int64_t{kTokens} * kSize);
  EXPECT_NEAR(std::inner_product(k.begin(), k.end(), k.begin(), 0.0) / static_cast<double>(k.size()), 1,
              0.05);

  const ReferenceRow row{.prompt_length = kTokens, .begin = 9, .end = 590};
  std::vector<double> expected(kSize);
  double sum = 0;
  for (int64_t key = row.begin; key < row.end; ++key) {
    const double weight =
        std::exp(std::inner_product(q.begin(), q.end(), k.begin() + key * kSize, 0.0) / std::sqrt(kSize));
    sum += weight;
    for (int i = 0; i < kSize; ++i) expected[i] += weight * v[key * kSize + i];
  }
  const PlainOutputs outputs = plain_attention(problem, tensors.view(), {row}, stream);
  for (int i = 0; i < kSize; ++i) EXPECT_NEAR(outputs.exact[i], expected[i] / sum, 1e-12);
}

TEST_F(ReferenceTest, AnOutputOfZerosOrAnUnwrittenOneFails) {
  const Stream stream;
  const BatchTables tables({.heads = {4, 2, 64}, .context = 100}, Phase::decode);
  const SeededTensors tensors(tables, {.seed = 3}, stream);
  const Reference reference(tensors, stream);
  EXPECT_EQ(reference.check(tensors, stream).failure,
            "256 of the output's 256 values are unwritten, NaN or infinite");
  tensors.output().fill(0, stream);
  EXPECT_DOUBLE_EQ(reference.check(tensors, stream).error, 1);
  EXPECT_FALSE(tensors.needle_retrieved(50, stream));
}

}  // namespace
}  // namespace headroom
