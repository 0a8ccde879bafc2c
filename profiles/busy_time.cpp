#include "profiles/busy_time.hpp"

#include <algorithm>

namespace headroom {

void BusyTime::add(std::uint64_t start_ns, std::uint64_t end_ns) {
  intervals_.emplace_back(start_ns, end_ns);
  if (intervals_.size() >= 2 * kKeptIntervals) compact(kKeptIntervals);
}

void BusyTime::compact(std::size_t kept) {
  if (!std::is_sorted(intervals_.begin(), intervals_.end())) std::sort(intervals_.begin(), intervals_.end());
  std::size_t count = 0;
  for (const Interval& next : intervals_) {
    if (count > 0 && next.first <= intervals_[count - 1].second) {
      intervals_[count - 1].second = std::max(intervals_[count - 1].second, next.second);
    } else {
      intervals_[count++] = next;
    }
  }
  intervals_.resize(count);
  const auto first_kept = intervals_.end() - static_cast<std::ptrdiff_t>(std::min(kept, count));
  std::for_each(intervals_.begin(), first_kept,
                [&](const Interval& old) { summed_ns_ += old.second - old.first; });
  intervals_.erase(intervals_.begin(), first_kept);
}

double BusyTime::seconds() const {
  BusyTime all = *this;
  all.compact(0);
  return static_cast<double>(all.summed_ns_) * 1e-9;
}

}  // namespace headroom
