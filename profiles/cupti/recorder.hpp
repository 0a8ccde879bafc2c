#pragma once

#include <mutex>
#include <optional>

#include "profiles/cupti/hooks.hpp"

namespace headroom {

/// What the process has asked of the GPU.
struct Profile {
  std::vector<LaunchRecord> launches;
  int64_t peak_bytes = 0;
  int64_t dropped_records = 0;
};

/// Records this process's launches and allocations for as long as it lives.
class Recorder final : private CudaObserver {
 public:
  /// Throws CuptiUnavailable, without touching CUPTI if the process runs under another tool.
  Recorder();

  // Let the kernels finish before either of these.

  /// Forgets the launches so far. The memory ledger goes on.
  void forget_launches();
  [[nodiscard]] Profile profile(const GpuLimits& gpu);

 private:
  void on_event(const Event& event) override;

  std::mutex mutex_;
  LaunchLog launches_;
  MemoryLedger memory_;
  int64_t dropped_records_ = 0;
  std::optional<CuptiHooks> hooks_;  // Last, so that it goes first.
};

}  // namespace headroom
