#include "analysis/result/edges.hpp"

#include <cmath>

#include <fmt/core.h>

namespace headroom {
namespace {

constexpr std::array kEdgeCounters{
    std::pair{"searched_from", &Edges::low}, std::pair{"searched_up_to", &Edges::high},
    std::pair{"safe_up_to", &Edges::safe_up_to}, std::pair{"edge_slack", &Edges::slack}};

/// "speed_cliff_1".
std::string cliff_key(std::size_t kind, std::size_t index) {
  return fmt::format("{}_cliff_{}", Edges::kKinds.at(kind), index + 1);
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

void add_edges(const Edges& edges, Row& row) {
  for (const auto& [key, member] : kEdgeCounters) row.counters[key] = static_cast<double>(edges.*member);
  row.counters["judged_speed"] = edges.judged_speed ? 1 : 0;
  if (!edges.limit.empty()) row.notes.push_back("safe_up_to: " + edges.limit);
  for (std::size_t kind = 0; kind < edges.cliffs.size(); ++kind) {
    for (std::size_t i = 0; i < edges.cliffs[kind].size(); ++i) {
      row.counters[cliff_key(kind, i)] = static_cast<double>(edges.cliffs[kind][i].below);
      row.notes.push_back(cliff_key(kind, i) + ": " + edges.cliffs[kind][i].reason);
    }
  }
}

std::optional<Edges> edges_of(const Row& row) {
  const ParamValue* axis = row.name.starts_with(kSearchRowPrefix) ? find_param(row.params, "axis") : nullptr;
  if (axis == nullptr) return std::nullopt;
  Edges edges{.axis = to_string(*axis),
              .limit = note_on(row, "safe_up_to"),
              .judged_speed = whole_counter(row, "judged_speed") == 1};
  for (const auto& [key, member] : kEdgeCounters) {
    const std::optional<int64_t> value = whole_counter(row, key);
    if (!value) return std::nullopt;
    edges.*member = *value;
  }
  for (std::size_t kind = 0; kind < edges.cliffs.size(); ++kind) {
    std::vector<Edges::Place>& places = edges.cliffs[kind];
    while (const auto below = whole_counter(row, cliff_key(kind, places.size())))
      places.push_back({*below, note_on(row, cliff_key(kind, places.size()))});
  }
  return edges;
}

}  // namespace headroom
