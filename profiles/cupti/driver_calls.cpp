#include "profiles/cupti/driver_calls.hpp"

#include <algorithm>
#include <array>
#include <chrono>

#include "profiles/cupti/driver_queries.hpp"
#include "profiles/cupti/host_work.hpp"
#include "profiles/cupti/missing_images.hpp"

namespace headroom {
namespace {

using Clock = std::chrono::steady_clock;

/// Null for a call whose parameters are not read.
const WatchedCall* find_watched(CUpti_CallbackId id) {
  static const auto& by_id = *[] {
    auto* table =
        new std::array<const WatchedCall*, CUPTI_DRIVER_TRACE_CBID_SIZE>{};  // Outlives static destructors.
    for (const WatchedCall& call : watched_calls()) table->at(call.id) = &call;
    return table;
  }();
  return id < by_id.size() ? by_id[id] : nullptr;
}

/// Libraries ask questions to which an error is an ordinary answer, and repeat set-up that is already done.
bool is_probe(std::string_view function, CUresult result) {
  constexpr std::array kHarmless{CUDA_ERROR_DEINITIALIZED, CUDA_ERROR_PRIMARY_CONTEXT_ACTIVE,
                                 CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
                                 CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED};
  const bool asks = function.find("Get") != std::string_view::npos || function.starts_with("cuOccupancy");
  return asks || std::find(kHarmless.begin(), kHarmless.end(), result) != kHarmless.end();
}

void report_failure(std::string_view function, CUresult result, CallState& state) {
  const std::string_view without_version = function.substr(0, function.find('_'));
  state.observer.on_detail(FailedCall{without_version, error_name(result), is_probe(function, result)});
}

void report_gpu(CallState& state) {
  const std::optional<GpuLimits> gpu = query_gpu();
  if (!gpu || state.gpu_seen.exchange(true)) return;
  state.observer.on_event(GpuSeen{gpu->name, gpu->sm, gpu->sm_count, gpu->shared_opt_in_bytes,
                                  gpu->shared_per_sm_bytes, gpu->memory_bytes});
}

/// A launch is reported on its way in, so that it is known before its kernel's record can arrive.
void read_entry(const WatchedCall* watched, const CUpti_CallbackData& call, CallState& state) {
  using Launches = WatchedCall::Launches;
  if (watched != nullptr && watched->launches == Launches::kernel) {
    state.observer.on_event(LaunchCall{call.symbolName != nullptr ? call.symbolName : "unknown kernel",
                                       call.correlationId, !state.graphs.any_capture()});
  } else if (watched != nullptr && watched->launches == Launches::graph) {
    state.observer.on_event(LaunchCall{"a graph", call.correlationId, false});
  }
  *call.correlationData = Clock::now().time_since_epoch().count();
}

/// If such a launch succeeds, its entry and its kernel's record say all that there is to say.
bool is_plain_launch(const WatchedCall* watched, Clock::duration duration) {
  return watched != nullptr && watched->launches == WatchedCall::Launches::kernel &&
         duration < HeldMemoryProbe::kSlowLaunch;
}

}  // namespace

std::span<const WatchedCall> watched_calls() {
  static const auto& all = *[] {
    auto* calls = new std::vector(launch_calls());  // Outlives static destructors.
    for (const WatchedCall& call : memory_calls()) calls->push_back(call);
    return calls;
  }();
  return all;
}

// These are the errors after which cuda.h says that the process must be restarted, and the two uncorrectable
// hardware errors. Those given as numbers are newer than the oldest toolkit that builds this.
bool is_fault(CUresult result) {
  constexpr int kContained = 226;
  constexpr int kTensorMemoryLeak = 721;
  constexpr auto kFaults = std::to_array<int>(
      {CUDA_ERROR_ECC_UNCORRECTABLE, CUDA_ERROR_NVLINK_UNCORRECTABLE, kContained, CUDA_ERROR_ILLEGAL_ADDRESS,
       CUDA_ERROR_LAUNCH_TIMEOUT, CUDA_ERROR_ASSERT, CUDA_ERROR_HARDWARE_STACK_ERROR,
       CUDA_ERROR_ILLEGAL_INSTRUCTION, CUDA_ERROR_MISALIGNED_ADDRESS, CUDA_ERROR_INVALID_ADDRESS_SPACE,
       CUDA_ERROR_INVALID_PC, CUDA_ERROR_LAUNCH_FAILED, kTensorMemoryLeak, CUDA_ERROR_MPS_CLIENT_TERMINATED,
       CUDA_ERROR_EXTERNAL_DEVICE});
  return std::find(kFaults.begin(), kFaults.end(), result) != kFaults.end();
}

void read_call(CUpti_CallbackId id, const CUpti_CallbackData& call, CallState& state) {
  const WatchedCall* watched = find_watched(id);
  if (call.callbackSite == CUPTI_API_ENTER) return read_entry(watched, call, state);

  const auto duration = Clock::now().time_since_epoch() - Clock::duration(*call.correlationData);
  const auto* returned = static_cast<const CUresult*>(call.functionReturnValue);
  const CUresult result = returned != nullptr ? *returned : CUDA_SUCCESS;
  if (result == CUDA_SUCCESS && is_plain_launch(watched, duration) && state.gpu_seen) return;
  const bool failed = result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY;
  if (failed && is_fault(result)) return state.observer.on_event(DeviceFault{error_name(result)});

  if (!state.gpu_seen && call.context != nullptr) report_gpu(state);
  if (watched != nullptr) watched->read(call, result, state);
  if (failed) {
    note_failure_for_images(id, call, result, watched != nullptr, state);
    report_failure(call.functionName, result, state);
  }
  report_host_work(id, call.functionName, duration, state.observer);
  state.held_memory.after_call(call.functionName, duration, state.graphs.any_capture(), state.observer);
}

}  // namespace headroom
