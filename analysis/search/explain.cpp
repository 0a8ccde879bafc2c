#include "analysis/search/explain.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/search/occupancy.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/short_names.hpp"

namespace headroom {
namespace {

constexpr std::size_t kKernelNameWidth = 60;

/// Each kernel's longest-running launch, the longest first.
std::vector<LaunchRecord> main_launches(const Row& row) {
  std::vector<LaunchRecord> launches = row.launches.value_or(std::vector<LaunchRecord>{});
  std::ranges::stable_sort(launches, std::greater(), &LaunchRecord::gpu_seconds);
  std::vector<LaunchRecord> kept;
  for (const LaunchRecord& launch : launches) {
    if (std::ranges::count(kept, launch.kernel, &LaunchRecord::kernel) == 0) kept.push_back(launch);
  }
  return kept;
}

/// The names of the kernels in `launches` that are not in `except`.
std::string kernel_list(const std::vector<LaunchRecord>& launches,
                        const std::vector<LaunchRecord>& except = {}) {
  constexpr std::size_t kMostNames = 6;
  std::vector<std::string> names;
  for (const LaunchRecord& launch : launches) {
    if (std::ranges::count(except, launch.kernel, &LaunchRecord::kernel) == 0) names.push_back(launch.kernel);
  }
  return joined_briefly(short_names(names, kKernelNameWidth), kMostNames, names.size());
}

/// How many rounds the grid takes.
int64_t wave_count(const LaunchRecord& launch, const GpuLimits& gpu) {
  return ceil_div(launch.shape.grid.volume(), std::max<int64_t>(resident_blocks(launch, gpu), 1));
}

/// The size that the maker publishes, or 0 for a card that is not listed.
int64_t published_l2_bytes(const GpuLimits& gpu) {
  for (const auto& [pattern, mebibytes] : {std::pair{"*A100*", 40},
                                           {"*H100*", 50},
                                           {"*H200*", 50},
                                           {"*B200*", 126},
                                           {"*L40*", 96},
                                           {"*L4", 48},
                                           {"*RTX 4090", 72},
                                           {"*RTX 5090", 96}}) {
    if (matches(pattern, gpu.name)) return mebibytes * kMiB;
  }
  return 0;
}

std::optional<std::string> outgrown_l2(const Row& row, const GpuLimits& gpu) {
  int64_t bytes = row.workspace_peak_bytes.value_or(0);
  for (const auto& [name, more] : row.other_memory_bytes) bytes += more;
  // A large L2 has two halves, and data that every SM reads is kept in both.
  const int64_t l2_bytes = published_l2_bytes(gpu);
  if (l2_bytes == 0 || bytes < l2_bytes * 2 / 5 || bytes > l2_bytes * 3 / 2) return std::nullopt;
  return fmt::format("its {} of data may no longer fit in the L2 cache of {}", readable_bytes(bytes),
                     readable_bytes(l2_bytes));
}

std::vector<std::string> launch_changes(const Row& below, const Row& above, const GpuLimits& gpu) {
  const std::vector<LaunchRecord> before = main_launches(below);
  const std::vector<LaunchRecord> after = main_launches(above);
  std::vector<std::string> changes;
  if (const std::string gone = kernel_list(before, after); !gone.empty())
    changes.push_back("it no longer runs " + gone);
  if (const std::string come = kernel_list(after, before); !come.empty())
    changes.push_back("it now runs " + come);
  for (const LaunchRecord& now : after) {
    const auto was = std::ranges::find(before, now.kernel, &LaunchRecord::kernel);
    if (was == before.end() || was->shape.grid == now.shape.grid) continue;
    const auto extents = [](const Dim3& d) { return fmt::format("{} x {} x {}", d.x, d.y, d.z); };
    changes.push_back(fmt::format("the grid of {} goes from {} to {}",
                                  shortened(now.kernel, kKernelNameWidth), extents(was->shape.grid),
                                  extents(now.shape.grid)));
    if (gpu.sm_count > 0 && wave_count(*was, gpu) != wave_count(now, gpu))
      changes.back() +=
          fmt::format(", and from {} to {}", counted(wave_count(*was, gpu), "wave"), wave_count(now, gpu));
    break;
  }
  return changes;
}

/// The power of the axis with which the workspace grows over the last doubling up to `last`, past any cliff.
std::optional<double> workspace_power(const Search& found, const Tried& last) {
  int64_t earliest = 1;
  for (const Cliff& cliff : found.cliffs) {
    if (cliff.kind != CliffKind::speed && cliff.above <= last.first) earliest = cliff.above;
  }
  const Tried* first = nullptr;
  for (const Tried& tried : found.trials) {
    if (tried.first >= earliest && tried.first <= last.first / 2 && tried.second.passed()) first = &tried;
  }
  const auto bytes = [](const Tried& of) {
    return static_cast<double>(of.second.row.workspace_peak_bytes.value_or(0));
  };
  // An allocator's granules make a small workspace grow in fits.
  if (first == nullptr || bytes(*first) < 4 * kMiB || bytes(last) == 0) return std::nullopt;
  return std::log(bytes(last) / bytes(*first)) /
         std::log(static_cast<double>(last.first) / static_cast<double>(first->first));
}

}  // namespace

void explain_speed_cliffs(Search& found, const GpuLimits& gpu) {
  for (Cliff& cliff : found.cliffs) {
    if (cliff.kind != CliffKind::speed) continue;
    const Row& above = found.trials.at(cliff.above).row;
    std::vector<std::string> changes = launch_changes(found.trials.at(cliff.below).row, above, gpu);
    if (const auto l2 = outgrown_l2(above, gpu); l2 && cliff.time_ratio > 1) changes.push_back(*l2);
    if (changes.empty())
      changes.emplace_back(above.launches ? "the kernels and their grids are the same"
                                          : "no launches were recorded");
    cliff.reason += "; " + joined(changes, "; ");
  }
}

void explain_approach(Search& found) {
  const Tried* last = nullptr;
  for (const Tried& tried : found.trials) {
    if (tried.second.passed()) last = &tried;
    if (last != nullptr && is_failure(tried.second.status())) break;
  }
  if (last == nullptr) return;
  const Row& row = last->second.row;
  const std::string& axis = found.range.axis();
  const std::string place = fmt::format("{} {}", axis, with_commas(last->first));
  const std::size_t earlier_notes = found.notes.size();
  if (const std::optional<double> power = workspace_power(found, *last); power > 1.3) {
    const std::string law = std::abs(*power - 2) < 0.3
                                ? "the square of " + axis
                                : fmt::format("{} to the power of {:.1f}", axis, *power);
    found.notes.push_back(fmt::format("the workspace grows with {}, to {} at {}", law,
                                      readable_bytes(*row.workspace_peak_bytes), place));
  }
  if (const std::string fallback = fallback_of(row); !fallback.empty())
    found.notes.push_back(fmt::format("at {} it takes a fallback: {}", place, fallback));
  const auto is_limit = [](const Cliff& cliff) { return cliff.kind != CliffKind::speed; };
  const std::string kernels = kernel_list(main_launches(row));
  if (!kernels.empty() && (found.notes.size() > earlier_notes || std::ranges::any_of(found.cliffs, is_limit)))
    found.notes.push_back(fmt::format("at {} it runs {}", place, kernels));
}

}  // namespace headroom
