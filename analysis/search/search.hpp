#pragma once

// The search for cliffs: climb a ladder over the range, then halve every gap whose two ends differ until they
// are neighbours. It knows nothing of what a trial is, so plans, real runs and commands share it.

#include <functional>
#include <map>
#include <span>

#include "analysis/result/result.hpp"
#include "analysis/search/search_range.hpp"

namespace headroom {

inline constexpr int64_t kJumpRatio = 2;
inline constexpr int64_t kJumpBytes = 64 * kMiB;

/// What came of one value.
struct Trial {
  Row row;
  /// Why the value says nothing about the kernels, as when the inputs outgrow the card.
  /// Empty for a real trial.
  std::string set_aside;

  [[nodiscard]] bool passed() const { return set_aside.empty() && row.status == Status::ok; }
};

using Trials = std::map<int64_t, Trial>;

/// Tries values, given in rising order. They come several at a time for a probe that is slow to start.
using Probe = std::function<std::vector<Trial>(std::span<const int64_t>)>;

/// Two neighbouring values that differ in status, or in memory by over `kJumpRatio` and `kJumpBytes`.
struct Cliff {
  int64_t below = 0;
  int64_t above = 0;
  Status from = Status::ok;
  Status to = Status::ok;
  std::optional<Limit> broken_limit;
  std::string kernel;  ///< Whose launch failed, if one did.
  std::string reason;
};

struct Search {
  SearchRange range;
  std::string subject;  ///< The case or the command.
  std::string gpu;
  Trials trials;
  std::vector<Cliff> cliffs;
  /// The two sides of the first change that the trials ran out on. It may be a cliff.
  std::optional<std::pair<int64_t, int64_t>> unsettled;
  std::vector<std::string> notes;  ///< What was set aside, and what was not tried.

  /// The last value of the first stretch of real trials that pass, if the smallest does.
  [[nodiscard]] std::optional<int64_t> safe_up_to() const;
  /// Both sides of every change, cliff or not: where another search of the same thing should look first.
  [[nodiscard]] std::vector<int64_t> edges() const;
};

struct SearchOptions {
  int rungs = 1;                 ///< For each doubling.
  std::vector<int64_t> guesses;  ///< Tried before the ladder.
  int64_t max_trials = 200;      ///< No gap is halved after this many.
};

Search search(const SearchRange& range, const Probe& probe, const SearchOptions& options);

}  // namespace headroom
