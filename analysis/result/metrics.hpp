#pragma once

// The one table of metrics. Result files, comparisons, budgets and the report take a metric's key, unit and
// label from here. Any other number in a row is a plain counter, whose unit is guessed from its key.

#include <algorithm>

#include "analysis/result/result.hpp"

namespace headroom {

enum class MetricUnit { count, fraction, bytes, s, ms, us, ns, bytes_per_s, flops_per_s };
enum class Better { lower, higher, neither };

std::string_view to_string(MetricUnit unit);
std::string_view to_string(Better better);

struct Metric {
  std::string_view key;
  MetricUnit unit = MetricUnit::count;
  Better better = Better::neither;
  std::string_view label;
  /// For a metric that a row does not keep among its `counters`.
  std::optional<int64_t> (*derive)(const Row&) = nullptr;

  bool operator==(const Metric& other) const { return key == other.key; }

  /// Its value in a row, in its own unit, if it was measured.
  [[nodiscard]] std::optional<double> in(const Row& row) const;
  void set(Row& row, double value) const { row.counters[std::string(key)] = value; }

  /// How many seconds its unit is, if it is a time.
  [[nodiscard]] std::optional<double> seconds_per_unit() const;

  /// A value with its unit, such as "18.8 us". The second form is empty if the row lacks the metric.
  [[nodiscard]] std::string readable(double value) const;
  [[nodiscard]] std::string readable(const Row& row) const { return in(row) ? readable(*in(row)) : ""; }
};

/// In the order in which a row lists them.
inline constexpr std::array kMetrics = [] {
  using enum MetricUnit;
  using enum Better;
  return std::array{
      Metric{"time", s, lower, "Time"},
      Metric{"workspace_peak_bytes", bytes, lower, "Workspace peak",
             [](const Row& r) { return r.workspace_peak_bytes; }},
      Metric{"tensor_peak_bytes", bytes, lower, "Tensor peak"},
      Metric{"reserved_peak_bytes", bytes, lower, "Reserved by PyTorch"},
      Metric{"occupied_peak_bytes", bytes, lower, "Segments that hold tensors"},
      Metric{"growth_bytes_per_visit", bytes, lower, "Growth for each visit"},
      Metric{"context_bytes", bytes, neither, "Memory of the CUDA contexts"},
      Metric{"held_peak_bytes", bytes, lower, "Memory held", [](const Row& r) { return r.held_peak_bytes; }},
      Metric{"driver_peak_bytes", bytes, lower, "Driver memory",
             [](const Row& r) { return r.driver_peak_bytes; }},
      Metric{"shared_memory_bytes", bytes, lower, "Shared memory", most_shared_bytes},
      Metric{"shared_margin_bytes", bytes, higher, "Shared memory to spare"},
      Metric{"launch_failures", count, lower, "Launch failures", launch_failures},
      Metric{"fallbacks", count, lower, "Fallbacks", [](const Row& r) { return r.fallbacks; }},
      Metric{"bytes_per_second", bytes_per_s, higher, "Bandwidth"},
      Metric{"flops_per_second", flops_per_s, higher, "Compute rate"},
      Metric{"tpot_ms", ms, lower, "TPOT"},
      Metric{"tpot_mean_ms", ms, lower, "Mean TPOT"},
      Metric{"tpot_p99_ms", ms, lower, "99th percentile of TPOT"},
      Metric{"tpot_max_ms", ms, lower, "Worst TPOT"},
      Metric{"ttft_ms", ms, lower, "Time to first token"},
      Metric{"token_median_us", us, lower, "Attention for each output token"},
      Metric{"token_p99_us", us, lower, "99th percentile of attention for each output token"},
      Metric{"compile_ms", ms, neither, "First call, with compiling and tuning"},
      Metric{"attention_share", fraction, neither, "Fraction of TPOT spent in attention"},
      Metric{"gpu_time_us", us, lower, "GPU time"},
      Metric{"gpu_idle_share", fraction, lower, "Fraction of the time that the GPU was idle"},
      Metric{"launches", count, neither, "Launches"},
      Metric{"visits", count, neither, "Visits"},
  };
}();

/// A row of the table, as in `metric("tpot_ms")`. A key that is not in the table does not compile.
consteval Metric metric(std::string_view key) { return *std::ranges::find(kMetrics, key, &Metric::key); }

/// For a key that a user gave: its row of the table, or else a plain counter, which refers to `key`.
Metric metric_or_counter(std::string_view key);

}  // namespace headroom
