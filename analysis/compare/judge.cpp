#include "analysis/compare/judge.hpp"

#include <algorithm>
#include <cmath>
#include <iterator>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

bool is_regression(Change change, const CaseComparison& pair, const CompareOptions& options) {
  switch (change) {
    case Change::broke:
    case Change::edge_closer:
    case Change::new_cliff:
    case Change::over_budget:
    case Change::more_memory:
    case Change::slower: return true;
    case Change::missing: return !options.allow_missing;
    case Change::added: return is_failure(pair.next->status);
    default: return false;
  }
}

bool was_tried(const CaseSummary* summary) { return summary != nullptr && summary->was_tried(); }

std::string outcome_of(const CaseSummary& summary) {
  return to_string(summary.status) + with_prefix(": ", summary.message);
}

void judge_status(const CaseComparison& pair, Changes& changes) {
  const auto& [base, next, time, unused] = pair;
  if (was_tried(base) && was_tried(next)) {
    if (is_failure(next->status)) {
      changes.emplace(is_failure(base->status) ? Change::still_failing : Change::broke, outcome_of(*next));
    } else if (is_failure(base->status)) {
      changes.emplace(Change::fixed, "was " + outcome_of(*base));
    }
  } else if (was_tried(base)) {
    changes.emplace(Change::missing, next != nullptr ? "now " + outcome_of(*next) : "");
  } else if (next != nullptr && (base == nullptr || was_tried(next))) {
    changes.emplace(Change::added, next->status == Status::ok ? "" : outcome_of(*next));
  }
}

/// A case that only some new runs have counts as missing, unless it is equally rare in the base.
void judge_attendance(const CaseComparison& pair, Changes& changes) {
  if (!was_tried(pair.next)) return;
  const Attendance& now = pair.next->attendance;
  if (now.share() >= (was_tried(pair.base) ? pair.base->attendance.share() : 1)) return;
  changes.emplace(Change::missing,
                  fmt::format("absent or skipped in {} of the {} new runs", now.runs - now.tried, now.runs));
}

void judge_growth(const Metric& grown, double before, double after, double threshold, double floor,
                  Changes& changes) {
  const double smaller = std::min(std::abs(before), std::abs(after));
  if (std::abs(after - before) <= std::max(floor, threshold * smaller)) return;
  std::string detail = fmt::format("{} {} -> {}", grown.key, grown.readable(before), grown.readable(after));
  constexpr double kLargestTellingRatio = 1e4;
  if (before > 0 && after > 0 && std::max(before, after) < kLargestTellingRatio * smaller)
    detail += fmt::format(" ({})", readable_ratio(after / before));
  changes.emplace(after > before ? Change::more_memory : Change::less_memory, detail);
}

/// Memory that only moved between the driver's part and the allocations is no change here.
void judge_driver_memory(const HeldMemory& before, const HeldMemory& after, const CompareOptions& options,
                         Changes& changes) {
  const bool grew = after.driver_bytes > before.driver_bytes;
  const HeldMemory& less = grew ? before : after;
  const HeldMemory& more = grew ? after : before;
  const int64_t least_change =
      std::max({HeldMemory::kJitterBytes, options.memory_floor_bytes,
                static_cast<int64_t>(options.memory_threshold * static_cast<double>(less.driver_bytes))});
  if (std::min(more.driver_bytes - less.driver_bytes, more.total_bytes - less.total_bytes) <= least_change)
    return;
  changes.emplace(grew ? Change::more_memory : Change::less_memory,
                  fmt::format("held_peak_bytes {} -> {}, of which the driver holds {} -> {}{}",
                              readable_bytes(before.total_bytes), readable_bytes(after.total_bytes),
                              readable_bytes(before.driver_bytes), readable_bytes(after.driver_bytes),
                              with_prefix(": ", more.cause)));
}

/// Growth adds up over the visits, so the floor under a change in a peak does not apply to it. A base that
/// did not measure growth, as an older recording did not, cannot vouch for the new side's.
void judge_visit_growth(const std::optional<VisitGrowth>& base, const VisitGrowth& next,
                        double memory_threshold, Changes& changes) {
  constexpr double kLeastThreshold = 0.05;
  constexpr Metric kGrowth = metric("growth_bytes_per_visit");
  const double before = base ? base->bytes : 0;
  if (std::abs(next.bytes - before) <=
      std::max(VisitGrowth::kFloorBytes, std::max(memory_threshold, kLeastThreshold) * before))
    return;
  const bool grew = next.bytes > before;
  const Change change = grew ? Change::more_memory : Change::less_memory;
  changes.emplace(
      base ? change : Change::unsure,
      fmt::format("{} {} -> {}{}", kGrowth.key, base ? kGrowth.readable(before) : "not measured",
                  kGrowth.readable(next.bytes), grew ? with_prefix(", allocated at ", next.site) : ""));
}

void judge_memory(const CaseSummary& base, const CaseSummary& next, const CompareOptions& options,
                  Changes& changes) {
  const auto judge_peak = [&](const Metric& peak, std::optional<double> before, std::optional<double> after) {
    const auto floor = static_cast<double>(options.memory_floor_bytes);
    if (before && after) judge_growth(peak, *before, *after, options.memory_threshold, floor, changes);
  };
  judge_peak(metric("workspace_peak_bytes"), base.workspace_bytes, next.workspace_bytes);
  judge_peak(metric("tensor_peak_bytes"), base.tensor_bytes, next.tensor_bytes);
  if (next.growth) judge_visit_growth(base.growth, *next.growth, options.memory_threshold, changes);
  if (base.held && next.held) judge_driver_memory(*base.held, *next.held, options, changes);
  for (const std::string& name : options.counters) {
    if (base.counters.contains(name) && next.counters.contains(name)) {
      judge_growth(metric_or_counter(name), base.counters.at(name).most, next.counters.at(name).most,
                   options.memory_threshold, 0, changes);
    }
  }
  // A small kernel under the default limit has fewer bytes to spare than a large one that opted in.
  if (!base.shared || !next.shared || next.shared->used_share() <= base.shared->used_share()) return;
  const int64_t before = base.shared->free_bytes();
  const int64_t after = next.shared->free_bytes();
  if (before > 0 &&
      static_cast<double>(before - after) > options.memory_threshold * static_cast<double>(before)) {
    changes.emplace(
        Change::margin_shrank,
        fmt::format("{} has {} B of shared memory to spare under its limit of {} B; the tightest had {} B",
                    next.shared->kernel, with_commas(after), with_commas(next.shared->limit_bytes),
                    with_commas(before)));
  }
}

