#include "analysis/present/digest.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

using Pairs = std::vector<const CaseComparison*>;

/// The finding that a case is listed under: its worst regression, or else its worst finding.
const Finding& leading(const CaseComparison& pair) {
  const auto regression = std::ranges::find_if(pair.findings, &Finding::is_regression);
  return regression != pair.findings.end() ? *regression : pair.findings.front();
}

/// Whether this is a finding to look into, case by case.
bool is_urgent(Change change) { return change <= Change::unsure && change != Change::missing; }

/// For the order within a section.
double magnitude(const CaseComparison& pair) {
  const Finding& finding = leading(pair);
  if (finding.change == Change::more_memory || finding.change == Change::less_memory) {
    const auto bytes = [&](const CaseSummary* summary) {
      return pair.base->held && pair.next->held ? summary->held->total_bytes
                                                : summary->workspace_bytes.value_or(0);
    };
    return std::abs(static_cast<double>(bytes(pair.next) - bytes(pair.base)));
  }
  if (pair.time) return std::abs(std::log(pair.time->ratio));
  return finding.is_regression ? 1 : 0;
}

/// Moves the first case of each cause to the front. Messages that differ only in their numbers share a cause.
void put_distinct_causes_first(Pairs& pairs) {
  std::set<std::string> causes;
  Pairs first;
  Pairs rest;
  for (const CaseComparison* pair : pairs) {
    std::string cause = leading(*pair).detail;
    std::erase_if(cause, [](char c) { return (c >= '0' && c <= '9') || c == ','; });
    (causes.insert(std::move(cause)).second ? first : rest).push_back(pair);
  }
  append(first, rest);
  pairs = std::move(first);
}

std::string advice_for(Change change, const Pairs& pairs) {
  const auto regressions =
      std::ranges::count_if(pairs, [](const auto* pair) { return leading(*pair).is_regression; });
  if (change == Change::unsure)
    return "run each side a few more times and compare the folders, or use `headroom ab`";
  if (change == Change::missing && regressions > 0) return "--allow-missing accepts a deliberate subset";
  if (change == Change::added && regressions > 0) return with_commas(regressions) + " failing";
  return "";
}

Digest::Entry entry_of(const CaseComparison& pair, const Comparison& comparison) {
  const Finding& first = leading(pair);
  Digest::Entry entry{.name = pair.name()};
  if (!first.detail.empty()) entry.details.push_back(first.detail);
  for (const Finding& finding : pair.findings) {
    if (&finding != &first)
      entry.details.push_back(fmt::format("{}: {}", to_string(finding.change), finding.detail));
  }
  entry.commands = commands_for(pair, comparison);
  return entry;
}

Digest::Section section_of(Change change, Pairs pairs, const Comparison& comparison, DigestSize size) {
  std::ranges::stable_sort(pairs, std::greater{}, [](const auto* pair) { return magnitude(*pair); });
  if (change == Change::broke) put_distinct_causes_first(pairs);
  Digest::Section section{.change = change,
                          .is_regression = leading(*pairs.front()).is_regression,
                          .cases = pairs.size(),
                          .advice = advice_for(change, pairs)};
  pairs.resize(std::min(pairs.size(), is_urgent(change) ? size.urgent : size.other));
  for (const CaseComparison* pair : pairs) {
    section.entries.push_back(entry_of(*pair, comparison));
    // To save lines, a brief digest has commands only for the findings that need action.
    if (!is_urgent(change) && size.other < size.urgent) section.entries.back().commands = {};
  }
  return section;
}

std::string describe(const Side& side) {
  const FileInfo& first = side.files().front();
  std::string text = first.path;
  if (side.files().size() > 1) text += fmt::format(" and {}", counted(side.files().size() - 1, "more file"));
  std::vector<std::string> facts{counted(side.cases().size(), "case")};
  if (first.context.gpu) {
    facts.push_back((first.context.mode == Mode::planned ? "planned for " : "") + first.context.gpu->name);
  }
  if (first.context.git && !first.context.git->branch.empty()) facts.push_back(first.context.git->branch);
  return fmt::format("{} ({})", text, joined(facts));
}

std::string closing_of(const Comparison& comparison, std::size_t unchanged) {
  std::vector<std::string> parts;
  if (unchanged > 0) parts.push_back(counted(unchanged, "case") + " unchanged.");
  if (const GeometricMean mean = geometric_mean(comparison.cases); mean.cases > 0) {
    parts.push_back(fmt::format("Geometric mean of the time over {}: {}.", counted(mean.cases, "case"),
                                readable_ratio(mean.ratio)));
  }
  return joined(parts, " ");
}

}  // namespace

Digest digest_of(const Comparison& comparison, DigestSize size) {
  std::map<Change, Pairs> filed;
  std::map<Change, int64_t> counts;
  std::size_t unchanged = 0;
  for (const CaseComparison& pair : comparison.cases) {
    if (pair.findings.empty()) {
      ++unchanged;
    } else {
      filed[leading(pair).change].push_back(&pair);
    }
    for (const Finding& finding : pair.findings) ++counts[finding.change];
  }

  Digest digest{.base = describe(*comparison.base),
                .next = describe(*comparison.next),
                .closing = closing_of(comparison, unchanged)};
  for (auto& [change, pairs] : filed)
    digest.sections.push_back(section_of(change, std::move(pairs), comparison, size));
  digest.tally = tally_of(counts);
  if (unchanged > 0)
    digest.tally +=
        (counts.empty() ? "" : ", ") + with_commas(static_cast<int64_t>(unchanged)) + " unchanged";
  return digest;
}

}  // namespace headroom
