#include "analysis/record/process_record.hpp"

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

void ProcessRecord::apply(const Stamp& stamp, const Event& event) {
  thread_ = stamp.thread;
  std::visit([this](const auto& held) { on(held); }, event);
  const auto* run = std::get_if<KernelRun>(&event);
  const RangeScope* launched_in = run != nullptr ? &ranges_->add(*run) : nullptr;
  fold_.apply(event, [this, launched_in] {
    return scopes_of(launched_in != nullptr ? *launched_in : ranges_->scope_of(thread_));
  });
  if (!tallies_.gpu) tallies_.gpu = fold_.gpu();
}

void ProcessRecord::apply(const Stamp& stamp, const Detail& detail) {
  reconnected_ |= std::holds_alternative<Reconnected>(detail);
  fold_.apply(detail, [&] { return scopes_of(ranges_->scope_of(stamp.thread)); });
}

std::span<const EventFold::Scope> ProcessRecord::scopes_of(const RangeScope& visits) {
  scopes_.clear();
  for (const auto& visit : visits) scopes_.push_back({&visit->tally->log, visit->entry_bytes});
  return scopes_;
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

void ProcessRecord::on(const LaunchCall& call) {
  if (fold_.faulted()) return;
  awaited_records_ += call.must_run ? 1 : 0;
  ranges_->remember_launch(call.correlation, thread_);
}

std::vector<std::string> ProcessRecord::gaps() const {
  const std::string who = fmt::format("{} (process {})", name_, id_);
  if (reconnected_) return {who + " closed the socket of the hooks, so some of its events were lost"};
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
  } else if (missing > 0 && !fold_.faulted()) {
    gaps.push_back(
        fmt::format("{} of the launches of {} were not recorded: another profiler in the program, such as "
                    "torch.profiler, may have taken CUPTI's records",
                    with_commas(missing), who));
  }
  return gaps;
}

}  // namespace headroom
