// The reference judges the kernels, so the CPU judges the reference.

#include <cmath>
#include <numeric>

#include <cuda_bf16.h>
#include <cuda_fp8.h>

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

/// An FP8 prefill of two requests and two KV heads, and its attention on the CPU from the codes and scales.
class Fp8ReferenceTest : public GpuTest {
 protected:
  static constexpr int64_t kTokens = 96;
  static constexpr int64_t kSize = 128;

  struct Mistake {
    int64_t value_scale_flip = 0;  ///< 1 takes the other head's scale, and 2 the other request's.
    int64_t key_scale_flip = 0;
    int64_t value_token_flip = 0;
    int64_t hidden_keys = 0;  ///< How many of its last keys a row does not see.
  };

  /// Whether the reference accepts an output that was computed with this mistake.
  static bool accepts(const Mistake& mistake) {
    const Stream stream;
    const BatchTables tables({.heads = {2, 2, kSize},
                              .batch = 2,
                              .context = kTokens,
                              .q_len = kTokens,
                              .layout = Layout::contiguous,
                              .fp8_inputs = true},
                             Phase::prefill);
    const SeededTensors tensors(tables, {.seed = 3}, stream);
    const Reference reference(tensors, stream);
    EXPECT_GT(reference.approximation_error(), 0.02);
    EXPECT_LT(reference.approximation_error(), 0.2);
    const Buffer output = Buffer::from(attend(tensors.view(), mistake, stream));
    return !reference.check(tables.problem(), output.data(), stream).failure;
  }

 private:
  static std::vector<float> read_codes(const void* tensor, cudaStream_t stream) {
    std::vector<float> values;
    for (const auto code :
         download_from(static_cast<const __nv_fp8_e4m3*>(tensor), 4 * kTokens * kSize, stream))
      values.push_back(static_cast<float>(code));
    return values;
  }

  static std::vector<__nv_bfloat16> attend(const AttentionTensors& view, const Mistake& mistake,
                                           cudaStream_t stream) {
    const auto q = read_codes(view.q, stream);
    const auto k = read_codes(view.kv.k, stream);
    const auto v = read_codes(view.kv.v, stream);
    const auto q_scales = download_from(view.q_scales, 4, stream);
    const auto k_scales = download_from(view.k_scales, 4, stream);
    const auto v_scales = download_from(view.v_scales, 4, stream);
    std::vector<__nv_bfloat16> output;
    for (int64_t row = 0; row < 4 * kTokens; ++row) {
      const int64_t head = row / (2 * kTokens) * 2 + row % 2;
      const auto query = q.begin() + row * kSize;
      std::vector<double> sums(kSize);
      double denominator = 0;
      for (int64_t key = 0; key <= std::max<int64_t>(row / 2 % kTokens - mistake.hidden_keys, 0); ++key) {
        const int64_t slot = head * kTokens + key;
        const double product = std::inner_product(query, query + kSize, k.begin() + slot * kSize, 0.0);
        const double weight =
            std::exp(product * q_scales[head] * k_scales[head ^ mistake.key_scale_flip] / std::sqrt(kSize));
        denominator += weight;
        for (int64_t i = 0; i < kSize; ++i)
          sums[i] += weight * v[(slot ^ mistake.value_token_flip) * kSize + i];
      }
      for (const double sum : sums)
        output.emplace_back(sum * v_scales[head ^ mistake.value_scale_flip] / denominator);
    }
    return output;
  }
};

TEST_F(Fp8ReferenceTest, AcceptsAttentionOverWhatTheCodesStandFor) { EXPECT_TRUE(accepts({})); }

TEST_F(Fp8ReferenceTest, RejectsAWrongScaleMaskOrOrderOfTokens) {
  for (const int64_t flip : {1, 2}) {
    EXPECT_FALSE(accepts({.value_scale_flip = flip}));
    EXPECT_FALSE(accepts({.key_scale_flip = flip}));
    EXPECT_FALSE(accepts({.value_token_flip = flip}));
  }
  EXPECT_FALSE(accepts({.hidden_keys = 1}));
}

}  // namespace
}  // namespace headroom
