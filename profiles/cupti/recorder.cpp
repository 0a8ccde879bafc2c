#include "profiles/cupti/recorder.hpp"

#include "profiles/other_tools.hpp"

namespace headroom {

Recorder::Recorder() { resume(); }

void Recorder::resume() {
  if (const auto tool = other_tool()) throw CuptiUnavailable(*tool + " holds CUPTI");
  hooks_.emplace(static_cast<CudaObserver&>(*this));
  CuptiHooks::measure_held_memory();
}

void Recorder::start_again() {
  const std::lock_guard lock(mutex_);
  fold_.start_again();
}

int64_t Recorder::live_bytes() {
  const std::lock_guard lock(mutex_);
  return fold_.live_bytes();
}

void Recorder::forget_launches() {
  CuptiHooks::flush();  // Before the lock: a flush delivers records.
  const std::lock_guard lock(mutex_);
  log_.launches = {};
  log_.busy = {};
}

Profile Recorder::profile(const GpuLimits& gpu) {
  CuptiHooks::flush();
  const std::lock_guard lock(mutex_);
  return log_.profile(gpu);
}

void Recorder::on_event(const Event& event) {
  const std::lock_guard lock(mutex_);
  // A kernel stays opted in from one case to the next, so here a launch counts as opted in only if it has to
  // be.
  if (!std::holds_alternative<OptIn>(event)) fold_.apply(event);
}

void Recorder::on_detail(const Detail& detail) {
  const std::lock_guard lock(mutex_);
  fold_.apply(detail);
}

}  // namespace headroom
