#include "analysis/record/recording.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "analysis/statistics/median.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {
namespace {

void fail(Row& row, Status status, const std::string& message) {
  if (row.status == Status::ok) row.status = status;
  row.message += (row.message.empty() ? "" : "; ") + message;
}

std::string refusal_of(const LaunchRecord& launch) {
  return launch.diagnosis.broken_limit ? launch.diagnosis.reason
                                       : fmt::format("{} was refused with {}", launch.kernel, launch.error);
}

}  // namespace

void Recording::add(int source, const Stamp& stamp, const Event& event) {
  ProcessRecord& process = processes_.try_emplace(source, tallies_).first->second;
  process.apply(stamp, event);
  if (trace_ != nullptr) trace_->add(process.id(), stamp, event, process.live_bytes());
}

void Recording::end(int source) {
  const auto entry = processes_.extract(source);
  if (!entry) return;
  const ProcessRecord& process = entry.mapped();
  cuda_processes_ += process.started_cuda() ? 1 : 0;
  hooked_processes_ += process.is_hooked() ? 1 : 0;
  for (std::string& gap : process.gaps()) gaps_.push_back(std::move(gap));
}

Row Recording::row_of(const Tally& tally) const {
  // A launch that ran broke no limit, even where the driver would not say what the limits are.
  const GpuLimits gpu = tallies_.gpu.value_or(GpuLimits{.shared_opt_in_bytes = kGiB});
  Row row{.launches = tally.launches.records(gpu), .workspace_peak_bytes = tally.peak_bytes};
  row.failed_allocations = tally.failed_allocations;
  double launches = 0;
  double gpu_seconds = 0;
  for (const LaunchRecord& launch : *row.launches) {
    if (launch.failed() && row.status == Status::ok) fail(row, Status::launch_failed, refusal_of(launch));
    launches += launch.gpu_seconds ? static_cast<double>(launch.count) : 0;
    gpu_seconds += launch.gpu_seconds.value_or(0);
  }
  row.counters = {{"launches", launches}, {"gpu_time_us", gpu_seconds * 1e6}};
  if (!tally.fault.empty()) fail(row, Status::crashed, tally.fault);
  return row;
}

Row Recording::run_row(const Ending& ending) const {
  Row row = was_hooked() ? row_of(tallies_.run) : Row{};
  row.name = kRunRow;
  if (ending.status != Status::ok && !row.failed_allocations.empty()) {
    fail(row, Status::out_of_memory,
         fmt::format("an allocation of {} failed", readable_bytes(row.failed_allocations.rbegin()->first)));
  }
  if (ending.status != Status::ok) fail(row, ending.status, ending.message);
  for (const int64_t bytes : tallies_.largest_at_peak)
    row.workspace.push_back({fmt::format("allocation {}", row.workspace.size() + 1), bytes});
  if (row.status == Status::ok && row.launches && row.counters.at("gpu_time_us") > 0) {
    const double seconds = row.counters.at("gpu_time_us") * 1e-6;
    row.timing = Timing{.seconds = seconds, .samples = {seconds}};
  }

  row.notes = gaps_;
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
  row.params = {{"name", name}};
  row.counters["visits"] = static_cast<double>(tally.visits);
  if (const auto& samples = tally.gpu_seconds.values(); row.status == Status::ok && !samples.empty())
    row.timing = Timing{.seconds = median(samples), .samples = samples};
  if (is_step && !tally.periods.values().empty())
    row.counters["tpot_ms"] = median(tally.periods.values()) * 1e3;
  return row;
}

Result Recording::result(Context context, const Ending& ending, const std::string& step) const {
  context.mode = Mode::recorded;
  context.complete = gaps_.empty();
  context.gpu = tallies_.gpu;
  context.versions["cupti"] = tallies_.cupti_version;
  context.timing_method = "the sum of CUPTI's kernel times";
  Result result{.context = std::move(context), .rows = std::vector<Row>(1 + tallies_.ranges.size())};
  result.rows.front() = run_row(ending);
  for (const auto& [name, tally] : tallies_.ranges)
    result.rows.at(1 + tally.order) = range_row(name, tally, !step.empty() && name == step);
  return result;
}

}  // namespace headroom
