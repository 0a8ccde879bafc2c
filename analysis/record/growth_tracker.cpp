#include "analysis/record/growth_tracker.hpp"

#include <algorithm>
#include <bit>
#include <span>
#include <utility>

#include "analysis/statistics/median.hpp"

namespace headroom {

void GrowthTracker::end_visit(const MemoryLedger& in_use) {
  if (visits_ % stride_ == 0) {
    if (levels_.size() == kMaxLevels) {
      for (std::size_t i = 0; i < kMaxLevels / 2; ++i)
        levels_[i] = std::min(levels_[2 * i], levels_[2 * i + 1]);
      levels_.resize(kMaxLevels / 2);
      stride_ *= 2;
    }
    levels_.push_back(in_use.live_bytes());
    latest_ = in_use.holdings();
  }
  levels_.back() = std::min(levels_.back(), in_use.live_bytes());
  if (std::has_single_bit(++visits_)) early_ = std::exchange(next_early_, in_use.holdings());
}

std::optional<MemoryGrowth> GrowthTracker::growth() const {
  if (levels_.size() < kFewestVisits) return std::nullopt;
  const auto levels = std::span(levels_).subspan(levels_.size() / 4);
  const auto floor_of = [&](std::size_t third) {
    return *std::min_element(levels.begin() + levels.size() * third / 3,
                             levels.begin() + levels.size() * (third + 1) / 3);
  };
  if (floor_of(0) >= floor_of(1) || floor_of(1) >= floor_of(2)) return MemoryGrowth{};
  std::vector<double> slopes;
  for (std::size_t to = 0; to < levels.size(); ++to) {
    for (std::size_t from = 0; from < to; ++from)
      slopes.push_back(static_cast<double>(levels[to] - levels[from]) /
                       static_cast<double>((to - from) * stride_));
  }
  const double rate = median(slopes);
  return rate > 0 ? MemoryGrowth{rate, largest_gainer()} : MemoryGrowth{};
}

StackId GrowthTracker::largest_gainer() const {
  std::pair<int64_t, StackId> largest{};
  for (const auto& [stack, holding] : latest_) {
    const auto before = early_.find(stack);
    largest = std::max(largest, {holding.bytes - (before != early_.end() ? before->second.bytes : 0), stack});
  }
  return largest.second;
}

}  // namespace headroom
