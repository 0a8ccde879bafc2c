#pragma once

#include <stdexcept>
#include <string>

#include "profiles/events.hpp"

namespace headroom {

/// Receives what the hooks see. Calls come from several threads at once, and must not call CUDA.
class CudaObserver {
 public:
  virtual ~CudaObserver() = default;
  /// KernelRun and DroppedRecords arrive late and unordered, at the latest during a flush. The others arrive
  /// on the program's thread, before its CUDA call returns.
  virtual void on_event(const Event& event) = 0;
  /// These arrive on the program's thread too.
  virtual void on_detail(const Detail& /*detail*/) {}
};

/// CUPTI cannot be had: another tool holds it, or the driver is too old for it.
class CuptiUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// CUPTI's callbacks and kernel records, on for this object's life. A process can have one at a time.
///
/// The driver's API is hooked. Every runtime call passes through it, so each is seen once, and programs
/// that use the driver directly are seen alike. A refused launch leaves no activity record and shows only in
/// its callback; a graph's kernels have no callbacks and show only in activity records. So the first gives
/// the refusals and the second everything that ran.
///
/// No exception leaves a hook, the observer's included. The event is lost, and is reported as a dropped
/// record.
class CuptiHooks {
 public:
  /// Throws CuptiUnavailable.
  explicit CuptiHooks(CudaObserver& observer);
  CuptiHooks(const CuptiHooks&) = delete;
  CuptiHooks& operator=(const CuptiHooks&) = delete;
  ~CuptiHooks();

  /// Delivers every record. That of a kernel which has not finished has no times.
  static void flush();
  /// Delivers the buffers whose kernels have all finished. Any thread may call it while the program runs.
  static void flush_finished();

  /// Reports what the process holds now, as the level to count from. For hooks that start after CUDA has.
  static void measure_held_memory();

  static std::string version();
};

}  // namespace headroom
