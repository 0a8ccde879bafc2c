#include "analysis/search/cliff.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/result/call_site.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

/// The memory of two trials, by one measure.
struct Jump {
  int64_t from_bytes = 0;
  int64_t to_bytes = 0;
  bool counts_driver = false;
};

/// A jump in what was allocated, or else in all that the process held.
std::optional<Jump> jump_between(const Row& from, const Row& to) {
  for (const auto measure : {&Row::workspace_peak_bytes, &Row::held_peak_bytes}) {
    if (!(from.*measure) || !(to.*measure)) continue;
    const auto [less, more] = std::minmax(*(from.*measure), *(to.*measure));
    if (more - less > kJumpBytes && more / kJumpRatio > less)
      return Jump{*(from.*measure), *(to.*measure), measure == &Row::held_peak_bytes};
  }
  return std::nullopt;
}

std::string describe_jump(const Jump& jump, const Row& larger) {
  const std::string text =
      fmt::format("memory {} from {} to {}", jump.to_bytes > jump.from_bytes ? "jumps" : "drops",
                  readable_bytes(jump.from_bytes), readable_bytes(jump.to_bytes));
  if (!jump.counts_driver || !larger.driver_peak_bytes) return text + with_prefix(": ", fallback_of(larger));
  return fmt::format("{}, of which the driver holds {}{}", text, readable_bytes(*larger.driver_peak_bytes),
                     with_prefix(": ", larger.driver_cause));
}

/// Whether memory that grows with the square of the axis would explain a jump.
bool may_be_smooth(int64_t below, int64_t above, const Jump& jump) {
  if (above - below == 1 || below == 0) return false;
  const double step = static_cast<double>(above) / static_cast<double>(below);
  const double growth = static_cast<double>(jump.to_bytes) / static_cast<double>(jump.from_bytes);
  return growth > 1 && growth <= step * step;
}

}  // namespace

// A failed trial stopped part way, so only passing ones are compared by memory.
bool differ(const Trial& a, const Trial& b) {
  if (!a.is_real() || !b.is_real()) return a.is_real() != b.is_real();
  return a.row.status != b.row.status || (a.passed() && jump_between(a.row, b.row));
}

Cliff cliff_between(const Tried& below, const Tried& above) {
  const Row& from = below.second.row;
  const Row& to = above.second.row;
  Cliff cliff{.kind = from.status == to.status ? CliffKind::memory : CliffKind::status,
              .below = below.first,
              .above = above.first,
              .from = from.status,
              .to = to.status};
  const Row& worse = to.status != Status::ok ? to : from;
  std::vector<std::string> reasons;
  if (worse.status != Status::ok) reasons.push_back(worse.message);
  if (const std::optional<Jump> jump = jump_between(from, to)) {
    const Row& larger = jump->to_bytes > jump->from_bytes ? to : from;
    // Beside a failure a jump counts only where the failing side took more, and did not merely stop early.
    if (worse.status == Status::ok || &worse == &larger) reasons.push_back(describe_jump(*jump, larger));
    if (worse.status == Status::ok && may_be_smooth(below.first, above.first, *jump))
      reasons.emplace_back("steady growth could do that over so long a step, so try a smaller --step-size");
  }
  cliff.reason = joined(reasons, "; ");
  for (const LaunchRecord& launch : worse.launches.value_or(std::vector<LaunchRecord>{})) {
    if (!launch.failed() || !cliff.kernel.empty()) continue;
    cliff.kernel = launch.kernel;
    cliff.broken_limit = launch.diagnosis.broken_limit;
  }
  return cliff;
}

std::string outcome_in_brief(const Row& row) {
  const std::optional<int64_t> bytes = row.held_peak_bytes ? row.held_peak_bytes : row.workspace_peak_bytes;
  return fmt::format("{}{}", to_string(row.status), bytes ? ", " + readable_bytes(*bytes) : "");
}

std::string fallback_of(const Row& row) {
  for (const AttentionUse& use : row.explanation.attention) {
    if (use.path == kUnfusedPath) return "attention is unfused" + with_prefix(", at ", call_site(use.stack));
  }
  return row.fallbacks > 0 && !row.notes.empty() ? row.notes.front() : "";
}

}  // namespace headroom
