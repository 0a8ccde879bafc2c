#pragma once

// The edge between passing and failing over two axes, such as the longest context at each batch.
//
// The edge at one value of the second axis is predicted from the edges before it, and then bracketed by steps
// that double, so a smooth edge costs a few trials at each value. This takes a failure to last to the end of
// the range. To catch one that does not, the first, second, fourth, ... and last values also climb the whole
// ladder.

#include "analysis/search/search.hpp"

namespace headroom {

inline constexpr std::string_view kMemoryLimit = "memory";

/// The edge at one value of the second axis.
struct FrontierPoint {
  int64_t value = 0;
  std::optional<int64_t> safe_up_to;  ///< Empty if no value of the first axis is safe.
  /// How the next value ends: `ok` at the end of the range, and `skipped` if its inputs outgrow the card.
  Status status = Status::ok;
  std::string broken_limit;  ///< A launch's limit, or `kMemoryLimit`. Empty for any other failure.
  std::string reason;
};

struct Frontier {
  SearchRange range;
  std::string second_axis;
  std::vector<int64_t> second_values;
  std::string subject;
  std::string gpu;
  std::vector<FrontierPoint> points;  ///< For the first values alone, if it was interrupted.
  int64_t trials = 0;
  bool is_flaky = false;  ///< A failure at the edge did not happen again.
  std::vector<std::string> notes;

  [[nodiscard]] bool was_interrupted() const { return points.size() < second_values.size(); }
};

/// The probe along the first axis, at one value of the second.
using ProbeAt = std::function<Probe(int64_t)>;

/// Fills in the points of `frontier`, and calls `on_point` after each. `max_trials` has no effect.
void trace_frontier(Frontier& frontier, const ProbeAt& probe_at, const SearchOptions& options,
                    const std::function<void(const Frontier&)>& on_point = {});

}  // namespace headroom
