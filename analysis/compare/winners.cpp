#include "analysis/compare/winners.hpp"

#include <algorithm>
#include <unordered_set>

namespace headroom {
namespace {

std::optional<Standing> standing_of(const std::string& name, const std::deque<Side>& sides,
                                    std::span<const std::string> values, std::size_t baseline,
                                    double threshold) {
  std::vector<std::pair<double, std::size_t>> ranking;  // Seconds, and the side.
  std::size_t entrants = 0;
  for (std::size_t i = 0; i < sides.size(); ++i) {
    const CaseSummary* entry = sides[i].find(name);
    if (entry == nullptr) continue;
    ++entrants;
    if (entry->status == Status::ok && !entry->runs.empty())
      ranking.emplace_back(mean_seconds(entry->runs), i);
  }
  if (entrants < 2 || ranking.empty()) return std::nullopt;
  std::sort(ranking.begin(), ranking.end());
  Standing standing{.name = name, .winner = values[ranking.front().second], .seconds = ranking.front().first};
  for (const auto& [seconds, side] : std::span(ranking).subspan(1)) {
    if (seconds <= standing.seconds * (1 + threshold)) standing.tied.push_back(values[side]);
  }
  const auto is_baseline = [&](const auto& entry) { return entry.second == baseline; };
  const auto ours = std::ranges::find_if(ranking, is_baseline);
  const auto other = std::ranges::find_if_not(ranking, is_baseline);
  if (other != ranking.end()) standing.best_other = values[other->second];
  if (other != ranking.end() && ours != ranking.end()) standing.baseline_ratio = ours->first / other->first;
  return standing;
}

}  // namespace

std::vector<Standing> standings_of(const std::deque<Side>& sides, std::span<const std::string> values,
                                   std::size_t baseline, double threshold) {
  std::vector<Standing> standings;
  std::unordered_set<std::string_view> seen;
  for (const Side& side : sides) {
    for (const CaseSummary& summary : side.cases()) {
      if (!seen.insert(summary.name).second) continue;
      if (auto standing = standing_of(summary.name, sides, values, baseline, threshold))
        standings.push_back(std::move(*standing));
    }
  }
  return standings;
}

}  // namespace headroom
