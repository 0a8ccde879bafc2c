#pragma once

// The kinds of change that a comparison finds in a case.

#include <array>
#include <map>
#include <string>
#include <string_view>

namespace headroom {

/// Worst first.
enum class Change {
  broke,
  edge_closer,
  new_cliff,
  over_budget,
  more_memory,
  margin_shrank,
  kernels_changed,
  slower,
  missing,
  unsure,
  added,
  still_failing,
  fixed,
  edge_farther,
  less_memory,
  faster,
};

inline constexpr std::array<std::string_view, 16> kChangeNames{
    "broke",           "edge_closer",  "new_cliff",   "over_budget", "more_memory", "margin_shrank",
    "kernels_changed", "slower",       "missing",     "unsure",      "added",       "still_failing",
    "fixed",           "edge_farther", "less_memory", "faster"};

inline std::string_view to_string(Change change) { return kChangeNames.at(static_cast<std::size_t>(change)); }

/// What the judges find in one case: each change with its detail. Those of one kind stay in the order found.
using Changes = std::multimap<Change, std::string>;

struct Finding {
  Change change = Change::broke;
  bool is_regression = false;
  std::string detail;  ///< "18.8 us -> 19.9 us, +5.9% (+4.1% to +7.6%)".
};

}  // namespace headroom
