#include "analysis/compare/by_axis.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/compare/caveats.hpp"
#include "analysis/result/range_axes.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"

namespace headroom {
namespace {

constexpr std::size_t kMaxValues = 256;

/// A name with one axis taken out. Names, not params, say which cases belong together: a default such as
/// `q_len` follows the context. Parts are "/key:value", nvbench's " Key=value", or a bare "/value".
std::string without_axis(std::string name, const std::string& key, const std::string& value) {
  if (name.starts_with(kRangeRowPrefix)) {
    return key == "name"
               ? "range"
               : std::string(kRangeRowPrefix) + with_open_axis(name.substr(kRangeRowPrefix.size()), key);
  }
  if (key == "op" && name.starts_with(value)) return name.replace(0, value.size(), "*");
  for (const std::string& start : {"/" + key + ":", " " + key + "=", "/" + key + "="}) {
    const std::size_t at = name.find(start);
    if (at == std::string::npos) continue;
    const std::size_t end = name.find(start.ends_with(':') ? '/' : ' ', at + 1);
    return end == std::string::npos ? name.erase(at) : name.erase(at + 1, end - at);
  }
  std::vector<std::string> parts = split(name, '/');
  for (std::size_t i = 1; i < parts.size(); ++i) {
    if (key != fmt::format("arg{}", i)) continue;
    parts[i] = "*";
    return joined(parts, "/");
  }
  return name;  // The axis is at its default.
}

/// Sorts rows into one side for each value of an axis.
class Splitter {
 public:
  Splitter(std::string axis, std::deque<Side>& sides, const CompareOptions& options)
      : axis_(std::move(axis)), sides_(sides), counters_(options.needed_counters()) {}

  void read(const std::filesystem::path& path) {
    files.push_back(read_rows(path, [this](Row row) { add(std::move(row)); }));
    for (Side& side : sides_) side.end_file({.context = {.mode = files.back().context.mode}});
  }

  std::vector<FileInfo> files;
  std::vector<std::string> values;  ///< Of each side.
  std::set<std::string> keys;       ///< Every axis seen.

 private:
  void add(Row row) {
    for (const auto& [key, value] : row.params) {
      keys.insert(key);
      if (!find_name(key, std::array{std::string_view(axis_)})) continue;
      const std::string text = to_string(value);
      const std::size_t place = std::find(values.begin(), values.end(), text) - values.begin();
      if (place > kMaxValues) return;
      if (place == values.size()) {
        values.push_back(text);
        sides_.emplace_back(counters_);
      }
      row.name = without_axis(std::move(row.name), key, text);
      return sides_[place].add_row(row);
    }
  }

  std::string axis_;
  std::deque<Side>& sides_;
  std::set<std::string> counters_;
};

AxisComparison::Variant compare_variant(const Side& baseline, const Side& side, CompareOptions options) {
  options.time.infers_drift = false;  // The values of an axis are expected to differ.
  AxisComparison::Variant variant{.cases = compare(baseline, side, options).cases};
  variant.unmatched =
      std::erase_if(variant.cases, [](const CaseComparison& pair) { return !pair.is_matched(); });
  return variant;
}

bool has_failure(const AxisComparison::Variant& variant) {
  return std::ranges::any_of(variant.cases, [](const CaseComparison& pair) {
    return is_failure(pair.base->status) || is_failure(pair.next->status);
  });
}

bool has_evidence(const AxisComparison::Variant& variant) {
  return std::ranges::any_of(variant.cases, &CaseComparison::both_tried);
}

}  // namespace

AxisComparison compare_by_axis(const std::vector<std::filesystem::path>& files, const std::string& axis,
                               const CompareOptions& options) {
  const std::size_t equals = axis.find('=');
  AxisComparison result{.axis = axis.substr(0, equals)};
  Splitter splitter(result.axis, result.sides, options);
  for (const std::filesystem::path& path : files) splitter.read(path);
  add_file_caveats(splitter.files, result.notes, result.objections);

  const std::vector<std::string_view> keys(splitter.keys.begin(), splitter.keys.end());
  const std::vector<std::string_view> values(splitter.values.begin(), splitter.values.end());
  result.axis = keys[require_name("axis", result.axis, keys)];
  if (values.size() > kMaxValues) {
    throw InputError(fmt::format("{} has over {} values", in_quotes(result.axis), kMaxValues));
  }
  const std::size_t baseline =
      equals == std::string::npos ? 0 : require_name("value", axis.substr(equals + 1), values);
  result.baseline = values.at(baseline);

  for (std::size_t i = 0; i < values.size(); ++i) {
    if (i == baseline) continue;
    result.variants.push_back(compare_variant(result.sides[baseline], result.sides[i], options));
    result.variants.back().value = values[i];
  }
  result.standings = standings_of(result.sides, splitter.values, baseline, options.time.threshold);
  const auto& variants = result.variants;
  if (std::ranges::all_of(variants, [](const auto& variant) { return variant.cases.empty(); })) {
    result.verdict = Verdict::incomparable;
    result.objections.push_back(
        fmt::format("No case differs from one with {} {} in that axis alone.", result.axis, result.baseline));
  } else if (!result.objections.empty() || std::ranges::any_of(variants, has_failure)) {
    result.verdict = Verdict::regression;
  } else if (std::ranges::none_of(variants, has_evidence)) {
    result.verdict = Verdict::incomparable;
    result.objections.emplace_back("Every case was skipped for one value or both, so nothing was compared.");
  }
  return result;
}

}  // namespace headroom
