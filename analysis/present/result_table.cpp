#include "analysis/present/result_table.hpp"

#include <ostream>

#include <fmt/core.h>

#include "analysis/present/replay_text.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/table.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

std::string heading_of(const Context& context) {
  const std::string gpu = context.gpu ? context.gpu->name : "an unknown GPU";
  std::string heading = context.mode == Mode::planned ? fmt::format("Planned for {}; nothing was run.", gpu)
                                                      : fmt::format("Measured on {}.", gpu);
  if (const auto& ceilings = context.ceilings) {
    heading +=
        fmt::format(" Its ceilings: {} read, {}.", readable_rate(ceilings->read_bytes_per_second, "B/s"),
                    readable_rate(ceilings->flops_per_second, "FLOP/s"));
  }
  if (!context.defects.empty()) heading += fmt::format(" Defects: {}.", joined(context.defects));
  if (const auto& shard = context.shard)
    heading += fmt::format(" Shard {} of {}.", shard->index, shard->count);
  return printable(heading);
}

/// The rate that bounds the case.
std::string rate_of(const Row& row) {
  const bool compute = row.ceiling && row.ceiling->bound == Ceiling::compute;
  return (compute ? metric("flops_per_second") : metric("bytes_per_second")).readable(row);
}

std::string shared_memory_of(const Row& row) {
  const LaunchRecord* launch = fullest_shared_launch(row);
  if (launch == nullptr) return "";
  return bytes_of_limit(launch->shape.shared_bytes(), launch->diagnosis.shared_limit_bytes);
}

std::vector<std::string> notes_of(const Row& row) {
  std::vector<std::string> notes = row.notes;
  if (row.timing && !row.timing->throttle_reasons.empty()) {
    notes.push_back("the GPU was throttled: " + joined(row.timing->throttle_reasons));
  }
  return notes;
}

std::string statuses_of(const std::vector<Row>& rows) {
  std::map<Status, int64_t> counts;
  for (const Row& row : rows) ++counts[row.status];
  return fmt::format("{}: {}", counted(rows.size(), "case"), tally_of(counts));
}

}  // namespace

void print_result(const Result& result, std::ostream& out) {
  constexpr auto kRight = Table::Align::right;
  Table table({{"Status"},
               {"Time", kRight},
               {"Rate", kRight},
               {"Ceiling", kRight},
               {"Workspace", kRight},
               {"Shared / limit", kRight},
               {"Case"}});
  std::map<std::string, std::size_t> numbers;  // Many rows share a note, so each is printed once.
  std::string footnotes;
  for (const Row& row : result.rows) {
    std::string name = with_short_requests(row.name);
    for (const std::string& note : notes_of(row)) {
      const auto [entry, is_new] = numbers.try_emplace(note, numbers.size() + 1);
      if (is_new) footnotes += fmt::format("[{}] {}\n", entry->second, printable(note));
      name += fmt::format(" [{}]", entry->second);
    }
    table.add({to_string(row.status), row.timing ? readable_seconds(row.timing->seconds) : "", rate_of(row),
               row.ceiling ? fmt::format("{:.0f}%", 100 * row.ceiling->share) : "",
               row.workspace_peak_bytes ? readable_bytes(*row.workspace_peak_bytes) : "",
               shared_memory_of(row), name},
              row.status == Status::ok ? with_prefix("time to first token: ", metric("ttft_ms").readable(row))
                                       : row.message,
              is_failure(row.status) ? Colour::red : Colour::none);
  }
  out << heading_of(result.context) << "\n\n";
  table.print(out);
  out << '\n' << footnotes << (footnotes.empty() ? "" : "\n");
  for (const Row& row : result.rows) {
    if (row.replay) print_replay(row, out);
  }
  out << statuses_of(result.rows) << '\n';
}

}  // namespace headroom
