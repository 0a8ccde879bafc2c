#pragma once

// What a search found, as the counters of a row, so that it is saved, merged and compared like any result.

#include "analysis/result/result.hpp"

namespace headroom {

struct Edges {
  /// A cliff for the worse.
  struct Place {
    int64_t below = 0;  ///< The last value before it.
    std::string reason;
  };
  static constexpr std::array<std::string_view, 3> kKinds{"status", "memory", "speed"};

  std::string axis;
  int64_t low = 0;  ///< The ends of the range that was searched.
  int64_t high = 0;
  int64_t safe_up_to = 0;
  int64_t slack = 0;  ///< How far `safe_up_to` may move between runs, as it does with the GPU's free memory.
  std::string limit;  ///< What happens past it.
  bool judged_speed = false;
  std::array<std::vector<Place>, kKinds.size()> cliffs;  ///< Of each kind, in rising order.

  [[nodiscard]] int64_t cliff_count() const {
    int64_t count = 0;
    for (const std::vector<Place>& places : cliffs) count += std::ssize(places);
    return count;
  }
};

/// Starts the name of each row that a search makes.
inline constexpr std::string_view kSearchRowPrefix = "find/";

void add_edges(const Edges& edges, Row& row);

/// Nothing, unless the row is a search's and some value was safe.
std::optional<Edges> edges_of(const Row& row);

}  // namespace headroom