void judge_kernels(const CaseSummary& base, const CaseSummary& next, Changes& changes) {
  if (!base.kernels || !next.kernels || base.kernels == next.kernels) return;
  const auto only_in = [](const std::vector<std::string>& these, const std::vector<std::string>& others) {
    std::vector<std::string> only;
    std::set_difference(these.begin(), these.end(), others.begin(), others.end(), std::back_inserter(only));
    return only;
  };
  const std::vector<std::string> gone = only_in(*base.kernels, *next.kernels);
  const std::vector<std::string> come = only_in(*next.kernels, *base.kernels);
  if (!gone.empty()) changes.emplace(Change::kernels_changed, "base only: " + joined(gone));
  if (!come.empty()) changes.emplace(Change::kernels_changed, "new only: " + joined(come));
}

bool is_within_launch_jitter(const CaseSummary& base, const CaseSummary& next) {
  return std::abs(mean_seconds(next.runs) - mean_seconds(base.runs)) <
         std::max(base.launch_jitter_seconds(), next.launch_jitter_seconds());
}

/// A change must be both large enough to matter and clear of the noise.
void judge_time(const CaseComparison& pair, double threshold, Changes& changes) {
  const auto& [ratio, interval] = *pair.time;
  if (!pair.time->exceeds(threshold)) return;
  std::string detail = fmt::format("{} -> {}, {}", readable_seconds(mean_seconds(pair.base->runs)),
                                   readable_seconds(mean_seconds(pair.next->runs)), readable_ratio(ratio));
  if (interval)
    detail += fmt::format(" ({} to {})", readable_ratio(interval->low), readable_ratio(interval->high));
  if (pair.base->throttled || pair.next->throttled) detail += "; the GPU was throttled";
  const bool is_unsure = pair.time->may_be_noise() || is_within_launch_jitter(*pair.base, *pair.next);
  changes.emplace(is_unsure ? Change::unsure : ratio > 1 ? Change::slower : Change::faster, detail);
}

/// TTFT is the median of a few runs near the power limit, and a trace's 99th percentile is the time of one
/// step. Neither has an interval, so only a large change counts.
void judge_lone_time(const Metric& time, std::string_view label, const CaseComparison& pair,
                     double time_threshold, Changes& changes) {
  constexpr double kLeastThreshold = 0.25;
  const auto seconds = [&](const CaseSummary& summary) {
    const auto found = summary.counters.find(time.key);
    return found != summary.counters.end() ? found->second.most * *time.seconds_per_unit() : 0;
  };
  const double before = seconds(*pair.base);
  const double after = seconds(*pair.next);
  if (before <= 0 || after <= 0) return;
  if (std::abs(std::log(after / before)) <= std::log1p(std::max(time_threshold, kLeastThreshold))) return;
  changes.emplace(after > before ? Change::slower : Change::faster,
                  fmt::format("{} {} -> {}, {}", label, readable_seconds(before), readable_seconds(after),
                              readable_ratio(after / before)));
}

/// Of several searches the worst counts: the one with the nearest edge, and then with the most cliffs.
void judge_searches(const CaseSummary& base, const CaseSummary& next, Changes& changes) {
  const auto standing = [](const Edges& edges) {
    return std::pair(edges.safe_up_to, -std::ssize(edges.cliffs));
  };
  if (base.edges.empty()) return;
  if (next.edges.empty()) {
    changes.emplace(Change::missing, "its edges are gone");
  } else {
    judge_edges(std::ranges::min(base.edges, {}, standing), std::ranges::min(next.edges, {}, standing),
                changes);
  }
}

}  // namespace

std::vector<Finding> judge(const CaseComparison& pair, const CompareOptions& options) {
  Changes changes;
  judge_status(pair, changes);
  judge_attendance(pair, changes);
  // A failed case stopped part way, so its memory and kernels say nothing about the change.
  if (pair.both_ok()) {
    judge_memory(*pair.base, *pair.next, options, changes);
    judge_searches(*pair.base, *pair.next, changes);
    judge_kernels(*pair.base, *pair.next, changes);
    if (pair.time) judge_time(pair, options.time.threshold, changes);
    judge_lone_time(metric("ttft_ms"), "time to first token", pair, options.time.threshold, changes);
    judge_lone_time(metric("token_p99_us"), "99th percentile", pair, options.time.threshold, changes);
    judge_steps(pair.base->steps, pair.next->steps, options.time, changes);
  }
  if (pair.next != nullptr) {
    for (const Budget& budget : options.budgets) {
      if (const auto breach = budget.breach_by(*pair.next)) changes.emplace(Change::over_budget, *breach);
    }
  }
  std::vector<Finding> findings;
  for (const auto& [change, detail] : changes) {
    if (!findings.empty() && findings.back().change == change) {
      findings.back().detail += "; " + detail;
    } else {
      findings.push_back({change, is_regression(change, pair, options), detail});
    }
  }
  return findings;
}

}  // namespace headroom
