#pragma once

// The outcome of trying one value, and the rule for when two outcomes form a cliff.

#include <map>

#include "analysis/result/edges.hpp"

namespace headroom {

inline constexpr int64_t kJumpRatio = 2;
inline constexpr int64_t kJumpBytes = 64 * kMiB;

/// The outcome at one value.
struct Trial {
  Row row;
  /// Why the value says nothing about the kernels, as when the inputs outgrow the card.
  /// Empty for a real trial.
  std::string set_aside;
  /// It is set aside for its size, and not because the value makes no sense. No larger value counts as safe.
  bool outgrows = false;
  /// The case passes, but the larger one that must pass for it to be safe does not. Equal lengths bound
  /// ragged ones so.
  bool is_upper_bound = false;

  [[nodiscard]] bool is_real() const { return set_aside.empty(); }
  [[nodiscard]] bool passed() const { return is_real() && row.status == Status::ok; }
  /// The outcome as it is reported: a trial that is set aside counts as skipped.
  [[nodiscard]] Status status() const { return is_real() ? row.status : Status::skipped; }
  [[nodiscard]] const std::string& reason() const { return is_real() ? row.message : set_aside; }
};

using Trials = std::map<int64_t, Trial>;
using Tried = Trials::value_type;

/// Two neighbouring values that differ in status, in memory by over `kJumpRatio` and `kJumpBytes`, or in
/// speed.
struct Cliff {
  CliffKind kind = CliffKind::status;
  int64_t below = 0;
  int64_t above = 0;
  Status from = Status::ok;
  Status to = Status::ok;
  std::optional<Limit> broken_limit;
  std::string kernel;  ///< Whose launch failed, if one did.
  std::string reason;
  std::optional<double> time_ratio;  ///< Of a speed cliff: the time above it over the time below.
};

/// Whether one is set aside and the other is not, or whether they differ as a cliff's two sides do.
bool differ(const Trial& a, const Trial& b);

/// The two trials must be real, and must differ.
Cliff cliff_between(const Tried& below, const Tried& above);

/// A trial's status, and its memory if that is known: "ok, 33.6 MB".
std::string outcome_in_brief(const Row& row);

/// The fallback that a trial took, in words. Empty if it took none.
std::string fallback_of(const Row& row);

}  // namespace headroom
