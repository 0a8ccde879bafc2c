#include "analysis/search/search.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

using Tried = Trials::value_type;

bool memory_jumps(const Row& a, const Row& b) {
  if (!a.workspace_peak_bytes || !b.workspace_peak_bytes) return false;
  const auto [less, more] = std::minmax(*a.workspace_peak_bytes, *b.workspace_peak_bytes);
  return more - less > kJumpBytes && more / kJumpRatio > less;
}

/// A failed trial stopped part way, so only passing ones are compared by memory.
bool differ(const Trial& a, const Trial& b) {
  if (!a.set_aside.empty() || !b.set_aside.empty()) return a.set_aside.empty() != b.set_aside.empty();
  return a.row.status != b.row.status || (a.passed() && memory_jumps(a.row, b.row));
}

/// Each two successive trials that differ.
std::vector<std::pair<const Tried*, const Tried*>> changes_in(const Trials& trials) {
  std::vector<std::pair<const Tried*, const Tried*>> changes;
  const Tried* previous = nullptr;
  for (const Tried& tried : trials) {
    if (previous != nullptr && differ(previous->second, tried.second)) changes.emplace_back(previous, &tried);
    previous = &tried;
  }
  return changes;
}

void try_new(std::vector<int64_t> values, const Probe& probe, Trials& trials) {
  std::sort(values.begin(), values.end());
  values.erase(std::unique(values.begin(), values.end()), values.end());
  std::erase_if(values, [&](int64_t value) { return trials.contains(value); });
  if (values.empty()) return;
  std::vector<Trial> outcomes = probe(values);
  for (std::size_t i = 0; i < values.size(); ++i) trials.emplace(values[i], std::move(outcomes.at(i)));
}

std::string describe_jump(const Row& below, const Row& above) {
  std::string text = fmt::format(
      "memory {} from {} to {}", above.workspace_peak_bytes > below.workspace_peak_bytes ? "jumps" : "drops",
      readable_bytes(*below.workspace_peak_bytes), readable_bytes(*above.workspace_peak_bytes));
  const Row& larger = above.workspace_peak_bytes > below.workspace_peak_bytes ? above : below;
  if (larger.fallbacks > 0 && !larger.notes.empty()) text += ": " + larger.notes.front();
  return text;
}

/// Whether memory that grows with the square of the axis would explain a jump.
bool may_be_smooth(const Tried& below, const Tried& above) {
  if (above.first - below.first == 1 || below.first == 0) return false;
  const double step = static_cast<double>(above.first) / static_cast<double>(below.first);
  const double growth = static_cast<double>(*above.second.row.workspace_peak_bytes) /
                        static_cast<double>(*below.second.row.workspace_peak_bytes);
  return growth > 1 && growth <= step * step;
}

Cliff cliff_between(const Tried& below, const Tried& above) {
  const Row& from = below.second.row;
  const Row& to = above.second.row;
  Cliff cliff{.below = below.first, .above = above.first, .from = from.status, .to = to.status};
  const Row& worse = to.status != Status::ok ? to : from;
  std::vector<std::string> reasons;
  if (worse.status != Status::ok) reasons.push_back(worse.message);
  // Beside a failure a jump counts only where the failing side took more, and did not merely stop early.
  const bool worse_took_most =
      worse.workspace_peak_bytes == std::max(from.workspace_peak_bytes, to.workspace_peak_bytes);
  if (memory_jumps(from, to) && (reasons.empty() || worse_took_most))
    reasons.push_back(describe_jump(from, to));
  if (worse.status == Status::ok && may_be_smooth(below, above))
    reasons.emplace_back("steady growth could do that over so long a step, so try a smaller --step-size");
  cliff.reason = joined(reasons, "; ");
  for (const LaunchRecord& launch : worse.launches.value_or(std::vector<LaunchRecord>{})) {
    if (!launch.failed() || !cliff.kernel.empty()) continue;
    cliff.kernel = launch.kernel;
    cliff.broken_limit = launch.diagnosis.broken_limit;
  }
  return cliff;
}

void note_set_aside(Search& found) {
  const auto is_aside = [](const Tried& tried) { return !tried.second.set_aside.empty(); };
  const auto end = found.trials.end();
  for (auto first = std::find_if(found.trials.begin(), end, is_aside); first != end;) {
    const auto past = std::find_if_not(first, end, is_aside);
    const std::string low = with_commas(first->first);
    const std::string values = std::next(first) == past ? low + " is left out:"
                                                        : fmt::format("{0} to {1} is left out; at {0},", low,
                                                                      with_commas(std::prev(past)->first));
    found.notes.push_back(fmt::format("{} {} {}", found.range.axis(), values, first->second.set_aside));
    first = std::find_if(past, end, is_aside);
  }
}

}  // namespace

std::optional<int64_t> Search::safe_up_to() const {
  std::optional<int64_t> safe;
  const Trial* previous = nullptr;
  for (const auto& [value, trial] : trials) {
    if (!trial.set_aside.empty()) continue;
    if (!trial.passed() || (previous != nullptr && differ(*previous, trial))) break;
    safe = value;
    previous = &trial;
  }
  return safe;
}

std::vector<int64_t> Search::edges() const {
  std::vector<int64_t> values;
  for (const auto& [below, above] : changes_in(trials))
    values.insert(values.end(), {below->first, above->first});
  return values;
}

Search search(const SearchRange& range, const Probe& probe, const SearchOptions& options) {
  Search found{.range = range};
  try_new(options.guesses, probe, found.trials);
  try_new(range.ladder(options.rungs), probe, found.trials);
  while (std::ssize(found.trials) < options.max_trials) {
    std::vector<int64_t> middles;
    for (const auto& [below, above] : changes_in(found.trials)) {
      const int64_t middle = range.middle(below->first, above->first);
      if (middle != below->first && std::ssize(found.trials) + std::ssize(middles) < options.max_trials)
        middles.push_back(middle);
    }
    if (middles.empty()) break;
    try_new(std::move(middles), probe, found.trials);
  }

  for (const auto& [below, above] : changes_in(found.trials)) {
    const bool real = below->second.set_aside.empty() && above->second.set_aside.empty();
    if (range.middle(below->first, above->first) != below->first) {
      if (real && !found.unsettled) found.unsettled = {below->first, above->first};
      found.notes.push_back(fmt::format(
          "the limit of {} left a change between {} and {} unsettled; search that range, or raise "
          "--max-trials",
          counted(options.max_trials, "trial"), with_commas(below->first), with_commas(above->first)));
    } else if (real) {
      found.cliffs.push_back(cliff_between(*below, *above));
    }
  }
  note_set_aside(found);
  return found;
}

}  // namespace headroom
