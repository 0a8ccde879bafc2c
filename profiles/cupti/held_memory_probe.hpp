#pragma once

// Measures what the process holds, through NVML. One reading costs tens of microseconds, which is too much
// for every call. But the driver cannot map or unmap device memory quickly, so only slow calls are followed
// by one.

#include <atomic>
#include <chrono>
#include <map>
#include <mutex>

#include <cuda.h>

#include "profiles/cupti/hooks.hpp"
#include "profiles/nvml.hpp"

namespace headroom {

class HeldMemoryProbe {
 public:
  /// A launch that loads code or grows the stacks takes longer than this.
  static constexpr std::chrono::microseconds kSlowLaunch{200};

  /// A context is being created or destroyed. The call that does it takes the reading as it returns.
  void note_context(bool ended) { context_change_ = ended ? Change::ended : Change::created; }
  void watch(CUdevice device);

  /// Takes a reading if `function` may have changed the total, and reports it if it did.
  void after_call(std::string_view function, std::chrono::nanoseconds duration, bool capturing,
                  CudaObserver& observer);
  /// The first reading, in a process whose context is older than the hooks.
  void start(CudaObserver& observer);

 private:
  enum class Change { none, created, ended };

  void read(HeldReading sample, bool capturing, CudaObserver& observer);

  std::atomic<Change> context_change_ = Change::none;
  std::mutex mutex_;  ///< Held until a reading is reported, so that readings arrive in order.
  std::map<CUdevice, Nvml> cards_;
  std::optional<int64_t> last_bytes_;
  std::optional<std::size_t> stack_bytes_;
};

}  // namespace headroom
