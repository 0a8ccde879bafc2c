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

  // Let the kernels finish before any of these.

  /// Forgets the launches so far. The memory ledger goes on.
  void forget_launches();
  [[nodiscard]] Profile profile(const GpuLimits& gpu);

  /// Turns the hooks off and on again. What the process does in between is not seen.
  void pause() { hooks_.reset(); }
  /// Throws CuptiUnavailable.
  void resume();
  /// Forgets everything but the allocations that are still alive, which start the new peak.
  void start_again();
  [[nodiscard]] int64_t live_bytes();

 private:
  void on_event(const Event& event) override;
  void on_detail(const Detail& detail) override;

  std::mutex mutex_;
  ProfileLog log_;
  EventFold fold_{log_};
  std::optional<CuptiHooks> hooks_;  // Last, so that it goes first.
};

}  // namespace headroom
