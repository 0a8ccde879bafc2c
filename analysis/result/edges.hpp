#pragma once

// What a search found, as the counters of a row, so that it is saved, merged and compared like any result.

#include "analysis/result/result.hpp"

namespace headroom {

enum class CliffKind { status, memory, speed };
inline constexpr std::array kCliffKinds{CliffKind::status, CliffKind::memory, CliffKind::speed};
std::string_view to_string(CliffKind kind);

struct Edges {
  /// A cliff for the worse.
  struct Place {
    CliffKind kind = CliffKind::status;
    int64_t below = 0;  ///< The last value before it.
    std::string reason;
  };

  std::string axis;
  int64_t low = 0;  ///< The ends of the range that was searched.
  int64_t high = 0;
  int64_t safe_up_to = 0;
  int64_t slack = 0;  ///< How far `safe_up_to` may move between runs, as it does with the GPU's free memory.
  std::string limit;  ///< What happens past it.
  bool judged_speed = false;
  std::vector<Place> cliffs;  ///< Those of one kind are in rising order.
};

/// Starts the name of each row that a search makes.
inline constexpr std::string_view kSearchRowPrefix = "find/";

/// Whether a row is a search's, and if so whether it is one point of a search over two axes.
enum class SearchKind { none, alone, frontier };
SearchKind search_kind_of(const Row& row);

void add_edges(const Edges& edges, Row& row);

/// Nothing, unless the row is a search's and some value was safe.
std::optional<Edges> edges_of(const Row& row);

}  // namespace headroom
