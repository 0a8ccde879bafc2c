// The driver calls that allocate or free device memory. A graph does both, so its calls are here too.

#include <algorithm>

#include "profiles/cupti/driver_calls.hpp"
#include "profiles/cupti/driver_queries.hpp"

namespace headroom {
namespace {

using Kind = MemoryEvent::Kind;

int64_t to_bytes(std::size_t size) { return static_cast<int64_t>(std::min<std::size_t>(size, INT64_MAX)); }

uint64_t as_number(const void* handle) { return reinterpret_cast<uint64_t>(handle); }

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
  constexpr bool kPooled = requires { params.hStream; };
  if (result == CUDA_SUCCESS && !was_captured<Params>(call, state)) {
    report(state, {.kind = Kind::allocate,
                   .address = *params.dptr,
                   .bytes = to_bytes(params.bytesize),
                   .context = kPooled ? 0 : as_number(call.context),
                   .pooled = kPooled});
  }
  if (result == CUDA_ERROR_OUT_OF_MEMORY) report(state, {Kind::fail, 0, to_bytes(params.bytesize)});
}

void read_pitched_allocation(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuMemAllocPitch_v2_params>(call);
  if (result == CUDA_SUCCESS)
    report(state, {Kind::allocate, *params.dptr, to_bytes(*params.pPitch * params.Height), 0,
                   as_number(call.context)});
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    report(state, {Kind::fail, 0, to_bytes(params.WidthInBytes * params.Height)});
}

template <typename Params>
void read_free(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS && !was_captured<Params>(call, state))
    report(state, {Kind::free, params_of<Params>(call).dptr});
}

/// 0 for a compressed or planar format, whose memory then shows as the driver's.
int64_t channel_bytes(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT8:
    case CU_AD_FORMAT_SIGNED_INT8: return 1;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF: return 2;
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT: return 4;
    default: return 0;
  }
}

/// Without the driver's padding. A sparse array, or one that is mapped later, has no memory of its own.
int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels) {
  if ((array.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return 0;
  const bool has_layers = (array.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP)) != 0;
  const std::size_t longest = std::max({array.Width, array.Height, has_layers ? 0 : array.Depth});
  std::size_t elements = 0;
  for (unsigned level = 0; level < std::max(levels, 1U) && longest >> level > 0; ++level) {
    const auto at_level = [&](std::size_t extent) { return std::max<std::size_t>(extent >> level, 1); };
    elements +=
        at_level(array.Width) * at_level(array.Height) * (has_layers ? array.Depth : at_level(array.Depth));
  }
  return to_bytes(elements * array.NumChannels * channel_bytes(array.Format));
}

/// An array has no address, so the ledger knows it by its handle.
template <typename Params>
void read_array(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_OUT_OF_MEMORY) return;
  const auto& params = params_of<Params>(call);
  int64_t bytes = 0;
  if constexpr (requires { params.numMipmapLevels; }) {
    bytes = array_bytes(*params.pMipmappedArrayDesc, params.numMipmapLevels);
  } else if constexpr (requires { params.pAllocateArray->Depth; }) {
    bytes = array_bytes(*params.pAllocateArray, 1);
  } else {
    const auto& [width, height, format, channels] = *params.pAllocateArray;
    bytes = array_bytes({width, height, 0, format, channels}, 1);
  }
  if (result != CUDA_SUCCESS) return report(state, {Kind::fail, 0, bytes});
  report(state, {Kind::allocate, as_number(*params.pHandle), bytes, 0, as_number(call.context)});
}

template <typename Params>
void read_array_destruction(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& [handle] = params_of<Params>(call);
  if (result == CUDA_SUCCESS) report(state, {Kind::free, as_number(handle)});
}

void read_context_retain(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS) state.held_memory.watch(params_of<cuDevicePrimaryCtxRetain_params>(call).dev);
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
  if (result != CUDA_SUCCESS)
    state.observer.on_event(
        RefusedLaunch{.symbol = "a graph", .error = error_name(result), .was_awaited = false});
}

}  // namespace

std::vector<WatchedCall> memory_calls() {
  return {
      {CUPTI_DRIVER_TRACE_CBID_cuDevicePrimaryCtxRetain, read_context_retain},
      HEADROOM_WATCH(cuArrayCreate_v2, read_array),
      HEADROOM_WATCH(cuArray3DCreate_v2, read_array),
      HEADROOM_WATCH(cuMipmappedArrayCreate, read_array),
      HEADROOM_WATCH(cuArrayDestroy, read_array_destruction),
      HEADROOM_WATCH(cuMipmappedArrayDestroy, read_array_destruction),

      HEADROOM_WATCH(cuMemAlloc_v2, read_allocation),
      HEADROOM_WATCH(cuMemAllocManaged, read_allocation),
      HEADROOM_WATCH(cuMemAllocAsync, read_allocation),
      HEADROOM_WATCH(cuMemAllocAsync_ptsz, read_allocation),
      HEADROOM_WATCH(cuMemAllocFromPoolAsync, read_allocation),
      HEADROOM_WATCH(cuMemAllocFromPoolAsync_ptsz, read_allocation),
      {CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2, read_pitched_allocation},
      HEADROOM_WATCH(cuMemFree_v2, read_free),
      HEADROOM_WATCH(cuMemFreeAsync, read_free),
      HEADROOM_WATCH(cuMemFreeAsync_ptsz, read_free),
      {CUPTI_DRIVER_TRACE_CBID_cuMemCreate, read_create},
      {CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle, read_retain},
      {CUPTI_DRIVER_TRACE_CBID_cuMemRelease, read_release},
      {CUPTI_DRIVER_TRACE_CBID_cuMemMap, read_map},
      {CUPTI_DRIVER_TRACE_CBID_cuMemUnmap, read_unmap},

      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2, read_begin_capture},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2_ptsz, read_begin_capture},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph, read_begin_capture},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCaptureToGraph_ptsz, read_begin_capture},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture, read_end_capture},
      {CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture_ptsz, read_end_capture},
      HEADROOM_WATCH(cuGraphInstantiate_v2, read_instantiation),
      HEADROOM_WATCH(cuGraphInstantiateWithFlags, read_instantiation),
      HEADROOM_WATCH(cuGraphInstantiateWithParams, read_instantiation),
      HEADROOM_WATCH(cuGraphInstantiateWithParams_ptsz, read_instantiation),
      {CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy, read_graph_destruction},
      HEADROOM_WATCH(cuGraphLaunch, read_graph_launch, WatchedCall::Launches::graph),
      HEADROOM_WATCH(cuGraphLaunch_ptsz, read_graph_launch, WatchedCall::Launches::graph),
  };
}

}  // namespace headroom
