#include "kernels/reference/reference.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include <fmt/core.h>

#include "kernels/plan/text.hpp"
#include "kernels/reference/dequantise.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/skip_rule.hpp"

namespace headroom {
namespace {

// Rows are sampled so that the reference scores about this many keys, within these counts.
constexpr int64_t kKeyBudget = int64_t{1} << 23;
constexpr int64_t kFewestRows = 32;
constexpr int64_t kMostRows = 8192;
constexpr int64_t kMostChunkRows = 512;     // A prefill has many calls to check.
constexpr int64_t kMostSkippingRows = 128;  // Each costs the scores of its whole group.

/// An error in a logarithm is a relative error in the softmax's denominator, and this is bf16's epsilon.
constexpr double kLogSumBound = 0x1p-7;

/// FP8 tensor cores cut every product to about 14 bits of the running sum, in the scores and in the output.
constexpr double kFp8SumsError = 0x1p-5;

/// One row from each of equal strata, and the first and last rows.
std::vector<int64_t> sample_rows(int64_t rows, int64_t keys_per_row, int64_t most) {
  const int64_t count = std::min(rows, std::clamp(kKeyBudget / keys_per_row, kFewestRows, most));
  std::mt19937_64 random(1);
  std::vector<int64_t> sample;
  for (int64_t i = 0; i < count; ++i) {
    const int64_t first = i * rows / count;
    sample.push_back(first + static_cast<int64_t>(random() % ((i + 1) * rows / count - first)));
  }
  sample.front() = 0;
  sample.back() = rows - 1;
  return sample;
}

/// The request that a query belongs to.
struct Request {
  int64_t index;
  int64_t length;
  int64_t first_query;
  int64_t queries;  ///< Of all its beams.
};

ReferenceRow describe_row(const Problem& problem, const AttentionTensors& tensors, int64_t output_row,
                          const Request& request) {
  const int64_t query = output_row / problem.heads.q;
  const int64_t head = output_row % problem.heads.q;
  const int64_t length = request.length;
  const int64_t new_tokens = request.queries / problem.beams;
  const int64_t within = query - request.first_query;
  const int64_t end = problem.causal() ? length - new_tokens + within % new_tokens + 1 : length;
  const int64_t window_start = problem.window > 0 ? std::max<int64_t>(end - problem.window, 0) : 0;
  const int64_t chunk_start = problem.chunked > 0 ? (end - 1) / problem.chunked * problem.chunked : 0;
  return {.q_row = query * tensors.q_token_stride + head,
          .first_sequence = static_cast<int>(request.index * (problem.has_beam_tokens() ? problem.beams : 1)),
          .beam = static_cast<int>(within / new_tokens),
          .kv_head = static_cast<int>(head / problem.heads.group()),
          .prompt_length = static_cast<int>(length - problem.own_tokens(length)),
          .begin = static_cast<int>(std::max(window_start, chunk_start)),
          .end = static_cast<int>(end),
          .head = static_cast<int>(head),
          .query = query};
}

std::vector<ReferenceRow> describe_rows(const SeededTensors& inputs,
                                        const std::vector<int64_t>& output_rows) {
  const BatchTables& tables = inputs.tables();
  const Problem& problem = tables.problem();
  std::vector<ReferenceRow> rows;
  for (const int64_t output_row : output_rows) {
    const int64_t request = tables.request_of(output_row / problem.heads.q);
    const int64_t first = tables.first_query(request);
    rows.push_back(
        describe_row(problem, inputs.view(), output_row,
                     {request, problem.length(request), first, tables.first_query(request + 1) - first}));
  }
  return rows;
}

double relative_distance(const std::vector<double>& values, const std::vector<double>& truth) {
  double difference = 0;
  double size = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    difference += (values[i] - truth[i]) * (values[i] - truth[i]);
    size += truth[i] * truth[i];
  }
  return std::sqrt(difference / size);
}

double rounding_floor(const Problem& problem) {
  constexpr double kFp16Epsilon = 0x1p-10;
  const double epsilon = problem.dtype == DType::bf16 ? 0x1p-7 : kFp16Epsilon;
  if (problem.fp8_inputs) return epsilon + kFp8SumsError;
  return epsilon + (problem.kv.kind == KvFormat::Kind::kvarn ? 4 * kFp16Epsilon : 0);
}

}  // namespace

