#include "kernels/reference/index_check.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include <fmt/core.h>

#include "kernels/reference/inspect.hpp"

namespace headroom {
namespace {

constexpr int64_t kSampledLists = 6;
/// Of the largest score. The kernel sums in floats.
constexpr double kScoreTolerance = 1e-4;

std::optional<std::string> wrong_list(std::vector<int> list, const std::vector<double>& token_scores,
                                      int entry_tokens) {
  std::vector<double> scores(ceil_div<std::size_t>(token_scores.size(), entry_tokens), -INFINITY);
  double largest = 0;
  for (std::size_t token = 0; token < token_scores.size(); ++token) {
    scores[token / entry_tokens] = std::max(scores[token / entry_tokens], token_scores[token]);
    largest = std::max(largest, std::abs(token_scores[token]));
  }
  if (entry_tokens > 1 && !scores.empty()) scores.back() = INFINITY;

  const std::size_t wanted = std::min(list.size(), scores.size());
  std::erase(list, -1);
  if (list.size() != wanted) return fmt::format("has {} entries, and should have {}", list.size(), wanted);
  double worst_listed = INFINITY;
  for (const int entry : list) {
    if (entry < 0 || entry >= std::ssize(scores) || scores[entry] == -INFINITY)
      return fmt::format("has entry {} twice, or cannot see it", entry);
    worst_listed = std::min(worst_listed, std::exchange(scores[entry], -INFINITY));
  }
  const auto best_left = std::max_element(scores.begin(), scores.end());
  if (scores.empty() || *best_left <= worst_listed + kScoreTolerance * largest) return std::nullopt;
  return fmt::format("leaves out entry {}, with a score of {:.5g}, for one of {:.5g}",
                     best_left - scores.begin(), *best_left, worst_listed);
}

}  // namespace

std::optional<std::string> wrong_lists(const IndexerPlan& plan, const IndexTensors& tensors,
                                       const AttentionTensors& attention, int64_t queries,
                                       cudaStream_t stream) {
  const KeyLists& listing = plan.geometry.listing;
  const int64_t lists = queries * listing.kv_heads;
  for (int64_t i = 0, count = std::min(lists, kSampledLists); i < count; ++i) {
    const int64_t list = i * (lists - 1) / std::max<int64_t>(count - 1, 1);
    const int64_t query = list / listing.kv_heads;
    const PlainIndexScores plain = plain_index_scores(plan, tensors, attention, list, stream);
    if (!plain.has_own_key) return fmt::format("the key of query {} is not in the indexer's cache", query);
    if (const auto fault =
            wrong_list(download_from<int>(tensors.lists + list * listing.entries, listing.entries, stream),
                       plain.scores, listing.entry_tokens))
      return fmt::format("the indexer's list for query {} {}", query, *fault);
  }
  return std::nullopt;
}

}  // namespace headroom
