#include "analysis/search/tensor_replay.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/result/metrics.hpp"
#include "analysis/search/cache_model.hpp"
#include "analysis/search/growth.hpp"

namespace headroom {
namespace {

/// A tensor of the largest run, whose size is taken to be proportional to a whole power of the axis.
struct ScalingTensor {
  TracedTensor traced;
  double power = 0;
};

struct ReplayPeaks {
  int64_t tensor_bytes = 0;
  int64_t reserved_bytes = 0;
};

constexpr int kHighestPower = 3;

/// The sizes of a run's blocks, in the order in which each stack made them.
using SizesByOrigin = std::map<uint64_t, std::vector<int64_t>>;

SizesByOrigin sizes_by_origin(const Trial& trial) {
  SizesByOrigin sizes;
  for (const TracedTensor& tensor : trial.row.explanation.tensor_trace)
    sizes[tensor.origin].push_back(tensor.bytes);
  return sizes;
}

/// The trace holds blocks, but it is the requests that scale. `blocks` has one tensor's block in each run,
/// against the run's share of the largest. Padding only adds, so the request is the least that any run
/// implies. Empty if no power of the axis explains every block.
std::optional<ScalingTensor> without_padding(TracedTensor traced, const std::vector<Point>& blocks) {
  std::optional<ScalingTensor> best;
  double least_padding = HUGE_VAL;
  for (int power = 0; power <= kHighestPower; ++power) {
    double request = HUGE_VAL;
    for (const auto& [scale, bytes] : blocks) request = std::min(request, bytes / std::pow(scale, power));
    double padding = 0;
    for (const auto& [scale, bytes] : blocks) {
      const double extra = bytes - request * std::pow(scale, power);
      padding += extra <= CacheModel::most_padding_bytes(bytes) ? extra : HUGE_VAL;
    }
    if (padding >= least_padding) continue;
    least_padding = padding;
    traced.bytes = std::llround(request);
    best = {traced, static_cast<double>(power)};
  }
  return best;
}

/// A tensor that is padded in every run stays a little too large. Scaled up, that would stop tensors of one
/// size from reusing each other's blocks, so sizes that are this close all become the smallest of them.
void merge_close_sizes(std::vector<ScalingTensor>& tensors) {
  constexpr int64_t kSmallestBytes = 10 * kMiB;
  std::set<std::pair<double, int64_t>> sizes;
  for (const auto& [traced, power] : tensors) sizes.emplace(power, traced.bytes);
  for (auto& [traced, power] : tensors) {
    if (power > 0 && traced.bytes >= kSmallestBytes)
      traced.bytes = sizes.lower_bound({power, traced.bytes - kMiB})->second;
  }
}

/// Pairs each tensor of the largest run with those that the same stack made in the same turn in the others.
/// One that follows no power exactly gets the power that is nearest to its growth since `half_value`.
std::vector<ScalingTensor> scaling_tensors(const Trials& passed, int64_t half_value) {
  const auto& [last_value, last] = *passed.rbegin();
  std::map<int64_t, SizesByOrigin> runs;
  for (const auto& [value, trial] : passed) {
    if (value > 0) runs[value] = sizes_by_origin(trial);
  }
  const auto scale_of = [largest = static_cast<double>(last_value)](int64_t value) {
    return static_cast<double>(value) / largest;
  };
  std::map<uint64_t, std::size_t> turns;
  std::vector<ScalingTensor> tensors;
  for (const TracedTensor& traced : last.row.explanation.tensor_trace) {
    const std::size_t turn = turns[traced.origin]++;
    const std::size_t turn_count = runs[last_value][traced.origin].size();
    std::vector<Point> blocks;
    for (auto& [value, sizes] : runs) {
      if (const std::vector<int64_t>& made = sizes[traced.origin]; made.size() == turn_count)
        blocks.push_back({scale_of(value), static_cast<double>(made[turn])});
    }
    if (const auto exact = blocks.size() > 1 ? without_padding(traced, blocks) : std::nullopt) {
      tensors.push_back(*exact);
    } else if (const std::vector<int64_t>& made = runs[half_value][traced.origin]; turn < made.size()) {
      const double share = static_cast<double>(made[turn]) / static_cast<double>(traced.bytes);
      const double power = std::round(std::log(share) / std::log(scale_of(half_value)));
      tensors.push_back({traced, std::clamp<double>(power, 0, kHighestPower)});
    } else {
      tensors.push_back({traced});
    }
  }
  merge_close_sizes(tensors);
  return tensors;
}

/// Empty if memory runs out.
std::optional<ReplayPeaks> replay_tensors(const std::vector<ScalingTensor>& tensors, double scale,
                                          int64_t capacity_bytes) {
  struct Live {
    int64_t address;
    int64_t bytes;
  };
  CacheModel cache(capacity_bytes);
  std::multimap<std::size_t, Live> by_end;
  int64_t live_bytes = 0;
  ReplayPeaks peaks;
  for (std::size_t turn = 0; turn < tensors.size(); ++turn) {
    while (const auto ended = by_end.extract(turn)) {
      cache.free(ended.mapped().address);
      live_bytes -= ended.mapped().bytes;
    }
    const auto& [traced, power] = tensors[turn];
    const auto bytes = static_cast<int64_t>(
        std::clamp(static_cast<double>(traced.bytes) * std::pow(scale, power), 1.0, 0x1p60));
    const std::optional<int64_t> address = cache.allocate(bytes);
    if (!address) return std::nullopt;
    by_end.emplace(traced.freed_before, Live{*address, bytes});
    live_bytes += bytes;
    peaks = {std::max(peaks.tensor_bytes, live_bytes),
             std::max(peaks.reserved_bytes, cache.reserved_bytes())};
  }
  return peaks;
}

bool agrees_with(int64_t replayed_bytes, const Metric& known, const Row& row) {
  constexpr double kReplayTolerance = 0.03;
  const double measured = known.in(row).value_or(0);
  return std::abs(static_cast<double>(replayed_bytes) - measured) <= kReplayTolerance * measured;
}

}  // namespace

std::optional<int64_t> replayed_edge(const Trials& passed, int64_t capacity_bytes, int64_t most) {
  const auto& [last_value, last] = *passed.rbegin();
  const auto past_half = passed.upper_bound(last_value / 2 + last_value / 8);
  if (past_half == passed.begin()) return std::nullopt;
  const auto& [half_value, half] = *std::prev(past_half);
  if (half_value <= 0 || last.row.explanation.tensor_trace.empty()) return std::nullopt;

  const auto largest = static_cast<double>(last_value);
  const std::vector<ScalingTensor> tensors = scaling_tensors(passed, half_value);
  const auto replay_at = [&](int64_t value) {
    return replay_tensors(tensors, static_cast<double>(value) / largest, capacity_bytes);
  };
  // The first test is of the model of the allocator, and the second of the scaling.
  if (!agrees_with(replay_at(last_value).value_or(ReplayPeaks{}).reserved_bytes,
                   metric("reserved_peak_bytes"), last.row) ||
      !agrees_with(replay_at(half_value).value_or(ReplayPeaks{}).tensor_bytes, metric("tensor_peak_bytes"),
                   half.row))
    return std::nullopt;

  // Whether a small tensor fits in what rounding leaves of a large segment changes from one size to the next.
  // Near the edge, sizes that fit and sizes that do not are therefore mixed, and this is a scan.
  constexpr int64_t kReplayedTensors = 1 << 21;  // In all. It bounds the time of the scan.
  const int64_t replays = std::max<int64_t>(kReplayedTensors / std::ssize(tensors), 256);
  std::optional<int64_t> fitted;
  for (int64_t value = most / 2; value <= most; value += std::max<int64_t>(most / 2 / replays, 1)) {
    if (!replay_at(value)) return fitted;
    fitted = value;
  }
  return std::nullopt;
}

}  // namespace headroom
