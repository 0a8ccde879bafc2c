#pragma once

#include <cstdint>
#include <utility>
#include <vector>

namespace headroom {

/// The time during which at least one kernel ran: the length of a union of intervals that come in any order.
///
/// Its size is bounded. Only the latest `kKeptIntervals` stretches of work are kept, and the earlier ones are
/// summed. CUPTI delivers records far closer to their order than that.
class BusyTime {
 public:
  static constexpr std::size_t kKeptIntervals = 1 << 14;

  void add(std::uint64_t start_ns, std::uint64_t end_ns);
  [[nodiscard]] double seconds() const;

 private:
  using Interval = std::pair<std::uint64_t, std::uint64_t>;

  /// Joins the intervals that overlap, and sums all but the last `kept`.
  void compact(std::size_t kept);

  std::vector<Interval> intervals_;
  std::uint64_t summed_ns_ = 0;
};

}  // namespace headroom
