#pragma once

#include <optional>

#include "profiles/memory_ledger.hpp"

namespace headroom {

struct MemoryGrowth {
  double bytes_per_visit = 0;
  StackId stack = 0;  ///< Whose holding grew the most.
};

/// Whether the memory in use keeps rising from the end of one visit of a range to the end of the next.
///
/// The first quarter of the visits is warm-up. The rest is cut into thirds, and memory grows only if the
/// lowest level rises from each third to the next. A single step up, or memory that is freed now and then, is
/// therefore no growth. The rate is the median slope between pairs of visits.
class GrowthTracker {
 public:
  static constexpr std::size_t kFewestVisits = 4;

  void end_visit(const MemoryLedger& in_use);
  /// Empty if there were too few visits to tell.
  [[nodiscard]] std::optional<MemoryGrowth> growth() const;

 private:
  static constexpr std::size_t kMaxLevels = 256;

  [[nodiscard]] StackId largest_gainer() const;

  uint64_t visits_ = 0;
  uint64_t stride_ = 1;          ///< The visits from one level to the next.
  std::vector<int64_t> levels_;  ///< Each is the lowest of its visits.
  Holdings early_;               ///< From between a quarter and half of the way.
  Holdings next_early_;
  Holdings latest_;
};

}  // namespace headroom
