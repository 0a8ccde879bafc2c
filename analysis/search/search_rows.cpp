#include "analysis/search/search_rows.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace headroom {
namespace {

/// Where a real run runs out of memory depends on what else the GPU holds.
int64_t slack_of(int64_t safe_up_to, bool runs_out_of_memory, Mode mode) {
  return runs_out_of_memory && mode != Mode::planned ? safe_up_to / 100 : 0;
}

bool is_for_the_worse(const Cliff& cliff, const Trials& trials) {
  const Row& below = trials.at(cliff.below).row;
  const Row& above = trials.at(cliff.above).row;
  if (cliff.kind == CliffKind::speed) return cliff.time_ratio > 1;
  if (cliff.kind == CliffKind::status) return cliff.from == Status::ok;
  return above.workspace_peak_bytes > below.workspace_peak_bytes ||
         above.held_peak_bytes > below.held_peak_bytes;
}

}  // namespace

Row row_of_search(const Search& found, const std::string& name, Mode mode) {
  Row row{.name = std::string(kSearchRowPrefix) + name, .params = {{"axis", found.range.axis()}}};
  const std::optional<int64_t> safe = found.safe_up_to();
  if (!safe) {
    const auto real =
        std::ranges::find_if(found.trials, [](const Tried& tried) { return tried.second.is_real(); });
    const bool failed = real != found.trials.end() && !real->second.passed();
    row.status = failed ? real->second.row.status : Status::skipped;
    row.message = failed ? real->second.row.message : "no value could be tried";
    return row;
  }
  Edges edges{.axis = found.range.axis(),
              .low = found.range.low(),
              .high = found.range.high(),
              .safe_up_to = *safe,
              .judged_speed = found.judged_speed};
  if (const auto next = found.trials.upper_bound(*safe); next != found.trials.end()) {
    edges.limit = next->second.reason();
    edges.slack =
        slack_of(*safe, next->second.outgrows || next->second.row.status == Status::out_of_memory, mode);
  }
  for (const Cliff& cliff : found.cliffs) {
    if (cliff.below == *safe && cliff.kind != CliffKind::speed) edges.limit = cliff.reason;
    if (is_for_the_worse(cliff, found.trials))
      edges.cliffs.push_back({cliff.kind, cliff.below, cliff.reason});
  }
  add_edges(edges, row);
  return row;
}

std::vector<Row> rows_of_frontier(const Frontier& frontier, const std::string& name, Mode mode) {
  const SearchRange& range = frontier.range;
  std::vector<Row> rows;
  for (const FrontierPoint& point : frontier.points) {
    Row& row = rows.emplace_back(
        Row{.name = fmt::format("{}{}/at:{}", kSearchRowPrefix, name, point.value),
            .params = {{"axis", range.axis()}, {"second_axis", frontier.second_axis}, {"at", point.value}}});
    if (!point.broken_limit.empty()) row.params.emplace_back("broken_limit", point.broken_limit);
    if (!point.safe_up_to) {
      row.status = point.status;
      row.message = point.reason;
      continue;
    }
    Edges edges{.axis = range.axis(),
                .low = range.low(),
                .high = range.high(),
                .safe_up_to = *point.safe_up_to,
                .slack = slack_of(*point.safe_up_to, point.broken_limit == kMemoryLimit, mode),
                .limit = point.reason};
    if (is_failure(point.status))
      edges.cliffs.push_back({CliffKind::status, *point.safe_up_to, point.reason});
    add_edges(edges, row);
  }
  return rows;
}

}  // namespace headroom
