#include "analysis/present/recording_text.hpp"

#include <algorithm>
#include <ostream>

#include <fmt/core.h>

#include "analysis/present/explanation_text.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/result/profile_row.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "analysis/text/quantity.hpp"
#include "analysis/text/short_names.hpp"
#include "analysis/text/table.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

constexpr auto kRight = Table::Align::right;
constexpr std::size_t kMostLines = 15;  // Of each list. The file has them all.
constexpr std::size_t kNameWidth = 70;
constexpr int64_t kNotableDriverBytes = 16 * kMiB;

void print_rest(std::size_t count, std::string_view noun, std::ostream& out) {
  if (count > kMostLines) out << "and " << counted(count - kMostLines, fmt::format("more {}", noun)) << '\n';
}

void print_cases(const std::vector<Row>& rows, std::ostream& out) {
  const bool has_tensors = metric("tensor_peak_bytes").in(rows.front()).has_value();
  Table table({{"Status"},
               {"Visits", kRight},
               {"Launches", kRight},
               {"GPU time", kRight},
               {"A visit", kRight},
               {"TPOT", kRight},
               {"GPU idle", kRight},
               {"Memory peak", kRight},
               {"Tensor peak", kRight},
               {"Case"}});
  const std::vector<std::string> names = short_names(collect(rows, &Row::name), kNameWidth);
  std::size_t passing = 0;
  for (const Row& row : rows) {
    const bool is_step = metric("tpot_ms").in(row).has_value();
    if (row.status == Status::ok && !is_step && ++passing > kMostLines) continue;
    const std::optional<double> idle_share = metric("gpu_idle_share").in(row);
    const auto tensor_bytes = static_cast<int64_t>(metric("tensor_peak_bytes").in(row).value_or(0));
    table.add({to_string(row.status), metric("visits").readable(row), metric("launches").readable(row),
               metric("gpu_time_us").readable(row),
               row.timing && metric("visits").in(row) ? readable_seconds(row.timing->seconds) : "",
               metric("tpot_ms").readable(row), idle_share ? fmt::format("{:.0f}%", 100 * *idle_share) : "",
               readable_bytes(row.workspace_peak_bytes.value_or(0)),
               has_tensors ? readable_bytes(tensor_bytes) : "", names.at(&row - rows.data())},
              row.message);
  }
  table.print(out);
  print_rest(passing, "range", out);
}

/// One kernel over all its shapes.
struct KernelTotal {
  int64_t launches = 0;
  int64_t shapes = 0;
  double seconds = 0;
  const LaunchRecord* tightest = nullptr;  ///< The shape with the least shared memory to spare.
};

std::vector<KernelTotal> costliest_first(const std::vector<LaunchRecord>& launches) {
  std::map<std::string_view, KernelTotal> by_name;
  for (const LaunchRecord& launch : launches) {
    if (!launch.gpu_seconds) continue;
    KernelTotal& total = by_name.try_emplace(launch.kernel, KernelTotal{.tightest = &launch}).first->second;
    total.launches += launch.count;
    total.seconds += *launch.gpu_seconds;
    ++total.shapes;
    if (launch.diagnosis.margins.shared_bytes < total.tightest->diagnosis.margins.shared_bytes)
      total.tightest = &launch;
  }
  auto totals = values_of(by_name);
  std::ranges::stable_sort(totals, std::greater{}, &KernelTotal::seconds);
  return totals;
}

void print_kernels(const std::vector<LaunchRecord>& launches, std::ostream& out) {
  const std::vector<KernelTotal> totals = costliest_first(launches);
  if (totals.empty()) return;
  Table table({{"Launches", kRight},
               {"Shapes", kRight},
               {"GPU time", kRight},
               {"Registers", kRight},
               {"Shared / limit", kRight},
               {"Kernel"}});
  const auto shown = first_few(totals, kMostLines);
  const auto names = short_names(
      collect(shown, [](const KernelTotal& total) { return total.tightest->kernel; }), kNameWidth);
  for (const KernelTotal& total : shown) {
    const LaunchRecord& launch = *total.tightest;
    table.add({with_commas(total.launches), with_commas(total.shapes), readable_seconds(total.seconds),
               launch.registers ? std::to_string(*launch.registers) : "",
               bytes_of_limit(launch.shape.shared_bytes(), launch.diagnosis.shared_limit_bytes),
               names.at(&total - shown.data())});
  }
  table.print(out << '\n');
  print_rest(totals.size(), "kernel", out);
}

