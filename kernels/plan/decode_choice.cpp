#include "kernels/plan/decode_choice.hpp"

#include <limits>

#include <fmt/core.h>

#include "kernels/plan/refusals.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr int64_t kMaxNewTokens = 64;
constexpr int64_t kBriefKeysPerSm = 1024;
constexpr int64_t kMaxListedQueries = int64_t{1} << 24;
/// The kernels' row numbers are 32-bit.
constexpr int64_t kMaxCacheRows = std::numeric_limits<uint32_t>::max();

DecodeKind kind_of(const Problem& problem) {
  if (problem.values == Values::latent)
    return problem.top_k > 0 ? DecodeKind::latent_listed : DecodeKind::latent;
  if (problem.top_k > 0) return DecodeKind::listed;
  if (problem.kv.quantised())
    return problem.kv.kind == KvFormat::Kind::fp8 ? DecodeKind::fp8 : DecodeKind::kvarn;
  return problem.skip > 0 ? DecodeKind::skip : DecodeKind::plain;
}

const char* kernel_in_words(const Problem& problem) {
  if (problem.top_k > 0) return "sparse attention";
  if (problem.values == Values::latent) return "latent decode";
  if (problem.kv.quantised()) return "decode over this cache";
  return problem.skip > 0 ? "decode with skip-softmax" : "decode";
}

std::optional<Refusal> unsupported_shape(const Problem& problem, Phase phase) {
  if (problem.top_k > 0) {
    if (phase == Phase::prefill && problem.beams > 1) return Refusal{"prefill has no beams"};
    if (query_count(problem, phase) <= kMaxListedQueries) return std::nullopt;
    return Refusal{fmt::format("the batch has over {} queries; split it", with_commas(kMaxListedQueries))};
  }
  if (problem.layout == Layout::packed)
    return Refusal{"decode reads a paged or contiguous cache, not a packed one"};
  if (problem.q_len <= kMaxNewTokens) return std::nullopt;
  return Refusal{
      fmt::format("decode takes at most {} new tokens, not {}; use fmha", kMaxNewTokens, problem.q_len)};
}

const char* sizes_served(DecodeKind kind) {
  switch (kind) {
    case DecodeKind::kvarn: return "a KVarN cache takes 128 or 256";
    case DecodeKind::skip: return "skip-softmax takes 64, 128 or 256";
    case DecodeKind::fp8: return "an FP8 cache takes multiples of 16 up to 256";
    case DecodeKind::listed: return "sparse attention takes multiples of 8 up to 256";
    case DecodeKind::latent:
    case DecodeKind::latent_listed:
      return "a latent cache takes multiples of 8 up to 576/512, and in FP8 only values of 512";
    default: return "use multiples of 8 up to 256, or 512 for both keys and values";
  }
}

/// The kernel for Hopper loads a unit's queries as one run of rows, and leaves every merge to a second
/// kernel.
const DecodeConfig* latent_kernel(const Problem& problem, const GpuLimits& gpu, int64_t rows) {
  if (problem.kv.quantised() && problem.value_size() != latent::kChannels) return nullptr;
  const bool on_hopper = starts_early(problem, gpu) && problem.heads.kv == 1 &&
                         (problem.reduce == Reduce::automatic || problem.reduce == Reduce::streaming);
  return find_decode_kernel(on_hopper ? DecodeKind::latent_hopper : kind_of(problem), HeadSizes::of(problem),
                            rows);
}

const DecodeConfig* plain_kernel(const Problem& problem, const GpuLimits& gpu, int64_t rows) {
  const HeadSizes sizes = HeadSizes::of(problem);
  const DecodeConfig* brief = find_decode_kernel(DecodeKind::brief, sizes, rows);
  if (brief != nullptr && rows <= brief->tile_rows && starts_early(problem, gpu) &&
      problem.batch * problem.heads.kv * problem.most_visible_tokens() <= kBriefKeysPerSm * gpu.sm_count)
    return brief;
  const DecodeConfig* exact = find_decode_kernel(DecodeKind::plain, sizes, rows);
  return exact != nullptr ? exact : find_decode_kernel(DecodeKind::narrow, sizes, rows);
}

}  // namespace

std::optional<Refusal> unsupported_decode(const Problem& problem, Phase phase, const GpuLimits& gpu) {
  if (auto refusal = unsupported_gpu(problem, gpu)) return refusal;
  if (problem.path == Path::unfused) {
    return Refusal{fmt::format("{} has no unfused path; use path auto",
                               problem.top_k > 0 ? "sparse attention" : "decode")};
  }
  if (auto refusal = unsupported_shape(problem, phase)) return refusal;
  if (auto refusal = missing_features(kernel_in_words(problem), features_of(kind_of(problem)), problem))
    return refusal;
  if (const int64_t rows = cache_rows(problem); rows > kMaxCacheRows) {
    return Refusal{fmt::format("the cache holds {} keys over all heads; decode addresses {}",
                               with_commas(rows), with_commas(kMaxCacheRows))};
  }
  return std::nullopt;
}

const DecodeConfig* find_hopper_kernel(const Problem& problem, const GpuLimits& gpu) {
  const bool serves = starts_early(problem, gpu) && kind_of(problem) == DecodeKind::plain &&
                      problem.lengths.empty() && problem.beams == 1 &&
                      problem.q_len * problem.heads.group() <= kMmaRows &&
                      problem.reduce == Reduce::automatic;
  return serves ? find_decode_kernel(DecodeKind::hopper, HeadSizes::of(problem), kMmaRows) : nullptr;
}

Planned<const DecodeConfig*> choose_decode_kernel(const Problem& problem, const GpuLimits& gpu,
                                                  int64_t rows) {
  const DecodeKind kind = kind_of(problem);
  const DecodeConfig* kernel = problem.values == Values::latent ? latent_kernel(problem, gpu, rows)
                               : kind == DecodeKind::plain
                                   ? plain_kernel(problem, gpu, rows)
                                   : find_decode_kernel(kind, HeadSizes::of(problem), rows);
  if (kernel != nullptr) return kernel;
  return Refusal{fmt::format("no decode kernel has {}; {}", describe_head_size(problem), sizes_served(kind))};
}

}  // namespace headroom
