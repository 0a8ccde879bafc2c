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

void Recorder::on_event(const Event& event) {
  const std::lock_guard lock(mutex_);
  if (const auto* run = std::get_if<KernelRun>(&event)) launches_.add(*run);
  if (const auto* refusal = std::get_if<RefusedLaunch>(&event)) launches_.add(*refusal);
  if (const auto* memory = std::get_if<MemoryEvent>(&event)) memory_.apply(*memory);
  if (const auto* dropped = std::get_if<DroppedRecords>(&event)) dropped_records_ += dropped->count;
}

}  // namespace headroom
