// KVarN's quantiser against the format's formulas, worked on the CPU in doubles.

#include <bit>
#include <cmath>
#include <numeric>

#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/kv/quantise.hpp"
#include "kernels/reference/dequantise.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/random_fill.hpp"
#include "kernels/tests/attention_test.hpp"

namespace headroom {
namespace {

using kvarn::kSide;
using Matrix = std::vector<std::vector<double>>;

Matrix transposed(const Matrix& x) {
  Matrix result(x[0].size(), std::vector<double>(x.size()));
  for (std::size_t i = 0; i < x.size(); ++i) {
    for (std::size_t j = 0; j < x[0].size(); ++j) result[j][i] = x[i][j];
  }
  return result;
}

/// Record `record` of group 1 of [tokens][head_size] values, rotated, as tokens by channels.
Matrix rotated_record(const float* values, unsigned head_size, unsigned record) {
  Matrix result(kSide, std::vector<double>(kSide));
  for (unsigned token = 0; token < kSide; ++token) {
    for (unsigned i = 0; i < kSide; ++i) {
      double sum = 0;
      for (unsigned j = 0; j < head_size; ++j) {
        sum += (std::popcount((record * kSide + i) & j) % 2 == 0 ? 1.0 : -1.0) *
               values[(kSide + token) * head_size + j];
      }
      result[token][i] = sum / std::sqrt(head_size);
    }
  }
  return result;
}

std::vector<double> row_deviations(const Matrix& y) {
  std::vector<double> result;
  for (const auto& row : y) {
    const double mean = std::accumulate(row.begin(), row.end(), 0.0) / kSide;
    const double squares = std::inner_product(row.begin(), row.end(), row.begin(), 0.0);
    result.push_back(std::clamp(std::sqrt((squares - kSide * mean * mean) / (kSide - 1)), 1e-3, 1e3));
  }
  return result;
}

/// What a record's values come back as, and each one's step.
std::pair<Matrix, Matrix> round_trip(const Matrix& x, int bits) {
  using Logs = std::vector<double>;
  const auto balanced = [&](const Logs& u, const Logs& v) {
    Matrix y = x;
    for (int i = 0; i < kSide * kSide; ++i) y[i / kSide][i % kSide] /= std::exp(u[i / kSide] + v[i % kSide]);
    return y;
  };
  const auto spread = [](const Logs& d) {
    return *std::max_element(d.begin(), d.end()) / *std::min_element(d.begin(), d.end());
  };
  const auto imbalance = [&](const Matrix& y) {
    return spread(row_deviations(y)) + spread(row_deviations(transposed(y)));
  };
  const auto advance = [](Logs& logs, const Logs& deviations) {
    for (int i = 0; i < kSide; ++i) logs[i] = std::clamp(logs[i] + std::log(deviations[i]), -0.3, 10.0);
  };
  Logs u(kSide);
  Logs v(kSide);
  std::tuple best(imbalance(x), u, v);
  for (int round = 0; round < 16; ++round) {
    advance(v, row_deviations(transposed(balanced(u, v))));
    advance(u, row_deviations(balanced(u, v)));
    best = std::min(best, std::tuple(imbalance(balanced(u, v)), u, v));
  }
  std::tie(std::ignore, u, v) = best;

  Matrix values = balanced(u, v);
  Matrix steps = values;
  for (int row = 0; row < kSide; ++row) {
    const double low = *std::min_element(values[row].begin(), values[row].end());
    const double step = (*std::max_element(values[row].begin(), values[row].end()) - low) / ((1 << bits) - 1);
    for (int column = 0; column < kSide; ++column) {
      const double scale = std::exp(u[row] + v[column]);
      values[row][column] = (std::round((values[row][column] - low) / step) * step + low) * scale;
      steps[row][column] = step * scale;
    }
  }
  return {values, steps};
}

using Kvarn = GpuTest;

TEST_F(Kvarn, EveryBitWidthFollowsTheFormulas) {
  constexpr int64_t kTokens = int64_t{2} * kSide;
  for (const auto& [head_size, k_bits, v_bits] :
       {std::tuple(128, 2, 8), std::tuple(256, 3, 6), std::tuple(128, 5, 4)}) {
    const Stream stream;
    const Problem problem{.heads = {1, 1, head_size},
                          .context = kTokens,
                          .kv = {KvFormat::Kind::kvarn, k_bits, v_bits},
                          .layout = Layout::contiguous};
    const BatchTables tables(problem, Phase::decode);
    const SeededTensors tensors(tables, {.seed = 1}, stream);
    const KvCache& source = tensors.unquantised().kv;
    // Loud channels and loud tokens, so that the balancing has work to do.
    for (void* tensor : {source.k, source.v}) {
      fill_runs(tensor, kTokens, 3, head_size, {problem.dtype, 8, 20}, stream);
      fill_runs(tensor, kTokens / 8, head_size, int64_t{8} * head_size, {problem.dtype, 9, 9}, stream);
    }
    quantise_kvarn(problem, Tokens::all, source, tensors.view().kv, stream);
    const std::vector<float> restored =
        dequantise(problem, tensors.view().kv, stream).memory.download<float>(stream);

    for (const bool is_value : {false, true}) {
      const std::vector<float> original =
          read_rows(is_value ? source.v : source.k, problem.dtype, kTokens * head_size, {0}, stream);
      const auto last_record = [&, size = static_cast<unsigned>(head_size)](const float* values) {
        const Matrix tokens = rotated_record(values, size, size / kSide - 1);
        return is_value ? tokens : transposed(tokens);
      };
      const auto [expected, steps] = round_trip(last_record(original.data()), is_value ? v_bits : k_bits);
      const Matrix actual = last_record(restored.data() + (is_value ? original.size() : 0));
      // The same codes, but for a value on the very edge between two;
      // the fp16 scales move a value by under half a step.
      int different = 0;
      for (int i = 0; i < kSide * kSide; ++i) {
        const double distance = std::abs(actual[i / kSide][i % kSide] - expected[i / kSide][i % kSide]) /
                                steps[i / kSide][i % kSide];
        ASSERT_LT(distance, 1.5);
        different += distance > 0.5 ? 1 : 0;
      }
      EXPECT_LT(different, 20) << "head size " << head_size << (is_value ? ", V" : ", K");
    }
  }
}

TEST_F(Kvarn, DecodesEveryBitWidthWithOneOctetOfRowsAndWithTwo) {
  for (const int64_t head_size : {128, 256}) {
    for (const int bits : kvarn::kBitWidths) {
      for (const int64_t q_len : {2, 4}) {
        // At 257 tokens, the causal mask reaches back into a packed group.
        const Problem problem = with_lengths({.heads = {4, 1, head_size},
                                              .dtype = DType::fp16,
                                              .q_len = q_len,
                                              .kv = {KvFormat::Kind::kvarn, bits, bits},
                                              .lse = true},
                                             {257, 1500});
        expect_right(problem, std::get<DecodePlan>(plan_decode(problem, gpu())));
      }
    }
  }
}

// The output of a long row is small, so an error that all its tokens share shows there first.
TEST_F(Kvarn, StaysWithinItsBoundOnALongRow) {
  for (const int bits : {2, 3, 4, 5, 8}) {
    const Problem problem{.heads = {4, 1, 256},
                          .dtype = DType::fp16,
                          .context = 131'072,
                          .kv = {KvFormat::Kind::kvarn, bits, bits}};
    expect_right(problem, std::get<DecodePlan>(plan_decode(problem, gpu())));
  }
}

}  // namespace
}  // namespace headroom