void print_refusals(const std::vector<LaunchRecord>& launches, std::ostream& out) {
  std::size_t refusals = 0;
  for (const LaunchRecord& launch : launches) {
    if (!launch.failed() || ++refusals > kMostLines) continue;
    out << printable(fmt::format("Refused {} with {}{}: {}", counted(launch.count, "time"), launch.error,
                                 at_site(launch.stack),
                                 launch.diagnosis.broken_limit ? launch.diagnosis.reason : launch.kernel))
        << '\n';
  }
  print_rest(refusals, "refusal", out);
}

void print_fault(const Row& run, std::ostream& out) {
  if (run.explanation.fault_stack.empty()) return;
  out << "The fault was first seen" << at_site(run.explanation.fault_stack)
      << "; with CUDA_LAUNCH_BLOCKING=1 it is seen at the launch that causes it\n";
}

void print_steps(const std::vector<Row>& rows, std::ostream& out) {
  for (const Row& row : rows) {
    if (!metric("tpot_mean_ms").in(row)) continue;
    out << fmt::format("A step took {} at the median, {} on average and {} at worst\n",
                       metric("tpot_ms").readable(row), metric("tpot_mean_ms").readable(row),
                       metric("tpot_max_ms").readable(row));
  }
}

/// Refused launches and failed allocations have lines of their own.
void print_failed_calls(const Row& run, std::ostream& out) {
  std::size_t failures = 0;
  std::vector<std::string> probes;
  for (const FailedCalls& calls : run.failed_calls) {
    const bool is_shown_apart =
        calls.call.starts_with("cuLaunch") || calls.call.starts_with("cuTensorMap") ||
        (ran_out_of_memory(calls) && calls.call.starts_with("cuMem") && !run.failed_allocations.empty());
    if (calls.is_probe) {
      probes.push_back(calls.call);
    } else if (!is_shown_apart && ++failures <= kMostLines) {
      out << printable(fmt::format("Failed {}: {}", counted(calls.count, "time"), describe(calls))) << '\n';
    }
  }
  print_rest(failures, "failed call", out);
  if (!probes.empty())
    out << "Queries that returned an error, as libraries' probes do: " << printable(joined(probes)) << '\n';
}

void print_memory(const Row& run, std::ostream& out) {
  if (run.driver_peak_bytes >= kNotableDriverBytes) {
    out << fmt::format("The process held {} at most: {} more than its allocations, likely for {}\n",
                       readable_bytes(*run.held_peak_bytes), readable_bytes(*run.driver_peak_bytes),
                       run.driver_cause);
  }
  print_peak(run, out);
  std::size_t failures = 0;
  for (const auto& [bytes, origin] : run.explanation.failures) {
    if (++failures > kMostLines) continue;
    out << fmt::format("An allocation of {} failed {}{}{}\n", readable_bytes(bytes),
                       counted(run.failed_allocations.at(bytes), "time"), at_site(origin.stack),
                       origin.shortage ? "; " + describe(*origin.shortage) : "");
  }
  print_rest(failures, "size", out);
}

}  // namespace

void print_recording(const Result& result, std::ostream& out) {
  const Row& run = result.rows.front();
  out << "Recorded on " << printable(result.context.gpu ? result.context.gpu->name : "an unknown GPU")
      << ".\n\n";
  print_cases(result.rows, out);
  print_kernels(*run.launches, out);
  out << '\n';
  print_steps(result.rows, out);
  print_idle_time(result.rows, out);
  print_attention(run, out);
  print_refusals(*run.launches, out);
  print_fault(run, out);
  print_failed_calls(run, out);
  print_memory(run, out);
  print_growth(result.rows, out);
  for (const std::string& note : run.notes) out << "Note: " << printable(note) << '\n';
}

}  // namespace headroom
