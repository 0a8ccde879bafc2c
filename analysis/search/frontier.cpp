#include "analysis/search/frontier.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include <fmt/core.h>

#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

/// A value that makes no sense, such as a context with no token to generate, is neither safe nor a failure.
bool ends_safety(const Trial& trial) { return trial.outgrows || (trial.is_real() && !trial.passed()); }

/// Continues the last two edges as a power law: a constant for a launch limit, and 1 / batch for memory.
std::optional<int64_t> predicted_edge(const Frontier& frontier, int64_t value) {
  const std::vector<FrontierPoint>& points = frontier.points;
  if (points.empty()) return std::nullopt;
  const FrontierPoint& last = points.back();
  const FrontierPoint& earlier = points[points.size() - std::min<std::size_t>(points.size(), 2)];
  if (!last.safe_up_to) return frontier.range.low();
  if (earlier.safe_up_to.value_or(0) == 0 || earlier.value == 0 || &earlier == &last) return last.safe_up_to;
  const auto ratio = [](int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(b); };
  const double power =
      std::log(ratio(*last.safe_up_to, *earlier.safe_up_to)) / std::log(ratio(last.value, earlier.value));
  const double edge = static_cast<double>(*last.safe_up_to) *
                      std::pow(ratio(value, last.value), std::clamp(power, -2.0, 2.0));
  return frontier.range.floor(
      static_cast<int64_t>(std::min(edge, static_cast<double>(frontier.range.high()))));
}

/// Finds the first value of one range that is not safe.
class EdgeFinder {
 public:
  EdgeFinder(const SearchRange& range, Probe probe) : range_(range), probe_(std::move(probe)) {}

  /// Each step returns false if it is interrupted.
  bool try_values(std::vector<int64_t> values) {
    std::erase_if(values, [&](int64_t value) { return trials_.contains(value); });
    if (values.empty()) return true;
    std::vector<Trial> outcomes = probe_(values);
    for (std::size_t i = 0; i < outcomes.size(); ++i) trials_.emplace(values[i], std::move(outcomes[i]));
    return outcomes.size() == values.size();
  }

  bool close_in_from(int64_t guess) {
    if (!try_values({guess})) return false;
    const int64_t span = range_.high() - range_.low();
    for (int64_t stride = std::max<int64_t>(range_.step(), 1);; stride = std::min(2 * stride, span)) {
      const std::optional<int64_t> value = next_value(guess, stride);
      if (!value) return true;
      if (!try_values({*value})) return false;
    }
  }

  /// Lowers the edge until the `count` values below it are all safe.
  bool check_below(int64_t count) {
    for (std::size_t known = 0; count > 0 && std::exchange(known, trials_.size()) < trials_.size();) {
      const auto edge = first_unsafe();
      if (edge == trials_.end()) break;
      std::vector<int64_t> values;
      for (int64_t value = edge->first; std::ssize(values) < count && value > range_.low();)
        values.push_back(value = range_.floor(value - 1));
      if (!try_values({values.rbegin(), values.rend()})) return false;
    }
    return true;
  }

  /// Tries the failure at the edge again. `repeats` says whether it happened again.
  bool repeat_failure(bool& repeats) const {
    const auto edge = first_unsafe();
    if (edge == trials_.end() || !edge->second.is_real()) return true;
    const std::vector<Trial> again = probe_({&edge->first, 1});
    repeats = again.empty() || ends_safety(again.front());
    return !again.empty();
  }

  [[nodiscard]] FrontierPoint point_at(int64_t second_value) const {
    FrontierPoint point{.value = second_value};
    const auto edge = first_unsafe();
    for (auto tried = trials_.begin(); tried != edge; ++tried) {
      if (tried->second.passed()) point.safe_up_to = tried->first;
    }
    if (edge == trials_.end() && point.safe_up_to) return point;
    const Trial& trial = (edge != trials_.end() ? edge : trials_.begin())->second;
    point.status = trial.status();
    point.reason = trial.reason();
    if (trial.outgrows || point.status == Status::out_of_memory) point.broken_limit = kMemoryLimit;
    for (const LaunchRecord& launch : trial.row.launches.value_or(std::vector<LaunchRecord>{})) {
      if (launch.diagnosis.broken_limit && point.broken_limit.empty())
        point.broken_limit = to_string(*launch.diagnosis.broken_limit);
    }
    return point;
  }

  [[nodiscard]] int64_t trials() const { return std::ssize(trials_); }

 private:
  [[nodiscard]] Trials::const_iterator first_unsafe() const {
    return std::ranges::find_if(trials_, [](const Tried& tried) { return ends_safety(tried.second); });
  }

  /// A stride away from the guess while one side of the edge is unknown or far, and then the middle.
  [[nodiscard]] std::optional<int64_t> next_value(int64_t guess, int64_t stride) const {
    const auto unsafe = first_unsafe();
    if (unsafe == trials_.begin())
      return unsafe->first == range_.low()
                 ? std::nullopt
                 : std::optional(range_.floor(std::max(unsafe->first - stride, range_.low())));
    const int64_t safe = std::prev(unsafe)->first;
    if (safe == range_.high()) return std::nullopt;
    const int64_t upwards = range_.floor(safe + (range_.step() == SearchRange::kPowersOfTwo ? safe : stride));
    if (unsafe == trials_.end()) return upwards;
    const int64_t middle = range_.middle(safe, unsafe->first);
    if (middle == safe) return std::nullopt;
    if (safe == guess && stride <= range_.step()) return upwards;
    return middle;
  }

  const SearchRange& range_;
  Probe probe_;
  Trials trials_;
};

}  // namespace

void trace_frontier(Frontier& frontier, const ProbeAt& probe_at, const SearchOptions& options,
                    const std::function<void(const Frontier&)>& on_point) {
  const SearchRange& range = frontier.range;
  for (const int64_t value : frontier.second_values) {
    EdgeFinder finder(range, probe_at(value));
    const bool climbs =
        std::has_single_bit(frontier.points.size() + 1) || value == frontier.second_values.back();
    bool repeats = true;
    const bool finished = (!climbs || finder.try_values(range.ladder(options.rungs))) &&
                          finder.close_in_from(predicted_edge(frontier, value).value_or(range.high())) &&
                          finder.check_below(options.ripple) &&
                          (!options.may_be_flaky || finder.repeat_failure(repeats));
    frontier.trials += finder.trials();
    if (!finished) return;
    frontier.points.push_back(finder.point_at(value));
    if (!repeats) {
      frontier.is_flaky = true;
      frontier.notes.push_back(fmt::format("at {} {}, the failure at the edge did not happen a second time",
                                           frontier.second_axis, with_commas(value)));
    }
    if (on_point) on_point(frontier);
  }
}

}  // namespace headroom