Reference::Reference(const SeededTensors& inputs, cudaStream_t stream, const SkipWalker& walker) {
  const Problem& problem = inputs.tables().problem();
  queries_ = inputs.tables().first_query(problem.batch);
  output_rows_ = sample_rows(queries_ * problem.heads.q, problem.most_attended_tokens(),
                             walker ? kMostSkippingRows : kMostRows);
  if (walker) {
    expect_skipping(inputs, walker, stream);
    return;
  }
  const std::vector<ReferenceRow> rows = describe_rows(inputs, output_rows_);
  expected_ = plain_attention(problem, inputs.unquantised(), rows, stream);
  if (!problem.kv.quantised() && !problem.fp8_inputs) return;

  const std::vector<double> unquantised = std::move(expected_.exact);
  if (problem.fp8_inputs) {
    expected_ = plain_attention(problem, inputs.view(), rows, stream);
    has_fp8_output_ = inputs.seeding().fp8.fp8_output;
  } else {
    const FloatCache cache = dequantise(problem, inputs.view().kv, stream);
    AttentionTensors dequantised = inputs.view();
    dequantised.kv = cache.view;
    expected_ = plain_attention(problem, dequantised, rows, stream, {.float_cache = true});
  }
  approximation_error_ = relative_distance(expected_.exact, unquantised);
}

Reference::Reference(const Problem& problem, const AttentionTensors& tensors, cudaStream_t stream) {
  const std::vector<int> lengths = download_from(tensors.kv.lengths, problem.batch, stream);
  const std::vector<int> firsts = download_from(tensors.first_query, problem.batch + 1, stream);
  queries_ = firsts.back();
  output_rows_ = sample_rows(queries_ * problem.heads.q, problem.most_attended_tokens(), kMostChunkRows);
  std::vector<ReferenceRow> rows;
  for (const int64_t output_row : output_rows_) {
    const auto next = std::upper_bound(firsts.begin(), firsts.end(), output_row / problem.heads.q);
    const int64_t request = next - firsts.begin() - 1;
    rows.push_back(describe_row(problem, tensors, output_row,
                                {request, lengths[request], next[-1], next[0] - next[-1]}));
  }
  expected_ = plain_attention(problem, tensors, rows, stream);
}

void Reference::expect_skipping(const SeededTensors& inputs, const SkipWalker& walker, cudaStream_t stream) {
  const BatchTables& tables = inputs.tables();
  const Problem& problem = tables.problem();
  const int64_t runs = ceil_div<int64_t>(problem.context, kRunTokens);
  PlainOptions options;
  int64_t visible_tiles = 0;
  int64_t skipped_tiles = 0;
  for (const int64_t output_row : std::exchange(output_rows_, {})) {
    const SkipWalk walk = walker(output_row);
    const SkipDecisions decisions =
        decide_skips(problem, inputs.view(), describe_rows(inputs, walk.group), walk.tiles,
                     problem.length(tables.request_of(output_row / problem.heads.q)), stream);
    visible_tiles += decisions.visible_tiles;
    skipped_tiles += decisions.skipped_tiles;
    if (decisions.too_close) continue;
    output_rows_.push_back(output_row);
    const auto skipped = options.skipped_runs.insert(options.skipped_runs.end(), runs, 0);
    for (std::size_t i = 0; i < walk.tiles.size(); ++i) {
      const int64_t end = std::min<int64_t>(walk.tiles[i].end / kRunTokens, runs);
      for (int64_t run = walk.tiles[i].begin / kRunTokens; run < end; ++run)
        skipped[run] = decisions.skipped[i] ? 1 : 0;
    }
  }
  skipped_share_ = static_cast<double>(skipped_tiles) / static_cast<double>(visible_tiles);
  if (output_rows_.empty()) return;
  const std::vector<ReferenceRow> rows = describe_rows(inputs, output_rows_);
  expected_ = plain_attention(problem, inputs.view(), rows, stream, options);
  approximation_error_ =
      relative_distance(expected_.exact, plain_attention(problem, inputs.view(), rows, stream).exact);
}

