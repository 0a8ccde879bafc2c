#include "analysis/result/edges.hpp"

#include <cmath>

#include <fmt/core.h>

namespace headroom {
namespace {

constexpr std::array kEdgeCounters{
    std::pair{"searched_from", &Edges::low}, std::pair{"searched_up_to", &Edges::high},
    std::pair{"safe_up_to", &Edges::safe_up_to}, std::pair{"edge_slack", &Edges::slack}};

/// "speed_cliff_1".
std::string cliff_key(CliffKind kind, int number) {
  return fmt::format("{}_cliff_{}", to_string(kind), number);
}

std::optional<int64_t> whole_counter(const Row& row, std::string_view key) {
  const auto found = row.counters.find(key);
  if (found == row.counters.end() || !(found->second >= 0 && found->second <= 0x1p61)) return std::nullopt;
  return std::llround(found->second);
}

/// A counter's explanation is the note that starts with its key.
std::string note_on(const Row& row, const std::string& key) {
  for (const std::string& note : row.notes) {
    if (note.starts_with(key + ": ")) return note.substr(key.size() + 2);
  }
  return "";
}

}  // namespace

std::string_view to_string(CliffKind kind) {
  return std::array{"status", "memory", "speed"}.at(static_cast<std::size_t>(kind));
}

SearchKind search_kind_of(const Row& row) {
  if (!row.name.starts_with(kSearchRowPrefix) || find_param(row.params, "axis") == nullptr)
    return SearchKind::none;
  return find_param(row.params, "second_axis") != nullptr ? SearchKind::frontier : SearchKind::alone;
}

void add_edges(const Edges& edges, Row& row) {
  for (const auto& [key, member] : kEdgeCounters) row.counters[key] = static_cast<double>(edges.*member);
  row.counters["judged_speed"] = edges.judged_speed ? 1 : 0;
  if (!edges.limit.empty()) row.notes.push_back("safe_up_to: " + edges.limit);
  for (const CliffKind kind : kCliffKinds) {
    int number = 0;
    for (const Edges::Place& place : edges.cliffs) {
      if (place.kind != kind) continue;
      const std::string key = cliff_key(kind, ++number);
      row.counters[key] = static_cast<double>(place.below);
      row.notes.push_back(key + ": " + place.reason);
    }
  }
}

std::optional<Edges> edges_of(const Row& row) {
  if (search_kind_of(row) == SearchKind::none) return std::nullopt;
  Edges edges{.axis = to_string(*find_param(row.params, "axis")),
              .limit = note_on(row, "safe_up_to"),
              .judged_speed = whole_counter(row, "judged_speed") == 1};
  for (const auto& [key, member] : kEdgeCounters) {
    const std::optional<int64_t> value = whole_counter(row, key);
    if (!value) return std::nullopt;
    edges.*member = *value;
  }
  for (const CliffKind kind : kCliffKinds) {
    for (int number = 1; const auto below = whole_counter(row, cliff_key(kind, number)); ++number)
      edges.cliffs.push_back({kind, *below, note_on(row, cliff_key(kind, number))});
  }
  return edges;
}

}  // namespace headroom
