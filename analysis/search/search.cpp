#include "analysis/search/search.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "analysis/search/speed.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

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

void note_set_aside(Search& found) {
  const auto is_aside = [](const Tried& tried) { return !tried.second.is_real(); };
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

void note_flaky(Search& found) {
  for (const auto& [value, attempts] : found.flaky) {
    std::vector<std::string> outcomes;
    std::string cause;
    for (const Row& attempt : attempts) {
      outcomes.push_back(outcome_in_brief(attempt));
      if (cause.empty()) cause = attempt.message;
    }
    found.notes.push_back(fmt::format("{} {} is flaky: its trials disagree ({}), and it counts as {}{}",
                                      found.range.axis(), with_commas(value), joined(outcomes, "; "),
                                      to_string(found.trials.at(value).row.status),
                                      with_prefix("; ", cause)));
  }
}

class Searcher {
 public:
  Searcher(const SearchRange& range, const Probe& probe, const SearchOptions& options)
      : probe_(probe), options_(options), found_{.range = range} {}

  Search run() {
    try_new(options_.guesses);
    try_new(found_.range.ladder(options_.rungs));
    // Each step can give the ones before it more to do.
    while (!found_.interrupted &&
           (halve_gaps() || repeat_edges() || check_below_safe_value() || follow_times())) {
    }
    report_changes();
    if (options_.judges_speed) report_times();
    note_flaky(found_);
    note_set_aside(found_);
    return std::move(found_);
  }

 private:
  /// The outcomes of `values`, or of the first few if the probe is interrupted.
  std::vector<Trial> attempt(std::span<const int64_t> values) {
    if (values.empty() || found_.interrupted) return {};
    std::vector<Trial> outcomes = probe_(values);
    found_.interrupted = outcomes.size() < values.size();
    for (std::size_t i = 0; i < outcomes.size(); ++i) speed_.add(values[i], outcomes[i]);
    return outcomes;
  }

  void try_new(std::vector<int64_t> values) {
    std::sort(values.begin(), values.end());
    values.erase(std::unique(values.begin(), values.end()), values.end());
    std::erase_if(values, [&](int64_t value) { return found_.trials.contains(value); });
    std::vector<Trial> outcomes = attempt(values);
    for (std::size_t i = 0; i < outcomes.size(); ++i)
      found_.trials.emplace(values[i], std::move(outcomes[i]));
    set_aside_lucky_fits();
  }

  /// Past a value that outgrows the card, one that happens to fit is of no use.
  void set_aside_lucky_fits() {
    const Trial* outgrown = nullptr;
    for (auto& [value, trial] : found_.trials) {
      if (outgrown != nullptr && trial.passed()) trial = *outgrown;
      if (outgrown == nullptr && trial.outgrows) outgrown = &trial;
    }
  }

  [[nodiscard]] int64_t trials_left() const { return options_.max_trials - std::ssize(found_.trials); }

  [[nodiscard]] bool are_neighbours(int64_t below, int64_t above) const {
    return found_.range.middle(below, above) == below;
  }

  // Each of the four steps returns whether it had anything to try.

  bool halve_gaps() {
    std::vector<int64_t> middles;
    for (const auto& [below, above] : changes_in(found_.trials)) {
      if (!are_neighbours(below->first, above->first) && std::ssize(middles) < trials_left())
        middles.push_back(found_.range.middle(below->first, above->first));
    }
    try_new(middles);
    return !middles.empty();
  }

  [[nodiscard]] bool needs_repeat(int64_t value) const {
    return options_.may_be_flaky && !repeated_.contains(value);
  }

  /// One flaky trial can make an edge, or move one. At the end of the safe stretch it can hide one.
  bool repeat_edges() {
    std::set<int64_t> edges;
    for (const auto& [below, above] : changes_in(found_.trials)) {
      if (below->second.is_real() && above->second.is_real() && are_neighbours(below->first, above->first))
        edges.insert({below->first, above->first});
    }
    if (const std::optional<int64_t> safe = found_.safe_up_to()) edges.insert(*safe);
    std::erase_if(edges, [&](int64_t value) { return !needs_repeat(value); });
    const std::vector values(edges.begin(), edges.end());
    const std::vector<Trial> seconds = attempt(values);
    for (std::size_t i = 0; i < seconds.size(); ++i) {
      if (!differ(found_.trials.at(values[i]), seconds[i]) || break_tie(values[i], seconds[i]))
        repeated_.insert(values[i]);
    }
    return !values.empty();
  }

  /// A third attempt decides. If all three differ, a failure counts. Returns false if it is interrupted.
  bool break_tie(int64_t value, const Trial& second) {
    Trial& first = found_.trials.at(value);
    found_.flaky[value] = {first.row, second.row};
    const std::vector<Trial> third = attempt({&value, 1});
    if (third.empty()) return false;
    found_.flaky[value].push_back(third.front().row);
    if (differ(first, third.front()) && (!differ(second, third.front()) || first.passed())) first = second;
    return true;
  }

  [[nodiscard]] std::vector<int64_t> untried_below_safe_value() const {
    std::vector<int64_t> values;
    int64_t value = found_.safe_up_to().value_or(found_.range.low());
    for (int64_t i = 0; i < options_.ripple && value > found_.range.low(); ++i) {
      value = found_.range.floor(value - 1);
      if (!found_.trials.contains(value)) values.push_back(value);
    }
    return values;
  }

  /// The first batch of these values is tried even if --max-trials has been reached.
  bool check_below_safe_value() {
    const std::vector<int64_t> values = untried_below_safe_value();
    if (values.empty() || (checked_ripple_ && trials_left() <= 0)) return false;
    checked_ripple_ = true;
    try_new(values);
    return true;
  }

  bool follow_times() {
    if (!options_.judges_speed) return false;
    std::vector<int64_t> fresh;
    std::vector<int64_t> again;
    for (const int64_t value : speed_.read(found_.range, found_.trials).wanted) {
      if (found_.trials.contains(value)) {
        again.push_back(value);
      } else if (std::ssize(fresh) < trials_left()) {
        fresh.push_back(value);
      }
    }
    try_new(fresh);
    const std::vector<Trial> repeats = attempt(again);
    for (std::size_t i = 0; i < repeats.size(); ++i) {
      if (const Trial& first = found_.trials.at(again[i]); differ(first, repeats[i]))
        found_.flaky.try_emplace(again[i], 1, first.row).first->second.push_back(repeats[i].row);
    }
    return !fresh.empty() || !again.empty();
  }

  void report_times() {
    std::map<int64_t, double>& seconds = found_.seconds;
    for (const auto& [value, trial] : found_.trials) {
      if (const auto time = speed_.seconds_at(value); time && trial.passed()) seconds[value] = *time;
    }
    found_.judged_speed = seconds.size() > 1;
    const SpeedJudge::Reading reading = speed_.read(found_.range, found_.trials);
    for (const auto [below, above] : reading.cliffs) {
      const double ratio = seconds.at(above) / seconds.at(below);
      found_.cliffs.push_back(
          {.kind = CliffKind::speed,
           .below = below,
           .above = above,
           .reason = fmt::format("the time {} from {} to {}", ratio > 1 ? "jumps" : "drops",
                                 readable_seconds(seconds.at(below)), readable_seconds(seconds.at(above))),
           .time_ratio = ratio});
    }
    std::ranges::stable_sort(found_.cliffs, {}, &Cliff::below);
    for (const auto [below, above] : reading.open) {
      if (!reading.wanted.empty()) {
        leave_unsettled(below, above, true);
        continue;
      }
      if (!found_.unsettled) found_.unsettled = {below, above};
      found_.notes.push_back(
          fmt::format("the times at {} and {} are too noisy to tell whether there is a step",
                      with_commas(below), with_commas(above)));
    }
    if (const auto& fall = reading.inversion) {
      found_.notes.push_back(fmt::format("{0} {1} is faster than {0} {2}: {3} against {4}",
                                         found_.range.axis(), with_commas(fall->above),
                                         with_commas(fall->below), readable_seconds(seconds.at(fall->above)),
                                         readable_seconds(seconds.at(fall->below))));
    }
  }

  void leave_unsettled(int64_t below, int64_t above, bool may_be_cliff) {
    if (may_be_cliff && !found_.unsettled) found_.unsettled = {below, above};
    const std::string change =
        fmt::format("a change between {} and {} unsettled", with_commas(below), with_commas(above));
    found_.notes.push_back(
        found_.interrupted ? fmt::format("the interruption left {}; search that range", change)
                           : fmt::format("the limit of {} left {}; search that range, or raise --max-trials",
                                         counted(options_.max_trials, "trial"), change));
  }

  void report_changes() {
    if (const auto safe = found_.safe_up_to(); !untried_below_safe_value().empty())
      leave_unsettled(std::prev(found_.trials.find(*safe))->first, *safe, true);
    for (const auto& [below, above] : changes_in(found_.trials)) {
      const bool both_real = below->second.is_real() && above->second.is_real();
      const bool real = both_real || (below->second.is_upper_bound && above->second.is_real());
      const bool unconfirmed = both_real && (needs_repeat(below->first) || needs_repeat(above->first));
      if (!are_neighbours(below->first, above->first) || unconfirmed) {
        leave_unsettled(below->first, above->first, real);
      } else if (real) {
        found_.cliffs.push_back(cliff_between(*below, *above));
      }
    }
  }

  const Probe& probe_;
  const SearchOptions& options_;
  Search found_;
  SpeedJudge speed_;
  std::set<int64_t> repeated_;
  bool checked_ripple_ = false;
};

}  // namespace

std::optional<int64_t> Search::safe_up_to() const {
  if (!trials.contains(range.low())) return std::nullopt;  // It was interrupted before the first trial.
  std::optional<int64_t> safe;
  const Trial* previous = nullptr;
  for (const auto& [value, trial] : trials) {
    if (!trial.is_real() && !trial.outgrows) continue;
    if (!trial.passed() || (previous != nullptr && differ(*previous, trial))) break;
    safe = value;
    previous = &trial;
  }
  return safe;
}

bool Search::saw_failure() const {
  const auto trial_failed = [](const Tried& tried) { return is_failure(tried.second.status()); };
  const auto attempt_failed = [](const auto& entry) {
    return std::ranges::any_of(entry.second, is_failure, &Row::status);
  };
  return std::ranges::any_of(trials, trial_failed) || std::ranges::any_of(flaky, attempt_failed);
}

std::vector<int64_t> Search::edges() const {
  std::vector<int64_t> values;
  for (const auto& [below, above] : changes_in(trials))
    values.insert(values.end(), {below->first, above->first});
  return values;
}

Search search(const SearchRange& range, const Probe& probe, const SearchOptions& options) {
  return Searcher(range, probe, options).run();
}

}  // namespace headroom
