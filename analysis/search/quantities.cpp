#include "analysis/search/quantities.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/collect.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/search/occupancy.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

/// A launch's amount of each quantity.
std::vector<std::pair<Quantity, int64_t>> amounts_of(const LaunchRecord& launch, const GpuLimits& gpu,
                                                     OptsIn opts_in) {
  std::vector<std::pair<Quantity, int64_t>> amounts;
  const auto add = [&](Limit kind, std::string what, int64_t amount, int64_t limit, std::string limit_name) {
    amounts.emplace_back(Quantity{kind, launch.kernel, std::move(what), limit, std::move(limit_name)},
                         amount);
  };
  const LaunchShape& shape = launch.shape;
  const bool opted_in = shape.opted_in || opts_in == OptsIn::when_needed;
  const int64_t shared_limit = opted_in ? gpu.shared_opt_in_bytes : kDefaultSharedBytes;
  add(Limit::shared_memory, "the shared memory", shape.shared_bytes(), shared_limit,
      fmt::format("the limit {} opt-in of {} B", opted_in ? "with" : "without", with_commas(shared_limit)));
  for (const auto& [dimension, blocks, limit] : {std::tuple('x', shape.grid.x, kMaxGridX),
                                                 {'y', shape.grid.y, kMaxGridYZ},
                                                 {'z', shape.grid.z, kMaxGridYZ}}) {
    add(Limit::grid, fmt::format("the grid's {}", dimension), blocks, limit,
        fmt::format("the limit of {} blocks", with_commas(limit)));
  }
  if (launch.cooperative) {
    const int64_t limit = resident_blocks(launch, gpu);
    add(Limit::cooperative, "the cooperative grid", shape.grid.volume(), limit,
        fmt::format("the {} blocks that {} SMs hold at once", with_commas(limit), gpu.sm_count));
  }
  if (launch.cluster_blocks > 0) {
    constexpr int64_t kPortableBlocks = 8;  // A kernel that ran with more has opted in to twice that.
    const int64_t limit = launch.cluster_blocks > kPortableBlocks ? 2 * kPortableBlocks : kPortableBlocks;
    add(Limit::cluster, "the cluster", launch.cluster_blocks, limit,
        fmt::format("the limit of {} blocks", limit));
  }
  return amounts;
}

int64_t bytes_of(const Metric& known, const Row& row) {
  return static_cast<int64_t>(known.in(row).value_or(0));
}

}  // namespace

std::vector<Point> Quantity::points() const {
  std::vector<Point> points;
  points.reserve(largest.size());
  for (const auto& [x, y] : largest) points.push_back({static_cast<double>(x), static_cast<double>(y)});
  return points;
}

std::vector<Quantity> launch_quantities(const Trials& passed, const GpuLimits& gpu, OptsIn opts_in) {
  std::map<std::pair<std::string, std::string>, Quantity> all;
  for (const auto& [value, trial] : passed) {
    for (const LaunchRecord& launch : *trial.row.launches) {
      for (const auto& [seen, amount] : amounts_of(launch, gpu, opts_in)) {
        Quantity& quantity = all.try_emplace({seen.what, seen.kernel}, seen).first->second;
        // An opt-in lasts, but how many blocks fit at once depends on the latest shape.
        if (seen.limit > quantity.limit || seen.limit_kind == Limit::cooperative)
          std::tie(quantity.limit, quantity.limit_name) = std::tie(seen.limit, seen.limit_name);
        quantity.largest[value] = std::max(quantity.largest[value], amount);
      }
    }
  }
  std::erase_if(all,
                [&](const auto& entry) { return !entry.second.largest.contains(passed.rbegin()->first); });
  return values_of(all);
}

Quantity memory_quantity(const Trials& passed, const GpuLimits& gpu) {
  constexpr Metric kTensors = metric("tensor_peak_bytes");
  const bool has_tensors = std::ranges::all_of(
      passed, [&](const Tried& tried) { return kTensors.in(tried.second.row).has_value(); });
  Quantity memory{.what = has_tensors ? "the tensor peak" : "the memory peak",
                  .limit_name = "the card's " + readable_bytes(gpu.memory_bytes)};
  for (const auto& [value, trial] : passed) {
    int64_t& bytes = memory.largest[value] =
        bytes_of(has_tensors ? kTensors : metric("workspace_peak_bytes"), trial.row);
    for (const auto& [name, more] : trial.row.other_memory_bytes) bytes += more;
  }
  const Row& last = passed.rbegin()->second.row;
  int64_t other_bytes = bytes_of(metric("context_bytes"), last) + last.driver_peak_bytes.value_or(0);
  if (has_tensors)
    other_bytes += std::max<int64_t>(
        last.workspace_peak_bytes.value_or(0) - bytes_of(metric("reserved_peak_bytes"), last), 0);
  memory.limit = gpu.memory_bytes - other_bytes;
  if (other_bytes > 0)
    memory.limit_name += fmt::format(", less {} that the process holds besides", readable_bytes(other_bytes));
  return memory;
}

std::vector<Quantity> site_quantities(const Trials& passed, const Quantity& memory) {
  std::vector<Quantity> sites;
  for (const auto& [site, last_bytes] : passed.rbegin()->second.row.explanation.site_peaks) {
    Quantity& quantity = sites.emplace_back(Quantity{
        .what = "the tensor peak at " + site, .limit = memory.limit, .limit_name = memory.limit_name});
    for (const auto& [value, trial] : passed) {
      const auto& peaks = trial.row.explanation.site_peaks;
      if (const auto peak = peaks.find(site); peak != peaks.end()) quantity.largest[value] = peak->second;
    }
  }
  return sites;
}

}  // namespace headroom
