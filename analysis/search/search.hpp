#pragma once

// The search for cliffs: climb a ladder over the range, then halve every gap whose two ends differ until they
// are neighbours, and try those two again. It knows nothing of what a trial is, so plans, real runs and
// commands share it.

#include <functional>
#include <map>
#include <span>

#include "analysis/search/cliff.hpp"
#include "analysis/search/search_range.hpp"

namespace headroom {

/// Tries values, given in rising order. They come several at a time for a probe that is slow to start.
/// A probe that is interrupted returns the outcomes of the first few alone.
using Probe = std::function<std::vector<Trial>(std::span<const int64_t>)>;

struct Search {
  SearchRange range;
  std::string subject;  ///< The case or the command.
  std::string gpu;
  Trials trials;
  std::vector<Cliff> cliffs;
  /// The values whose attempts disagreed, with each attempt. The one in `trials` is the majority's.
  std::map<int64_t, std::vector<Row>> flaky;
  std::map<int64_t, double> seconds;  ///< The median time at each value, if times were judged.
  bool judged_speed = false;
  bool interrupted = false;
  /// The two sides of the first change that the search stopped short of settling. It may be a cliff.
  std::optional<std::pair<int64_t, int64_t>> unsettled;
  std::vector<std::string> notes;  ///< What was set aside, and what was not tried.

  /// The last value of the first stretch of real trials that pass, if the smallest does.
  [[nodiscard]] std::optional<int64_t> safe_up_to() const;
  /// Whether any attempt failed, even one that was outvoted.
  [[nodiscard]] bool saw_failure() const;
  /// Both sides of every change, cliff or not: where another search of the same thing should look first.
  [[nodiscard]] std::vector<int64_t> edges() const;
};

struct SearchOptions {
  int rungs = 1;                 ///< For each doubling.
  std::vector<int64_t> guesses;  ///< Tried before the ladder.
  int64_t max_trials = 200;      ///< No gap is halved after this many.
  bool may_be_flaky = true;      ///< Whether a second attempt at a value could end differently.
  /// How many values just below the largest safe one are each tried too. This is for a need that grows with a
  /// ripple, as memory in pages does, so that a value can fit although a slightly smaller one does not.
  int64_t ripple = 0;
  bool judges_speed = false;  ///< Whether to look for speed cliffs too.
};

Search search(const SearchRange& range, const Probe& probe, const SearchOptions& options);

}  // namespace headroom
