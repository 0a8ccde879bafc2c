#include "analysis/record/process_record.hpp"

#include <utility>

#include <fmt/core.h>

#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"
#include "profiles/kernel_name.hpp"

namespace headroom {
namespace {

constexpr std::size_t kLaunchesBeforeFault = 4;
constexpr std::size_t kNameWidth = 100;

}  // namespace

void ProcessRecord::apply(const Stamp& stamp, const Event& event) {
  thread_ = stamp.thread;
  std::visit([this](const auto& held) { on(held); }, event);
}

std::vector<Tally*> ProcessRecord::open_tallies() {
  std::vector<Tally*> open{&tallies_.run};
  for (const auto& visit : ranges_->scope_of(thread_)) open.push_back(visit->tally);
  return open;
}

void ProcessRecord::on(const ProcessStarted& process) {
  id_ = process.id;
  name_ = process.name;
  ranges_.emplace(tallies_, id_);
}

void ProcessRecord::on(const CudaStarted& cuda) {
  started_cuda_ = true;
  obstacle_ = cuda.error;
  if (is_hooked()) tallies_.cupti_version = cuda.name;
}

void ProcessRecord::on(const GpuSeen& gpu) {
  if (tallies_.gpu) return;
  tallies_.gpu = {std::string(gpu.name),   gpu.sm,          gpu.sm_count, gpu.shared_opt_in_bytes,
                  gpu.shared_per_sm_bytes, gpu.memory_bytes};
}

void ProcessRecord::on(const LaunchCall& call) {
  if (faulted_) return;
  awaited_records_ += call.must_run ? 1 : 0;
  ranges_->remember_launch(call.correlation, thread_);
  if (!last_launches_.empty() && last_launches_.back() == call.symbol) return;
  if (last_launches_.size() == kLaunchesBeforeFault) last_launches_.pop_front();
  last_launches_.emplace_back(call.symbol);
}

void ProcessRecord::on(KernelRun run) {
  awaited_records_ -= run.in_graph ? 0 : 1;
  run.shape.opted_in |= opted_in_.contains(run.symbol);
  tallies_.run.launches.add(run);
  ranges_->add(run);
}

void ProcessRecord::on(const RefusedLaunch& refusal) {
  awaited_records_ -= refusal.is_opt_in ? 0 : 1;
  for (Tally* tally : open_tallies()) tally->launches.add(refusal);
}

void ProcessRecord::on(const MemoryEvent& event) {
  const int64_t before = live_bytes();
  ledger_.apply(event);
  if (event.kind == MemoryEvent::Kind::fail) {
    for (Tally* tally : open_tallies()) ++tally->failed_allocations[event.bytes];
  }
  if (live_bytes() <= before) return;
  if (live_bytes() > tallies_.run.peak_bytes) {
    tallies_.run.peak_bytes = live_bytes();
    tallies_.largest_at_peak = ledger_.largest_at_peak();
  }
  for (const auto& visit : ranges_->scope_of(thread_))
    visit->tally->peak_bytes = std::max(visit->tally->peak_bytes, live_bytes() - visit->entry_bytes);
}

void ProcessRecord::on(const DeviceFault& fault) {
  if (std::exchange(faulted_, true)) return;
  std::vector<std::string> names;
  for (const std::string& symbol : last_launches_)
    names.push_back(shortened(kernel_name(symbol), kNameWidth));
  std::string message = fmt::format("the GPU faulted with {}", fault.error);
  if (!names.empty()) message += "; the last launches before it, oldest first: " + joined(names);
  for (Tally* tally : open_tallies()) {
    if (tally->fault.empty()) tally->fault = message;
  }
}

std::vector<std::string> ProcessRecord::gaps() const {
  const std::string who = fmt::format("{} (process {})", name_, id_);
  if (!started_cuda_) return {};
  if (!is_hooked()) return {fmt::format("{} was not recorded: {}", who, obstacle_)};
  std::vector<std::string> gaps;
  if (dropped_ > 0) gaps.push_back(fmt::format("CUPTI dropped {} of {}", counted(dropped_, "record"), who));
  const int64_t missing = std::max<int64_t>(awaited_records_ - dropped_, 0);
  if (!ended_) {
    gaps.push_back(fmt::format(
        "{} did not reach its exit handlers: its failures and allocations are all here, but {} missing", who,
        missing > 0 ? fmt::format("at least {} of its last launches are", with_commas(missing))
                    : "its last launches may be"));
  } else if (missing > 0 && !faulted_) {
    gaps.push_back(
        fmt::format("{} of the launches of {} were not recorded: another profiler in the program, such as "
                    "torch.profiler, may have taken CUPTI's records",
                    with_commas(missing), who));
  }
  return gaps;
}

}  // namespace headroom
