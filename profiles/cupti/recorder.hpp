#pragma once

#include <mutex>
#include <optional>

#include "profiles/cupti/hooks.hpp"
#include "profiles/event_fold.hpp"

namespace headroom {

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
  void on_detail(const Detail& detail) override;

  std::mutex mutex_;
  ProfileLog log_;
  EventFold fold_{log_};
  std::optional<CuptiHooks> hooks_;  // Last, so that it goes first.
};

}  // namespace headroom
