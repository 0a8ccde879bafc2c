#pragma once

// The hooks look at the result of every driver call but a few routine queries. The calls whose
// parameters they read as well are listed in launch_calls.cpp and memory_calls.cpp.

#include <atomic>
#include <mutex>
#include <span>
#include <unordered_set>
#include <vector>

#include <cupti.h>

#include "profiles/cupti/graphs.hpp"
#include "profiles/cupti/held_memory_probe.hpp"
#include "profiles/cupti/hooks.hpp"

namespace headroom {

/// What reading a call needs to know of the calls before it.
struct CallState {
  CudaObserver& observer;
  Graphs graphs;
  std::atomic<bool> gpu_seen = false;
  std::mutex opt_in_mutex;
  std::unordered_set<CUfunction> opted_in;  ///< Some libraries opt in before every launch.
  HeldMemoryProbe held_memory;
  std::atomic<bool> image_was_missing = false;  ///< Some call has found no code for this GPU.
};

struct WatchedCall {
  CUpti_CallbackId id;
  /// Turns the finished call into events.
  void (*read)(const CUpti_CallbackData& call, CUresult result, CallState& state) = nullptr;
  enum class Launches { nothing, kernel, graph } launches = Launches::nothing;
};

/// A call that is read by a template over its own parameter struct.
#define HEADROOM_WATCH(call, reader, ...) \
  WatchedCall { CUPTI_DRIVER_TRACE_CBID_##call, reader<call##_params>, __VA_ARGS__ }

template <typename Params>
const Params& params_of(const CUpti_CallbackData& call) {
  return *static_cast<const Params*>(call.functionParams);
}

std::vector<WatchedCall> launch_calls();
std::vector<WatchedCall> memory_calls();
/// Both of those.
std::span<const WatchedCall> watched_calls();

/// Whether an error breaks the context, so that every later call returns it too.
bool is_fault(CUresult result);

/// Reads a call as it enters the driver or leaves it. It may call the driver itself, and then holds no lock.
void read_call(CUpti_CallbackId id, const CUpti_CallbackData& call, CallState& state);

}  // namespace headroom
