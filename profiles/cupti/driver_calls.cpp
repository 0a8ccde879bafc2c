#include "profiles/cupti/driver_calls.hpp"

#include <algorithm>
#include <array>

#include "profiles/cupti/driver_queries.hpp"

namespace headroom {
namespace {

using Kind = MemoryEvent::Kind;
using Launches = WatchedCall::Launches;

template <typename Params>
const Params& params_of(const CUpti_CallbackData& call) {
  return *static_cast<const Params*>(call.functionParams);
}

const char* symbol_of(const CUpti_CallbackData& launch) {
  return launch.symbolName != nullptr ? launch.symbolName : "unknown kernel";
}

/// `geometry` is a launch's parameters or its CUlaunchConfig: they name their fields alike.
template <typename Geometry>
void report_refusal(const CUpti_CallbackData& call, CUresult result, CUfunction function,
                    const Geometry& geometry, CallState& state) {
  const KernelAttributes kernel = query_kernel(function);
  const std::string error = error_name(result);
  RefusedLaunch refusal{.symbol = symbol_of(call),
                        .shape = {.grid = {geometry.gridDimX, geometry.gridDimY, geometry.gridDimZ},
                                  .block = {geometry.blockDimX, geometry.blockDimY, geometry.blockDimZ},
                                  .static_shared_bytes = kernel.static_shared_bytes,
                                  .dynamic_shared_bytes = geometry.sharedMemBytes},
                        .facts = {.registers = kernel.registers},
                        .error = error};
  if (kernel.dynamic_limit_bytes) {
    const int64_t limit = kernel.static_shared_bytes + *kernel.dynamic_limit_bytes;
    refusal.shape.opted_in = limit > kDefaultSharedBytes;
    if (limit != kDefaultSharedBytes && limit < refusal.shape.shared_bytes())
      refusal.facts.dynamic_limit_bytes = kernel.dynamic_limit_bytes;
  }
  state.observer.on_event(refusal);
}

template <typename Params>
void read_launch(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS) return;
  const auto& params = params_of<Params>(call);
  if constexpr (requires { params.config; }) {
    if (params.config != nullptr) report_refusal(call, result, params.f, *params.config, state);
  } else {
    report_refusal(call, result, params.f, params, state);
  }
}

bool is_first_opt_in(CUfunction function, CallState& state) {
  const std::lock_guard lock(state.opt_in_mutex);
  return state.opted_in.insert(function).second;
}

/// A refused opt-in is reported as the smallest launch that would have used it, since no launch need follow.
void report_opt_in(CUresult result, CUfunction function, CUfunction_attribute attribute, int bytes,
                   CallState& state) {
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return;
  if (result == CUDA_SUCCESS) {
    if (is_first_opt_in(function, state)) state.observer.on_event(OptIn{query_symbol(function)});
    return;
  }
  const KernelAttributes kernel = query_kernel(function);
  const std::string error = error_name(result);
  state.observer.on_event(RefusedLaunch{.symbol = kernel.symbol,
                                        .shape = {.static_shared_bytes = kernel.static_shared_bytes,
                                                  .dynamic_shared_bytes = bytes,
                                                  .opted_in = true},
                                        .facts = {.registers = kernel.registers},
                                        .error = error,
                                        .is_opt_in = true});
}

void read_function_attribute(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuFuncSetAttribute_params>(call);
  report_opt_in(result, params.hfunc, params.attrib, params.value, state);
}

void read_kernel_attribute(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuKernelSetAttribute_params>(call);
  report_opt_in(result, reinterpret_cast<CUfunction>(params.kernel), params.attrib, params.val, state);
}

int64_t to_bytes(std::size_t size) { return static_cast<int64_t>(std::min<std::size_t>(size, INT64_MAX)); }

void report(CallState& state, const MemoryEvent& event) { state.observer.on_event(event); }

/// Whether the call only added a node to a graph.
template <typename Params>
bool was_captured(const CUpti_CallbackData& call, const CallState& state) {
  if constexpr (requires(Params params) { params.hStream; }) {
    auto* const stream = params_of<Params>(call).hStream;
    const bool per_thread = stream == nullptr && std::string_view(call.functionName).ends_with("_ptsz");
    return state.graphs.is_captured(per_thread ? CU_STREAM_PER_THREAD : stream);
  }
  return false;
}

template <typename Params>
void read_allocation(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<Params>(call);
  if (result == CUDA_SUCCESS && !was_captured<Params>(call, state))
    report(state, {Kind::allocate, *params.dptr, to_bytes(params.bytesize)});
  if (result == CUDA_ERROR_OUT_OF_MEMORY) report(state, {Kind::fail, 0, to_bytes(params.bytesize)});
}

void read_pitched_allocation(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuMemAllocPitch_v2_params>(call);
  if (result == CUDA_SUCCESS)
    report(state, {Kind::allocate, *params.dptr, to_bytes(*params.pPitch * params.Height)});
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    report(state, {Kind::fail, 0, to_bytes(params.WidthInBytes * params.Height)});
}

template <typename Params>
void read_free(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS && !was_captured<Params>(call, state))
    report(state, {Kind::free, params_of<Params>(call).dptr});
}

