#pragma once

// The driver calls that the hooks watch, and what each one's parameters mean.

#include <atomic>
#include <mutex>
#include <span>
#include <unordered_set>

#include <cupti.h>

#include "profiles/cupti/graphs.hpp"
#include "profiles/cupti/hooks.hpp"

namespace headroom {

/// What reading a call needs to know of the calls before it.
struct CallState {
  CudaObserver& observer;
  Graphs graphs;
  std::atomic<bool> gpu_seen = false;
  std::mutex opt_in_mutex;
  std::unordered_set<CUfunction> opted_in;  ///< Some libraries opt in before every launch.
};

struct WatchedCall {
  CUpti_CallbackId id;
  /// Turns the finished call into events. Null for a call that only ever shows a fault.
  void (*read)(const CUpti_CallbackData& call, CUresult result, CallState& state) = nullptr;
  enum class Launches { nothing, kernel, graph } launches = Launches::nothing;
};

std::span<const WatchedCall> watched_calls();

/// Reads a call as it enters the driver or leaves it. It may call the driver itself, and then holds no lock.
void read_call(CUpti_CallbackId id, const CUpti_CallbackData& call, CallState& state);

}  // namespace headroom
