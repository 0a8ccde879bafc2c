#include "analysis/record/recording.hpp"

#include <algorithm>
#include <functional>

#include <fmt/core.h>

#include "analysis/record/explain_tally.hpp"
#include "analysis/result/call_site.hpp"
#include "analysis/result/metrics.hpp"
#include "analysis/result/profile_row.hpp"
#include "analysis/statistics/median.hpp"
#include "analysis/statistics/percentile.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

void fail(Row& row, Status status, const std::string& message) {
  if (row.status == Status::ok) row.status = status;
  row.message += (row.message.empty() ? "" : "; ") + message;
}

/// The largest that PyTorch gave up on, or else the largest.
std::string describe_failed_allocation(const Row& row) {
  const auto& [bytes, origin] = *std::ranges::max_element(
      row.explanation.failures, {},
      [](const auto& entry) { return std::pair(entry.second.shortage.has_value(), entry.first); });
  std::string text = fmt::format("an allocation of {} failed", readable_bytes(bytes));
  if (!origin.stack.empty() && !origin.stack.front().file.empty()) text += " at " + call_site(origin.stack);
  if (origin.shortage) text += fmt::format(" (cause: {})", to_string(cause_of(*origin.shortage)));
  return text;
}

/// Gives a command that failed the likely cause, from the CUDA calls that failed before it ended.
void explain_ending(const Ending& ending, Row& row) {
  constexpr std::size_t kCallsShown = 3;
  std::vector<FailedCalls> calls = row.failed_calls;
  std::erase_if(calls, std::mem_fn(&FailedCalls::is_probe));
  if (!row.explanation.failures.empty()) {
    fail(row, Status::out_of_memory, describe_failed_allocation(row));
    std::erase_if(calls, ran_out_of_memory);
  }
  if (row.status == Status::ok || row.status == Status::out_of_memory) {
    const Status status =
        !calls.empty() && ran_out_of_memory(calls.back()) ? Status::out_of_memory : ending.status;
    for (const FailedCalls& failed : std::span(calls).last(std::min(calls.size(), kCallsShown)))
      fail(row, status, describe(failed));
  }
  fail(row, ending.status, ending.message);
}

}  // namespace

void Recording::add(int source, const Stamp& stamp, const Event& event) {
  ProcessRecord& process = processes_.try_emplace(source, tallies_).first->second;
  process.apply(stamp, event);
  if (trace_ != nullptr) trace_->add(process.id(), stamp, event, process.live_bytes());
}

void Recording::add(int source, const Stamp& stamp, const Detail& detail) {
  ProcessRecord& process = processes_.try_emplace(source, tallies_).first->second;
  process.apply(stamp, detail);
  if (trace_ != nullptr) trace_->add(process.id(), stamp, detail);
}

void Recording::add_gap(const std::string& reason) {
  may_lack_failures_ = true;
  add_once(gaps_, reason);
}

void Recording::end(int source) {
  auto entry = processes_.extract(source);
  if (!entry) return;
  ProcessRecord& process = entry.mapped();
  process.finish();
  cuda_processes_ += process.started_cuda() ? 1 : 0;
  hooked_processes_ += process.is_hooked() ? 1 : 0;
  may_lack_failures_ |= process.is_blind();
  append(gaps_, process.gaps());
  tallies_.has_every_kernel = gaps_.empty();
}

Row Recording::row_of(const Tally& tally) const {
  // A launch that ran broke no limit, even where the driver would not say what the limits are.
  const GpuLimits gpu = tallies_.gpu.value_or(GpuLimits{.shared_opt_in_bytes = kGiB});
  const Profile profile = tally.log.profile(gpu, tallies_.stacks);
  Row row;
  add_profile(profile, row);
  if (const auto refusal = first_refusal(row)) fail(row, Status::launch_failed, *refusal);
  if (profile.fault) fail(row, Status::crashed, describe(*profile.fault));
  double launches = 0;
  for (const LaunchRecord& launch : profile.launches)
    launches += launch.gpu_seconds ? static_cast<double>(launch.count) : 0;
  metric("launches").set(row, launches);
  metric("gpu_time_us").set(row, profile.busy_seconds * 1e6);
  return row;
}

Row Recording::run_row(const Ending& ending) const {
  Row row = was_hooked() ? row_of(tallies_.run) : Row{};
  row.name = kRunRow;
  row.notes = gaps_;
  if (was_hooked()) explain_run(tallies_, row);
  if (ending.status != Status::ok) explain_ending(ending, row);
  const double seconds = metric("gpu_time_us").in(row).value_or(0) * 1e-6;
  if (row.status == Status::ok && seconds > 0) row.timing = Timing{.seconds = seconds, .samples = {seconds}};

  if (tallies_.gpu && !row.held_peak_bytes) {
    row.notes.emplace_back(
        "the driver's own memory, such as thread stacks and graphs, was not measured: NVML is missing, or "
        "cannot tell this process from others on the GPU");
  }
  if (hooked_processes_ > 1) {
    row.notes.push_back(fmt::format(
        "{} processes used CUDA: their launches are added up, and the memory peak is the highest of any one",
        hooked_processes_));
  }
  if (tallies_.too_many_ranges) {
    row.notes.push_back(
        fmt::format("only the first {} have rows; give a repeated range the same name each time",
                    counted(Tallies::kMaxRanges, "range name")));
  }
  return row;
}

Row Recording::range_row(const std::string& name, const Tally& tally, bool is_step) const {
  Row row = row_of(tally);
  row.name = std::string(kRangeRowPrefix) + name;
  row.params = range_params(name);
  explain_range(tally, tallies_, row);
  metric("visits").set(row, static_cast<double>(tally.visits));
  if (const auto& samples = tally.gpu_seconds.values(); row.status == Status::ok && !samples.empty())
    row.timing = Timing{.seconds = median(samples), .samples = samples};
  if (const Reservoir& periods = tally.periods; is_step && !periods.values().empty()) {
    metric("tpot_ms").set(row, median(periods.values()) * 1e3);
    metric("tpot_mean_ms").set(row, periods.mean() * 1e3);
    metric("tpot_p99_ms").set(row, percentile_99(periods.values()) * 1e3);
    metric("tpot_max_ms").set(row, periods.max() * 1e3);
  }
  return row;
}

Result Recording::result(Context context, const Ending& ending, const std::string& step) const {
  context.mode = Mode::recorded;
  context.complete = gaps_.empty();
  context.gpu = tallies_.gpu;
  context.versions["cupti"] = tallies_.cupti_version;
  context.timing_method = "the time during which any kernel ran, from CUPTI's records";
  Result result{.context = std::move(context), .rows = std::vector<Row>(1 + tallies_.ranges.size())};
  result.rows.front() = run_row(ending);
  for (const auto& [name, tally] : tallies_.ranges)
    result.rows.at(1 + tally.order) = range_row(name, tally, !step.empty() && name == step);
  return result;
}

}  // namespace headroom
