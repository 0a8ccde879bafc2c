// The part of `judge` that compares two searches.

#include <algorithm>

#include <fmt/core.h>

#include "analysis/compare/judge.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

using Places = std::vector<Edges::Place>;

/// The cliffs of one side that the other searched for too.
Places shared_places(const Edges& of, const Edges& other, CliffKind kind) {
  Places places = of.cliffs;
  if (kind == CliffKind::speed && !other.judged_speed) return {};
  std::erase_if(places, [&](const Edges::Place& place) {
    return place.kind != kind || place.below < other.low || place.below >= other.high;
  });
  return places;
}

/// Cliffs that are in the same place on both sides cancel out, and the rest are paired in order.
void judge_cliffs(const Edges& base, const Edges& next, CliffKind kind, Changes& changes) {
  const int64_t slack = std::max(base.slack, next.slack);
  Places before = shared_places(base, next, kind);
  Places after;
  for (const Edges::Place& place : shared_places(next, base, kind)) {
    const auto same = std::ranges::find_if(before, [&](const Edges::Place& old) {
      return std::abs(old.below - place.below) <= (place.below == next.safe_up_to ? slack : 0);
    });
    same != before.end() ? void(before.erase(same)) : after.push_back(place);
  }
  const std::string_view name = to_string(kind);
  for (std::size_t i = 0; i < std::max(before.size(), after.size()); ++i) {
    if (i >= before.size()) {
      changes.emplace(Change::new_cliff,
                      fmt::format("a {} cliff past {} {}{}", name, next.axis, with_commas(after[i].below),
                                  with_prefix(": ", after[i].reason)));
    } else if (i >= after.size()) {
      changes.emplace(Change::edge_farther, fmt::format("the {} cliff past {} {} has gone", name, base.axis,
                                                        with_commas(before[i].below)));
    } else if (kind == CliffKind::speed || before[i].below != base.safe_up_to ||
               after[i].below != next.safe_up_to) {
      changes.emplace(after[i].below < before[i].below ? Change::edge_closer : Change::edge_farther,
                      fmt::format("the {} cliff moved from {} {} to {}", name, base.axis,
                                  with_commas(before[i].below), with_commas(after[i].below)));
    }
  }
}

}  // namespace

void judge_edges(const Edges& base, const Edges& next, Changes& changes) {
  if (next.low > base.low || next.high < base.high) {
    changes.emplace(Change::missing, fmt::format("only {} to {} was searched, and the base has {} to {}",
                                                 with_commas(next.low), with_commas(next.high),
                                                 with_commas(base.low), with_commas(base.high)));
  }
  if (base.judged_speed && !next.judged_speed)
    changes.emplace(Change::missing, "times were judged in the base alone");

  const int64_t high = std::min(base.high, next.high);
  const int64_t gain = std::min(next.safe_up_to, high) - std::min(base.safe_up_to, high);
  if (std::abs(gain) > std::max(base.slack, next.slack)) {
    changes.emplace(gain < 0 ? Change::edge_closer : Change::edge_farther,
                    fmt::format("the largest safe {} {} from {} to {}{}", base.axis,
                                gain < 0 ? "fell" : "rose", with_commas(base.safe_up_to),
                                with_commas(next.safe_up_to), gain < 0 ? with_prefix(": ", next.limit) : ""));
  }
  for (const CliffKind kind : kCliffKinds) judge_cliffs(base, next, kind, changes);
}

}  // namespace headroom
