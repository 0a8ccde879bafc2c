#include "bench/measure/profiler.hpp"

#include <exception>

#include <fmt/core.h>

#include "analysis/result/metrics.hpp"
#include "analysis/result/profile_row.hpp"
#include "profiles/nvtx_range.hpp"

namespace headroom {
namespace {

constexpr const char* kOwnMemoryRegion = "allocated by the backend before the call";

/// Runs `step`, and gives what it threw.
std::exception_ptr failure_of(const std::function<void()>& step) {
  try {
    step();
  } catch (...) {
    return std::current_exception();
  }
  return nullptr;
}

void add_to_row(Profile profile, const Fixture& fixture, Row& row) {
  int64_t guard_bytes = 0;
  for (const GuardedWorkspace& workspace : fixture.workspaces()) guard_bytes += workspace.guard_bytes();
  row.other_memory_bytes["guards"] = guard_bytes;
  profile.peak_bytes = fixture.backend().needed_bytes(profile.peak_bytes - guard_bytes);
  std::erase_if(profile.failed_calls, std::mem_fn(&FailedCalls::is_probe));
  // Code is loaded by whichever case needs it first, so it is no part of any one case.
  if (auto& held = profile.held) {
    using enum MemoryCause;
    held->by_cause = {(*held)[thread_stacks], (*held)[graphs], (*held)[pools]};
    held->bytes = profile.peak_bytes + (*held)[thread_stacks] + (*held)[graphs] + (*held)[pools];
  }
  add_profile(profile, row);
  if (profile.dropped_records == 0) return;
  row.launches.reset();
  row.notes.push_back(
      fmt::format("launches not recorded: CUPTI dropped {} records", profile.dropped_records));
}

}  // namespace

Profiler::Profiler(Card& card, const Case& c)
    : card_(card),
      is_built_in_(c.backend == kBuiltInBackend),
      recorder_(is_built_in_ ? own_recorder_ : card.recorders[c.backend]) {
  if (!card.hooks_wanted) obstacle_ = "--no-cupti was given";
  if (recorder_) recorder_->start_again();
  card.shrink_stacks();
}

bool Profiler::resume() {
  try {
    if (obstacle_.empty()) recorder_ ? recorder_->resume() : void(recorder_ = std::make_unique<Recorder>());
  } catch (const CuptiUnavailable& reason) {
    obstacle_ = reason.what();
  }
  return obstacle_.empty();
}

void Profiler::watch_memory(const std::function<void()>& step) {
  if (is_built_in_ || !resume()) return step();
  const std::exception_ptr failure = failure_of(step);
  recorder_->pause();
  if (failure) std::rethrow_exception(failure);
}

void Profiler::profile(Fixture& fixture, Row& row) {
  const NvtxRange range("profile");
  const bool is_hooked = resume();
  if (!is_hooked) row.notes.push_back("profile not recorded: " + obstacle_);

  // A failed run's profile is the one that matters most, so the failure waits until that is saved.
  const std::exception_ptr failure = failure_of([&] {
    if (const auto seconds = fixture.warm_up()) {
      metric("compile_ms").set(row, 1e3 * *seconds);
      fixture.backend().start_counting();
      if (is_hooked) recorder_->start_again();  // What tuning allocated and freed is not the call's.
    } else if (const int64_t bytes = is_hooked ? recorder_->live_bytes() : 0) {
      row.workspace.push_back({kOwnMemoryRegion, bytes});
    }
    fixture.prepare_workspace();
    card_.stream.synchronize();
    if (is_hooked) recorder_->forget_launches();
    fixture.run_once(row);
  });
  const cudaError_t ran = cudaDeviceSynchronize();
  if (is_hooked) {
    const Profile profile = recorder_->profile(card_.gpu);
    recorder_->pause();
    add_to_row(profile, fixture, row);
    if (profile.fault) throw CaseEnded(Status::crashed, describe(*profile.fault));
  }
  if (const auto refusal = first_refusal(row); refusal && failure)
    throw CaseEnded(Status::launch_failed, *refusal);
  if (failure) std::rethrow_exception(failure);
  check(ran, "running the kernels");
  if (const auto refusal = first_refusal(row))
    throw CaseEnded(Status::launch_failed, *refusal + ", and the backend ignored it");
}

}  // namespace headroom
