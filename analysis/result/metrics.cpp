#include "analysis/result/metrics.hpp"

#include <cmath>

#include <fmt/core.h>

#include "analysis/text/quantity.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

std::string_view to_string(MetricUnit unit) {
  constexpr std::array kNames{"count", "fraction", "B", "s", "ms", "us", "ns", "B/s", "FLOP/s"};
  return kNames.at(static_cast<std::size_t>(unit));
}

std::string_view to_string(Better better) {
  return std::array{"lower", "higher", "neither"}.at(static_cast<std::size_t>(better));
}

std::optional<double> Metric::in(const Row& row) const {
  if (const auto found = row.counters.find(key); found != row.counters.end()) return found->second;
  return derive != nullptr ? derive(row) : std::nullopt;
}

std::optional<double> Metric::seconds_per_unit() const {
  switch (unit) {
    case MetricUnit::s: return 1;
    case MetricUnit::ms: return 1e-3;
    case MetricUnit::us: return 1e-6;
    case MetricUnit::ns: return 1e-9;
    default: return std::nullopt;
  }
}

std::string Metric::readable(double value) const {
  if (const auto seconds = seconds_per_unit(); seconds && value >= 0)
    return readable_seconds(value * *seconds);
  if (unit == MetricUnit::bytes_per_s || unit == MetricUnit::flops_per_s)
    return readable_rate(value, to_string(unit));
  if (!(std::abs(value) < 0x1p62)) return fmt::format("{:g}", value);
  const int64_t whole = std::llround(value);
  if (unit == MetricUnit::bytes)
    return std::abs(whole) < kMiB ? with_commas(whole) + " B" : readable_bytes(whole);
  return value == std::floor(value) ? with_commas(whole) : fmt::format("{:g}", value);
}

Metric metric_or_counter(std::string_view key) {
  if (const auto* known = std::ranges::find(kMetrics, key, &Metric::key); known != kMetrics.end())
    return *known;
  using enum MetricUnit;
  for (const auto& [ending, unit] : {std::pair{"bytes", bytes}, {"_ms", ms}, {"_us", us}, {"_ns", ns}}) {
    if (key.ends_with(ending)) return {key, unit};
  }
  return {key};
}

}  // namespace headroom
