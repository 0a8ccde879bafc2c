#include "analysis/record/process_record.hpp"

#include <fmt/core.h>

#include "analysis/text/names.hpp"
#include "kernels/plan/text.hpp"

namespace headroom {

void ProcessRecord::apply(const Stamp& stamp, const Event& event) {
  stamp_ = stamp;
  std::visit([this](const auto& held) { on(held); }, event);
  const auto* run = std::get_if<KernelRun>(&event);
  const RangeScope* launched_in = run != nullptr ? &ranges_->add(*run) : nullptr;
  fold_.apply(event, [this, launched_in] {
    return scopes_of(launched_in != nullptr ? *launched_in : ranges_->scope_of(stamp_.thread));
  });
  if (const auto stack = run != nullptr ? unfused_.replayed_by(*run) : std::nullopt)
    count_unfused(*stack, *launched_in);
  if (std::holds_alternative<MemoryEvent>(event)) sample_memory();
  if (!tallies_.gpu) tallies_.gpu = fold_.gpu();
}

void ProcessRecord::apply(const Stamp& stamp, const Detail& detail) {
  stamp_ = stamp;
  std::visit([this](const auto& held) { on(held); }, detail);
  fold_.apply(detail, [&] { return scopes_of(ranges_->scope_of(stamp.thread)); });
}

void ProcessRecord::finish() {
  tallies_.jax_pool_bytes = std::max(tallies_.jax_pool_bytes, jax_pool_bytes_);
  if (memory_.in_use().peak_bytes() <= tallies_.largest.memory.in_use().peak_bytes()) return;
  sample_memory();
  const MemoryTimeline timeline = sampler_.timeline(memory_.tensor_peaks().has_value());
  tallies_.largest = {std::move(memory_), timeline, tracer_.trace(tallies_.stacks)};
}

void ProcessRecord::for_each_tally(const RangeScope& visits, const auto& update) {
  update(tallies_.run);
  for (const auto& visit : visits) update(*visit->tally);
}

void ProcessRecord::count_unfused(StackId stack, const RangeScope& visits) {
  for_each_tally(visits, [&](Tally& tally) {
    if (tally.unfused_calls++ == 0) tally.unfused_stack = stack;
  });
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
  ranges_->remember_launch(call.correlation, stamp_);
  if (const auto unfused = unfused_.follow(call, stamp_.thread, latest_tensor_stacks_[stamp_.thread]))
    count_unfused(*unfused, ranges_->scope_of(stamp_.thread));
}

void ProcessRecord::on(const MemoryEvent& event) {
  if (event.kind != MemoryEvent::Kind::fail) {
    if (event.cache == FrameworkCache::jax) jax_pool_bytes_ += event.bytes;
    return memory_.apply(event);
  }
  if (event.cache == FrameworkCache::pytorch) failed_segment_ = event;
  for_each_tally(ranges_->scope_of(stamp_.thread),
                 [&](Tally& tally) { tally.failures.try_emplace(event.bytes, FailureSite{event.stack}); });
}

void ProcessRecord::on(const TensorEvent& event) {
  memory_.apply(event);
  tracer_.add(event);
  sample_memory();
  if (event.bytes <= 0) return;
  tallies_.has_tensors = true;
  failed_segment_.reset();
  latest_tensor_stacks_[stamp_.thread] = event.stack;
  for (const auto& visit : ranges_->scope_of(stamp_.thread)) {
    int64_t& peak_bytes = visit->tally->tensor_peak_bytes;
    peak_bytes = std::max(peak_bytes, memory_.tensor_bytes() - visit->entry_tensor_bytes);
  }
}

// The driver's refusal of a segment has been counted already. Under a limit of its own, PyTorch does not ask.
void ProcessRecord::on(const TensorFailure& failure) {
  const int64_t bytes = failed_segment_ ? failed_segment_->bytes : failure.shortage.requested_bytes;
  for_each_tally(ranges_->scope_of(stamp_.thread), [&](Tally& tally) {
    int64_t& count = tally.log.rest.failed_allocations[bytes];
    if (!failed_segment_ || count == 0) ++count;
    tally.failures[bytes] = {failure.stack, failure.shortage};
  });
  failed_segment_.reset();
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
