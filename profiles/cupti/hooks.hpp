#pragma once

#include <stdexcept>
#include <string>

#include "profiles/launch_log.hpp"
#include "profiles/memory_ledger.hpp"

namespace headroom {

/// Receives what the hooks see. Calls come from any thread, one at a time, and must not call CUDA.
class CudaObserver {
 public:
  virtual ~CudaObserver() = default;
  /// These two arrive before the CUDA call returns to the program.
  virtual void on_refused(const RefusedLaunch& refusal) = 0;
  virtual void on_memory(const MemoryEvent& event) = 0;
  /// These two arrive late and unordered, at the latest during a flush.
  virtual void on_ran(const KernelRun& run) = 0;
  virtual void on_dropped(int64_t records) = 0;
};

/// CUPTI cannot be had: another tool holds it, or the driver is too old for it.
class CuptiUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// CUPTI's callbacks and kernel records, on for this object's life. A process can have one at a time.
///
/// Only the driver's API is hooked. Every runtime call passes through it, so each is seen once, and programs
/// that use the driver directly are seen alike. A refused launch leaves no activity record and shows only in
/// its callback; a graph's kernels have no callbacks and show only in activity records. So the first gives
/// the refusals and the second everything that ran.
class CuptiHooks {
 public:
  /// Throws CuptiUnavailable.
  explicit CuptiHooks(CudaObserver& observer);
  CuptiHooks(const CuptiHooks&) = delete;
  CuptiHooks& operator=(const CuptiHooks&) = delete;
  ~CuptiHooks();

  /// Delivers the records of every kernel that has finished.
  static void flush();

  static std::string version();
};

}  // namespace headroom
