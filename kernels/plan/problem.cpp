#include "kernels/plan/problem.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include <fmt/core.h>

#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

// Token positions and sequence numbers are 32-bit on the device, with room to round up to a tile.
constexpr int64_t kMaxCount = int64_t{1} << 30;
constexpr int64_t kMaxHeads = 65'536;
constexpr int64_t kMinPageTokens = 16;
constexpr int64_t kMaxPageTokens = 256;

void require_range(const char* name, int64_t value, int64_t low, int64_t high) {
  if (value < low || value > high) {
    throw InputError(fmt::format("{} is {}; it must be from {} to {}", name, with_commas(value),
                                 with_commas(low), with_commas(high)));
  }
}

double scale_of(int64_t key_size, const Scores& scores) {
  return scores.scale > 0 ? scores.scale : 1 / std::sqrt(static_cast<double>(key_size));
}

void validate_requests(const Problem& problem) {
  if (!problem.lengths.empty())
    require_range("the number of lengths", std::ssize(problem.lengths), problem.batch, problem.batch);
  for (const int32_t length : problem.lengths) require_range("a length", length, 0, problem.context);
  for (const RequestRun& run : problem.requests) {
    require_range("a number of requests", run.count, 1, problem.batch);
    require_range("a length", run.tokens, 0, problem.context);
    require_range("a request's new tokens", run.new_tokens, 0, std::min(run.tokens, problem.q_len));
  }
  require_range("the number of requests", problem.sum_over_requests([](int64_t) { return int64_t{1}; }),
                problem.batch, problem.batch);
}

void validate_prefix(const Problem& problem) {
  require_range("prefix", problem.prefix, 0, kMaxCount);
  if (problem.prefix == 0) return;
  if (problem.kv.kind == KvFormat::Kind::kvarn || problem.kept_tokens > 0)
    throw InputError("a prefix cannot be shared in a KVarN cache, or in one that reuses its pages");
  problem.for_each_run([&](const RequestRun& run) {
    const int64_t cached = run.tokens - std::max(run.new_tokens, problem.own_tokens(run.tokens));
    if (run.tokens == 0 || problem.prefix <= cached) return;
    throw InputError(fmt::format(
        "prefix is {}, but a request of {} tokens has only {} that are cached; the prefix is a part of "
        "every request's context, and comes before its new tokens",
        with_commas(problem.prefix), with_commas(run.tokens), with_commas(cached)));
  });
}

}  // namespace

double Problem::scale() const { return scale_of(key_size(), scores); }

int64_t Problem::length(int64_t request) const {
  for (const RequestRun& run : requests) {
    if (request < run.count) return run.tokens;
    request -= run.count;
  }
  return lengths.empty() ? context : lengths[request];
}

int64_t Problem::own_tokens(int64_t tokens) const {
  return has_beam_tokens() ? std::min(generated, tokens / 2) : 0;
}

int64_t Problem::query_tokens(int64_t tokens) const {
  return attention == Attention::cross ? q_len : std::min(q_len, tokens);
}

int64_t Problem::visible_tokens(int64_t tokens, int64_t new_tokens) const {
  const int64_t first_query = std::max<int64_t>(tokens - new_tokens, 0);
  const int64_t window_start = window > 0 ? first_query - window + 1 : 0;
  const int64_t chunk_start = chunked > 0 ? first_query / chunked * chunked : 0;
  return tokens - std::max(window_start, chunk_start);
}

int64_t Problem::most_visible_tokens() const {
  const int64_t reach = std::min(window > 0 ? window : context, chunked > 0 ? chunked : context);
  return std::min(context, reach + q_len - 1);
}

int64_t Problem::most_attended_tokens() const {
  return std::min(most_visible_tokens(), top_k > 0 ? top_k * top_block : context);
}

void validate(const Problem& problem) {
  const Heads& heads = problem.heads;
  require_range("the number of query heads", heads.q, 1, kMaxHeads);
  require_range("the number of KV heads", heads.kv, 1, kMaxHeads);
  require_range("the head size", heads.size, 1, kMaxHeads);
  require_range("the value size", problem.value_size(), 1,
                problem.values == Values::latent ? heads.size : kMaxHeads);
  if (heads.q % heads.kv != 0) {
    throw InputError(
        fmt::format("{} query heads do not divide among {} KV heads; the first must be a "
                    "multiple of the second",
                    heads.q, heads.kv));
  }
  require_range("context", problem.context, 1, kMaxCount);
  require_range("batch", problem.batch, 1, kMaxCount);
  require_range("beams", problem.beams, 1, kMaxCount);
  require_range("batch x beams", problem.sequences(), 1, kMaxCount);
  require_range("q_len", problem.q_len, 1,
                problem.attention == Attention::cross ? kMaxCount : problem.context);
  require_range("generated", problem.generated, 0, kMaxCount);
  require_range("window", problem.window, 0, kMaxCount);
  require_range("chunked", problem.chunked, 0, kMaxCount);
  require_range("top_k", problem.top_k, 0, kMaxCount);
  require_range("top_block", problem.top_block, 1, kMaxCount);
  if (problem.kept_tokens != 0)
    require_range("the number of tokens kept", problem.kept_tokens, problem.most_visible_tokens(), kMaxCount);
  require_range("skip", problem.skip, 0, kMaxCount);
  require_range("page", problem.page_tokens, kMinPageTokens, kMaxPageTokens);
  if (problem.page_tokens % kMinPageTokens != 0) {
    throw InputError(
        fmt::format("page is {}; it must be a multiple of {}", problem.page_tokens, kMinPageTokens));
  }
  for (const int bits : {problem.kv.k_bits, problem.kv.v_bits}) {
    if (problem.kv.kind == KvFormat::Kind::kvarn && std::ranges::count(kvarn::kBitWidths, bits) == 0) {
      throw InputError(fmt::format("KVarN has no {}-bit form; use 2, 3, 4, 5, 6 or 8", bits));
    }
  }
  if ((problem.window > 0 || problem.chunked > 0) && !problem.causal()) {
    throw InputError(
        fmt::format("a {0} needs causal self-attention; drop the {0}, or use mask causal and attention self",
                    problem.window > 0 ? "window" : "chunk"));
  }
  require_range("top_k x top_block", problem.top_k * problem.top_block, 0, kMaxCount);
  if (problem.top_k > 0 && !problem.causal())
    throw InputError(
        "lists of keys need causal self-attention; drop top_k, or use mask causal and attention self");
  validate_requests(problem);
  validate_prefix(problem);
  // No tensor is larger than one value per query head for every token of every sequence, as floats.
  checked_product({problem.sequences(), std::max(problem.context, problem.q_len) + kMaxPageTokens, heads.q,
                   std::max(heads.size, problem.value_size()), 4 * kElementBytes});
}

Problem with_requests(Problem problem, std::vector<RequestRun> requests) {
  problem.batch = 0;
  problem.context = problem.q_len = 1;
  for (const RequestRun& run : requests) {
    problem.batch = checked_sum({problem.batch, run.count});
    problem.context = std::max(problem.context, run.tokens);
    problem.q_len = std::max(problem.q_len, run.new_tokens);
  }
  problem.lengths.clear();
  problem.requests = std::move(requests);
  return problem;
}

float log2_score_scale(int64_t head_size, const Scores& scores) {
  return static_cast<float>(std::numbers::log2e * scale_of(head_size, scores));
}

const char* to_string(DType dtype) { return dtype == DType::bf16 ? "bf16" : "fp16"; }

}  // namespace headroom
