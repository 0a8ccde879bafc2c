#include "analysis/present/replay_text.hpp"

#include <ostream>

#include <fmt/core.h>

#include "analysis/result/metrics.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/table.hpp"

namespace headroom {
namespace {

constexpr std::size_t kRequestsWidth = 40;

/// Empty for a step that is only a part of the sample.
std::string reasons_to_show(const ReplayedStep& step) {
  std::vector<std::string> reasons;
  for (const StepRole role : step.roles) {
    if (role != StepRole::sample) reasons.emplace_back(to_string(role));
  }
  std::string text = joined(reasons);
  std::ranges::replace(text, '_', ' ');
  return text;
}

void print_worst_steps(const Replay& replay, std::ostream& out) {
  constexpr auto kRight = Table::Align::right;
  Table table({{"Step", kRight},
               {"Status"},
               {"Time", kRight},
               {"Workspace", kRight},
               {"Shared / limit", kRight},
               {"Blocks", kRight},
               {"Requests"},
               {"Shown for"}});
  for (const ReplayedStep& step : replay.steps) {
    const std::string reasons = reasons_to_show(step);
    if (reasons.empty()) continue;
    table.add(
        {with_commas(step.number), to_string(step.status),
         step.seconds ? readable_seconds(*step.seconds) : "",
         step.workspace_bytes ? readable_bytes(*step.workspace_bytes) : "",
         step.shared_bytes ? bytes_of_limit(*step.shared_bytes, step.shared_limit_bytes.value_or(0)) : "",
         step.grid_blocks ? with_commas(*step.grid_blocks) : "", shortened(step.requests, kRequestsWidth),
         reasons},
        {}, is_failure(step.status) ? Colour::red : Colour::none);
  }
  table.print(out);
}

}  // namespace

void print_replay(const Row& row, std::ostream& out) {
  const Replay& replay = *row.replay;
  out << fmt::format("{}\n{} in {}.", printable(row.name), counted(replay.request_count, "request"),
                     counted(replay.step_count, "step"));
  if (replay.plans && replay.plans->failed_steps > 0)
    out << fmt::format(" The plan fails in {}.", counted(replay.plans->failed_steps, "step"));
  if (replay.plans && replay.plans->skipped_steps > 0)
    out << fmt::format(" The plan skips {}.", counted(replay.plans->skipped_steps, "step"));
  if (row.timing) {
    const auto sampled = std::ranges::count_if(
        replay.steps, [](const ReplayedStep& step) { return step.is(StepRole::sample); });
    out << fmt::format(
        "\nOne layer's attention for each output token, from {}: median {}, 99th percentile {}.",
        counted(sampled, "sampled step"), metric("token_median_us").readable(row),
        metric("token_p99_us").readable(row));
  }
  out << "\n\n";
  print_worst_steps(replay, out);
  for (const ReplayedStep& step : replay.steps) {
    if (!step.is(StepRole::first_failure) && !step.is(StepRole::first_skip)) continue;
    out << fmt::format(
        "\nTo rerun step {}, replace --workload and the scheduler's flags with: --requests {}\n",
        with_commas(step.number), shell_word(step.requests));
  }
  out << '\n';
}

std::string with_short_requests(const std::string& name) {
  constexpr std::string_view kPart = "/requests:";
  if (name.find(kPart) == std::string::npos) return name;
  const std::size_t start = name.find(kPart) + kPart.size();
  const std::size_t end = std::min(name.find('/', start), name.size());
  return name.substr(0, start) + shortened(name.substr(start, end - start), kRequestsWidth) +
         name.substr(end);
}

}  // namespace headroom
