#include "profiles/cupti/recorder.hpp"

#include "profiles/other_tools.hpp"

namespace headroom {

Recorder::Recorder() {
  if (const auto tool = other_tool()) throw CuptiUnavailable(*tool + " holds CUPTI");
  hooks_.emplace(static_cast<CudaObserver&>(*this));
}

void Recorder::forget_launches() {
  CuptiHooks::flush();  // Before the lock: a flush delivers records.
  const std::lock_guard lock(mutex_);
  launches_ = {};
}

Profile Recorder::profile(const GpuLimits& gpu) {
  CuptiHooks::flush();
  const std::lock_guard lock(mutex_);
  return {launches_.records(gpu), memory_.peak_bytes(), dropped_records_};
}

void Recorder::on_refused(const RefusedLaunch& refusal) {
  const std::lock_guard lock(mutex_);
  launches_.add(refusal);
}

void Recorder::on_memory(const MemoryEvent& event) {
  const std::lock_guard lock(mutex_);
  memory_.apply(event);
}

void Recorder::on_ran(const KernelRun& run) {
  const std::lock_guard lock(mutex_);
  launches_.add(run);
}

void Recorder::on_dropped(int64_t records) {
  const std::lock_guard lock(mutex_);
  dropped_records_ += records;
}

}  // namespace headroom
