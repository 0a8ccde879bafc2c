#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace headroom {

/// Spreads one stream's kernels over lanes, so that no two in a lane overlap. Kernels may come in any order.
class Lanes {
 public:
  /// The first lane that is free for the whole interval, which then takes it.
  std::size_t place(std::uint64_t start_ns, std::uint64_t end_ns) {
    for (std::size_t number = 0;; ++number) {
      Lane& lane = number < lanes_.size() ? lanes_[number] : lanes_.emplace_back();
      const auto next = lane.lower_bound(start_ns);
      if (next != lane.end() && (next->first < end_ns || next->first == start_ns)) continue;
      if (next != lane.begin() && std::prev(next)->second > start_ns) continue;
      lane.emplace_hint(next, start_ns, end_ns);
      if (lane.size() > kKeptKernels) {  // The two oldest become one, with the gap between them.
        lane.begin()->second = std::next(lane.begin())->second;
        lane.erase(std::next(lane.begin()));
      }
      return number;
    }
  }

 private:
  using Lane = std::map<std::uint64_t, std::uint64_t>;  ///< From each start to its end.
  static constexpr std::size_t kKeptKernels = 1 << 14;

  std::vector<Lane> lanes_;
};

}  // namespace headroom