void read_create(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuMemCreate_params>(call);
  if (params.prop == nullptr || params.prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return;
  if (result == CUDA_SUCCESS) report(state, {Kind::create, 0, to_bytes(params.size), *params.handle});
  if (result == CUDA_ERROR_OUT_OF_MEMORY) report(state, {Kind::fail, 0, to_bytes(params.size)});
}

void read_retain(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS)
    report(state, {Kind::retain, 0, 0, *params_of<cuMemRetainAllocationHandle_params>(call).handle});
}

void read_release(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS)
    report(state, {Kind::release, 0, 0, params_of<cuMemRelease_params>(call).handle});
}

void read_map(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuMemMap_params>(call);
  if (result == CUDA_SUCCESS) report(state, {Kind::map, params.ptr, to_bytes(params.size), params.handle});
}

void read_unmap(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuMemUnmap_params>(call);
  if (result == CUDA_SUCCESS) report(state, {Kind::unmap, params.ptr, to_bytes(params.size)});
}

void read_begin_capture(const CUpti_CallbackData& /*call*/, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS) state.graphs.begin_capture();
}

void read_end_capture(const CUpti_CallbackData& /*call*/, CUresult /*result*/, CallState& state) {
  state.graphs.end_capture();
}

template <typename Params>
void read_instantiation(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<Params>(call);
  if (result == CUDA_SUCCESS) state.graphs.instantiate(*params.phGraphExec, params.hGraph);
}

void read_graph_destruction(const CUpti_CallbackData& call, CUresult /*result*/, CallState& state) {
  state.graphs.destroy(params_of<cuGraphExecDestroy_params>(call).hGraphExec);
}

template <typename Params>
void read_graph_launch(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& [executable, stream] = params_of<Params>(call);
  for (const MemoryEvent& event : state.graphs.memory_events(executable)) {
    if (result == CUDA_SUCCESS) report(state, event);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && event.kind == Kind::allocate)
      report(state, {Kind::fail, 0, event.bytes});
  }
}

