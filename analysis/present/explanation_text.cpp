#include "analysis/present/explanation_text.hpp"

#include <algorithm>
#include <ostream>
#include <set>

#include <fmt/core.h>

#include "analysis/result/call_site.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/result/range_axes.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/table.hpp"

namespace headroom {
namespace {

constexpr std::size_t kRangesExplained = 3;
constexpr int64_t kFewestReloads = 3;
constexpr double kHostBoundShare = 0.5;
constexpr double kLargeShare = 0.05;

std::string range_of(const Row& row) { return in_quotes(row.name.substr(kRangeRowPrefix.size())); }
std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

/// The ranges for which `weight` is above zero: the step first, and then the heaviest.
std::vector<const Row*> ranges_by(const std::vector<Row>& rows, const auto& weight) {
  std::vector<const Row*> chosen;
  for (const Row& row : rows) {
    if (weight(row) > 0) chosen.push_back(&row);
  }
  std::ranges::stable_sort(chosen, std::greater(), [&](const Row* row) {
    return std::pair(metric("tpot_ms").in(*row).has_value(), weight(*row));
  });
  return chosen;
}

std::string large_causes(const IdleTime& idle) {
  constexpr std::array kWords{"loading and compiling modules", "allocating", "synchronising or copying",
                              "launching", "other host code"};
  std::multimap<double, std::string, std::greater<>> causes;
  for (std::size_t work = 0; work < kWords.size(); ++work) {
    if (const double share = idle.shares.at(work); share >= kLargeShare)
      causes.emplace(share, fmt::format("{} {}", whole_percent(share), kWords.at(work)));
  }
  return causes.empty() ? "" : fmt::format(" ({})", joined(values_of(causes)));
}

std::string ordinal(int64_t number) {
  const bool is_regular = number % 10 > 3 || number % 100 / 10 == 1;
  return with_commas(number) + std::array{"th", "st", "nd", "rd"}.at(is_regular ? 0 : number % 10);
}

void print_loading(const Row& row, std::ostream& out) {
  const IdleTime& idle = *row.explanation.idle;
  const std::string when =
      !idle.loading_period       ? fmt::format("{} visits after the first", with_commas(idle.loading_visits))
      : idle.loading_period == 1 ? "each visit"
                                 : fmt::format("each {} visit", ordinal(*idle.loading_period));
  out << fmt::format("{} loads a new module at {}, as a program does that recompiles for each new length\n",
                     range_of(row), when);
}

}  // namespace

std::string at_site(const CallStack& stack) { return with_prefix(" at ", printable(call_site(stack))); }

void print_idle_time(const std::vector<Row>& rows, std::ostream& out) {
  const auto idle_seconds = [](const Row& row) {
    const double share = metric("gpu_idle_share").in(row).value_or(0);
    const bool is_notable = share >= kHostBoundShare || (share > 0 && metric("tpot_ms").in(row));
    return is_notable ? share * row.explanation.idle->visit_seconds * *metric("visits").in(row) : 0;
  };
  const std::vector<const Row*> waiting = ranges_by(rows, idle_seconds);
  for (const Row* row : first_few(waiting, kRangesExplained)) {
    const IdleTime& idle = *row->explanation.idle;
    const double share = *metric("gpu_idle_share").in(*row);
    out << fmt::format("{} is {}bound by the host: the GPU is idle for {} of a visit's {}{}\n",
                       range_of(*row), share >= kHostBoundShare ? "" : "not ", whole_percent(share),
                       readable_seconds(idle.visit_seconds), large_causes(idle));
  }
  // A few later loads are usual, as libraries choose other kernels for other shapes.
  const auto reloads = [](const Row& row) {
    const IdleTime idle = row.explanation.idle.value_or(IdleTime{});
    const bool keeps_loading = idle.loading_period || static_cast<double>(idle.loading_visits) >=
                                                          metric("visits").in(row).value_or(0) / 4;
    return keeps_loading && idle.loading_visits >= kFewestReloads ? idle.loading_visits : 0;
  };
  const std::vector<const Row*> loading = ranges_by(rows, reloads);
  for (const Row* row : first_few(loading, kRangesExplained)) print_loading(*row, out);
}

void print_attention(const Row& run, std::ostream& out) {
  for (const AttentionUse& use : run.explanation.attention) {
    if (use.path == kUnfusedPath) {
      out << fmt::format("Attention fell back to unfused kernels {}{}\n", counted(use.count, "time"),
                         at_site(use.stack));
    } else {
      out << fmt::format("Attention ran in {} kernels, launched {}\n", printable(use.path),
                         counted(use.count, "time"));
    }
  }
}

void print_peak(const Row& run, std::ostream& out) {
  if (const auto tensor_bytes = metric("tensor_peak_bytes").in(run)) {
    const bool is_fragmented = *metric("reserved_peak_bytes").in(run) > 2 * *tensor_bytes + 64 * kMiB;
    out << fmt::format(
        "PyTorch's tensors took {} at most, and it reserved {}{}\n",
        metric("tensor_peak_bytes").readable(run), metric("reserved_peak_bytes").readable(run),
        is_fragmented
            ? ": most of that is fragments, which PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True can reuse"
            : "");
  }
  const std::vector<MemoryOwner>& owners = run.explanation.peak_owners;
  if (std::ranges::all_of(owners, &CallStack::empty, &MemoryOwner::stack)) {
    const auto sizes = collect(run.workspace, [](const RegionUse& use) { return readable_bytes(use.bytes); });
    if (!sizes.empty()) out << "The largest allocations at the peak: " << joined(sizes) << '\n';
    return;
  }
  Table table({{"At the peak", Table::Align::right}, {"Blocks", Table::Align::right}, {"Allocated at"}});
  for (const MemoryOwner& owner : owners)
    table.add({readable_bytes(owner.bytes), with_commas(owner.count),
               owner.stack.empty() ? "no stack was taken" : call_site(owner.stack)});
  table.print(out << '\n');
  out << '\n';
}

void print_growth(const std::vector<Row>& rows, std::ostream& out) {
  std::set<std::string> sites;  // Every range of a loop sees the same growth.
  for (const Row* row : ranges_by(
           rows, [](const Row& range) { return metric("growth_bytes_per_visit").in(range).value_or(0); })) {
    const std::string site = at_site(row->explanation.growth_stack);
    if (sites.size() == kRangesExplained || !sites.insert(site).second) continue;
    out << fmt::format("Memory grows by {} with each visit to {}{}\n",
                       metric("growth_bytes_per_visit").readable(*row), range_of(*row),
                       with_prefix("; the largest part is allocated", site));
  }
}

}  // namespace headroom
