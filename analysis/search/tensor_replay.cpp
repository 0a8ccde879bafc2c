#include "analysis/search/tensor_replay.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "analysis/result/metrics.hpp"
#include "analysis/search/cache_model.hpp"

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

/// A large block includes up to 1 MiB that was not worth splitting off. Scaled up, that would stop tensors of
/// one size from reusing each other's blocks, so sizes that are this close all become the smallest of them.
void remove_padding(std::vector<ScalingTensor>& tensors) {
  constexpr int64_t kSmallestBytes = 10 * kMiB;
  std::set<std::pair<double, int64_t>> sizes;
  for (const auto& [traced, power] : tensors) sizes.emplace(power, traced.bytes);
  for (auto& [traced, power] : tensors) {
    if (power > 0 && traced.bytes >= kSmallestBytes)
      traced.bytes = sizes.lower_bound({power, traced.bytes - kMiB})->second;
  }
}

/// Pairs each tensor with the one that the same stack made in the same turn in a smaller run.
std::vector<ScalingTensor> scaling_tensors(const TensorTrace& large, const TensorTrace& small, double ratio) {
  std::map<uint64_t, std::deque<int64_t>> small_sizes;
  for (const TracedTensor& tensor : small) small_sizes[tensor.origin].push_back(tensor.bytes);
  std::vector<ScalingTensor> tensors;
  for (const TracedTensor& traced : large) {
    ScalingTensor& tensor = tensors.emplace_back(ScalingTensor{traced});
    std::deque<int64_t>& sizes = small_sizes[traced.origin];
    if (sizes.empty()) continue;
    const double growth = static_cast<double>(traced.bytes) / static_cast<double>(sizes.front());
    tensor.power = std::clamp(std::round(std::log(growth) / std::log(ratio)), 0.0, 3.0);
    sizes.pop_front();
  }
  remove_padding(tensors);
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
  constexpr int64_t kSteps = 256;
  const auto& [last_value, last] = *passed.rbegin();
  const auto past_half = passed.upper_bound(last_value / 2 + last_value / 8);
  if (past_half == passed.begin()) return std::nullopt;
  const auto& [half_value, half] = *std::prev(past_half);
  if (half_value <= 0 || last.row.explanation.tensor_trace.empty()) return std::nullopt;

  const auto largest = static_cast<double>(last_value);
  const std::vector<ScalingTensor> tensors =
      scaling_tensors(last.row.explanation.tensor_trace, half.row.explanation.tensor_trace,
                      largest / static_cast<double>(half_value));
  const auto replay_at = [&](int64_t value) {
    return replay_tensors(tensors, static_cast<double>(value) / largest, capacity_bytes);
  };
  // The first test is of the model of the allocator, and the second of the scaling.
  if (!agrees_with(replay_at(last_value).value_or(ReplayPeaks{}).reserved_bytes,
                   metric("reserved_peak_bytes"), last.row) ||
      !agrees_with(replay_at(half_value).value_or(ReplayPeaks{}).tensor_bytes, metric("tensor_peak_bytes"),
                   half.row))
    return std::nullopt;

  // A size may fit although a smaller one does not, so this is a scan and not a bisection.
  std::optional<int64_t> fitted;
  for (int64_t value = most / 2; value <= most; value += std::max<int64_t>(most / 2 / kSteps, 1)) {
    if (!replay_at(value)) return fitted;
    fitted = value;
  }
  return std::nullopt;
}

}  // namespace headroom