// A call, read by a template over its own parameter struct.
#define HEADROOM_WATCH(call, reader, ...) \
  WatchedCall { CUPTI_DRIVER_TRACE_CBID_##call, reader<call##_params>, __VA_ARGS__ }

constexpr std::array kWatchedCalls {
  HEADROOM_WATCH(cuLaunchKernel, read_launch, Launches::kernel),
      HEADROOM_WATCH(cuLaunchKernel_ptsz, read_launch, Launches::kernel),
      HEADROOM_WATCH(cuLaunchKernelEx, read_launch, Launches::kernel),
      HEADROOM_WATCH(cuLaunchKernelEx_ptsz, read_launch, Launches::kernel),
      HEADROOM_WATCH(cuLaunchCooperativeKernel, read_launch, Launches::kernel),
      HEADROOM_WATCH(cuLaunchCooperativeKernel_ptsz, read_launch, Launches::kernel),
      HEADROOM_WATCH(cuGraphLaunch, read_graph_launch, Launches::graph),
      HEADROOM_WATCH(cuGraphLaunch_ptsz, read_graph_launch, Launches::graph),
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuFuncSetAttribute, read_function_attribute},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuKernelSetAttribute, read_kernel_attribute},

      HEADROOM_WATCH(cuMemAlloc_v2, read_allocation), HEADROOM_WATCH(cuMemAllocManaged, read_allocation),
      HEADROOM_WATCH(cuMemAllocAsync, read_allocation), HEADROOM_WATCH(cuMemAllocAsync_ptsz, read_allocation),
      HEADROOM_WATCH(cuMemAllocFromPoolAsync, read_allocation),
      HEADROOM_WATCH(cuMemAllocFromPoolAsync_ptsz, read_allocation),
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2, read_pitched_allocation},
      HEADROOM_WATCH(cuMemFree_v2, read_free), HEADROOM_WATCH(cuMemFreeAsync, read_free),
      HEADROOM_WATCH(cuMemFreeAsync_ptsz, read_free),
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemCreate, read_create},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle, read_retain},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemRelease, read_release},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemMap, read_map},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemUnmap, read_unmap},

      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, read_begin_capture},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2_ptsz, read_begin_capture},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph, read_begin_capture},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph_ptsz, read_begin_capture},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, read_end_capture},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture_ptsz, read_end_capture},
      HEADROOM_WATCH(cuGraphInstantiate_v2, read_instantiation),
      HEADROOM_WATCH(cuGraphInstantiateWithFlags, read_instantiation),
      HEADROOM_WATCH(cuGraphInstantiateWithParams, read_instantiation),
      HEADROOM_WATCH(cuGraphInstantiateWithParams_ptsz, read_instantiation),
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy, read_graph_destruction},

      // Where a program waits for the GPU, and so first learns of a fault.
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize},
#if CUDA_VERSION >= 13000
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize_v2},
#endif
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuStreamSynchronize_ptsz},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuEventSynchronize},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoH_v2_ptds},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2},
      WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemcpyDtoHAsync_v2_ptsz},
};

#undef HEADROOM_WATCH

bool is_fault(CUresult result) {
  constexpr std::array kFaults{CUDA_ERROR_ECC_UNCORRECTABLE,    CUDA_ERROR_ILLEGAL_ADDRESS,
                               CUDA_ERROR_LAUNCH_TIMEOUT,       CUDA_ERROR_ASSERT,
                               CUDA_ERROR_HARDWARE_STACK_ERROR, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                               CUDA_ERROR_MISALIGNED_ADDRESS,   CUDA_ERROR_INVALID_ADDRESS_SPACE,
                               CUDA_ERROR_INVALID_PC,           CUDA_ERROR_LAUNCH_FAILED};
  return std::find(kFaults.begin(), kFaults.end(), result) != kFaults.end();
}

void report_gpu(CallState& state) {
  const std::optional<GpuLimits> gpu = query_gpu();
  if (!gpu || state.gpu_seen.exchange(true)) return;
  state.observer.on_event(GpuSeen{gpu->name, gpu->sm, gpu->sm_count, gpu->shared_opt_in_bytes,
                                  gpu->shared_per_sm_bytes, gpu->memory_bytes});
}

}  // namespace

std::span<const WatchedCall> watched_calls() { return kWatchedCalls; }

void read_call(CUpti_CallbackId id, const CUpti_CallbackData& call, CallState& state) {
  const auto* watched = std::find_if(kWatchedCalls.begin(), kWatchedCalls.end(),
                                     [id](const WatchedCall& w) { return w.id == id; });
  if (watched == kWatchedCalls.end()) return;

  // A launch is reported on its way in, so that it is known before its kernel's record can arrive.
  if (call.callbackSite == CUPTI_API_ENTER) {
    if (watched->launches == Launches::nothing) return;
    const bool is_kernel = watched->launches == Launches::kernel;
    return state.observer.on_event(LaunchCall{is_kernel ? symbol_of(call) : "a graph", call.correlationId,
                                              is_kernel && !state.graphs.any_capture()});
  }

  const CUresult result = *static_cast<const CUresult*>(call.functionReturnValue);
  if (is_fault(result)) return state.observer.on_event(DeviceFault{error_name(result)});
  if (!state.gpu_seen) report_gpu(state);
  if (watched->read != nullptr) watched->read(call, result, state);
}

}  // namespace headroom