Verdict Reference::check(const SeededTensors& tensors, cudaStream_t stream) const {
  const Problem& problem = tensors.tables().problem();
  Verdict verdict = check(problem, tensors.output().data(), stream);
  if (problem.lse && !verdict.failure)
    verdict.failure =
        wrong_log_sum(download_from(tensors.view().lse, queries_ * problem.heads.q, stream), problem);
  return verdict;
}

std::optional<std::string> Reference::wrong_log_sum(const std::vector<float>& log_sums,
                                                    const Problem& problem) const {
  const int64_t heads = problem.heads.q;
  const double bound = problem.fp8_inputs ? kFp8HalfEpsilon : kLogSumBound;
  if (const int64_t count = std::ranges::count_if(log_sums, [](float value) { return std::isnan(value); }))
    return fmt::format("{} of the {} log-sum-exps are unwritten or NaN", with_commas(count),
                       with_commas(std::ssize(log_sums)));
  for (std::size_t i = 0; i < output_rows_.size(); ++i) {
    const int64_t row = output_rows_[i];
    const double expected = std::log(expected_.denominators[i]);
    // A row that sees nothing has minus infinity, and the difference of two of those is NaN.
    if (log_sums[row] != expected && !(std::abs(log_sums[row] - expected) <= bound)) {
      return fmt::format("the log-sum-exp of query {}, head {} is {:.6g}, and should be {:.6g}",
                         with_commas(row / heads), row % heads, log_sums[row], expected);
    }
  }
  return std::nullopt;
}

Verdict Reference::check(const Problem& problem, const void* output, cudaStream_t stream) const {
  const int64_t value_size = problem.value_size();
  const double floor = rounding_floor(problem) + (has_fp8_output_ ? kFp8HalfEpsilon : 0);
  const int64_t elements = queries_ * problem.heads.q * value_size;
  Verdict verdict{.bound = floor, .rows_checked = std::ssize(output_rows_)};

  if (output_rows_.empty())
    return {.failure = "no row can be checked: each has a tile on the skipping threshold"};
  if (const int64_t count = count_not_finite(output, problem.dtype, elements, stream)) {
    verdict.failure = fmt::format("{} of the output's {} values are unwritten, NaN or infinite",
                                  with_commas(count), with_commas(elements));
    verdict.rows_checked = 0;
    return verdict;
  }

  const std::vector<float> actual = read_rows(output, problem.dtype, value_size, output_rows_, stream);
  int64_t worst_row = 0;
  for (int64_t row = 0; row < verdict.rows_checked; ++row) {
    double largest = 1e-30;  // A row that sees no key is all zeros.
    double error = 0;
    double plain_error = 0;
    for (int64_t i = row * value_size; i < (row + 1) * value_size; ++i) {
      if (!std::isfinite(expected_.exact[i]))
        return {.failure = "the cache holds NaN where a token should be"};
      largest = std::max(largest, std::abs(expected_.exact[i]));
      error = std::max(error, std::abs(actual[i] - expected_.exact[i]));
      plain_error = std::max(plain_error, std::abs(expected_.rounded[i] - expected_.exact[i]));
    }
    const double bound = 2 * plain_error / largest + floor;
    if (error / largest / bound > verdict.error / verdict.bound) {
      verdict.error = error / largest;
      verdict.bound = bound;
      worst_row = output_rows_[row];
    }
  }
  if (verdict.error > verdict.bound) {
    verdict.failure = fmt::format(
        "query {}, head {} is off by {:.3g} of its largest value; the bound is {:.3g}",
        with_commas(worst_row / problem.heads.q), worst_row % problem.heads.q, verdict.error, verdict.bound);
  }
  return verdict;
}

}  // namespace headroom
