#pragma once

#include <numeric>

#include "analysis/record/idle_clock.hpp"

namespace headroom {

/// The idle time of one range's visits. A process's first visit loads and warms up whatever the range uses,
/// so it counts only if there is no other.
class IdleTally {
 public:
  void add_visit(const IdleReading& start, const IdleReading& end, bool is_first) {
    if (start.time_ns == 0 || end.time_ns <= start.time_ns) return;
    Sum& sum = is_first ? first_ : later_;
    ++sum.visits;
    sum.wall_ns += end.time_ns - start.time_ns;
    for (std::size_t work = 0; work < sum.idle_ns.size(); ++work)
      sum.idle_ns.at(work) += std::max(end.idle_ns.at(work), start.idle_ns.at(work)) - start.idle_ns.at(work);
  }

  /// A visit other than the first loaded a module. `number` counts from 0.
  void add_loading_visit(int64_t number) {
    if (++loading_visits_ == 2) loading_period_ = number - last_loading_;
    if (number - last_loading_ != loading_period_) loading_period_ = 0;
    last_loading_ = number;
  }

  [[nodiscard]] std::optional<IdleTime> summary(int64_t visits) const {
    const Sum& sum = later_.visits > 0 ? later_ : first_;
    if (sum.visits == 0) return std::nullopt;
    IdleTime idle{.visit_seconds = static_cast<double>(sum.wall_ns) * 1e-9 / static_cast<double>(sum.visits),
                  .loading_visits = loading_visits_};
    const uint64_t whole_ns = std::max(sum.wall_ns, std::reduce(sum.idle_ns.begin(), sum.idle_ns.end()));
    for (std::size_t work = 0; work < idle.shares.size(); ++work)
      idle.shares.at(work) = static_cast<double>(sum.idle_ns.at(work)) / static_cast<double>(whole_ns);
    if (loading_period_ > 0 && last_loading_ + loading_period_ >= visits)
      idle.loading_period = loading_period_;
    return idle;
  }

 private:
  struct Sum {
    int64_t visits = 0;
    uint64_t wall_ns = 0;
    decltype(IdleReading::idle_ns) idle_ns{};
  };

  Sum first_;
  Sum later_;
  int64_t loading_visits_ = 0;
  int64_t last_loading_ = 0;
  int64_t loading_period_ = 0;  ///< 0 once two distances have differed.
};

}  // namespace headroom
