#include "profiles/cupti/driver_calls.hpp"

#include <array>

#include "profiles/cupti/driver_queries.hpp"

namespace headroom {
namespace {

using Kind = MemoryEvent::Kind;

template <typename Params>
const Params& params_of(const CUpti_CallbackData& call) {
  return *static_cast<const Params*>(call.functionParams);
}

/// `geometry` is a launch's parameters or its CUlaunchConfig: they name their fields alike.
template <typename Geometry>
void report_refusal(const CUpti_CallbackData& call, CUresult result, CUfunction function,
                    const Geometry& geometry, CudaObserver& observer) {
  const KernelAttributes kernel = query_kernel(function);
  const std::string error = error_name(result);
  RefusedLaunch refusal{.symbol = call.symbolName != nullptr ? call.symbolName : "unknown kernel",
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
  observer.on_refused(refusal);
}

template <typename Params>
void read_launch(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  if (result == CUDA_SUCCESS) return;
  const auto& params = params_of<Params>(call);
  if constexpr (requires { params.config; }) {
    if (params.config != nullptr) report_refusal(call, result, params.f, *params.config, observer);
  } else {
    report_refusal(call, result, params.f, params, observer);
  }
}

/// A refused opt-in is reported as the smallest launch that would have used it, since no launch need follow.
void report_opt_in(CUresult result, CUfunction function, CUfunction_attribute attribute, int bytes,
                   CudaObserver& observer) {
  if (result == CUDA_SUCCESS || attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) return;
  const KernelAttributes kernel = query_kernel(function);
  const std::string error = error_name(result);
  observer.on_refused({.symbol = kernel.symbol,
                       .shape = {.static_shared_bytes = kernel.static_shared_bytes,
                                 .dynamic_shared_bytes = bytes,
                                 .opted_in = true},
                       .facts = {.registers = kernel.registers},
                       .error = error});
}

void read_function_attribute(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  const auto& params = params_of<cuFuncSetAttribute_params>(call);
  report_opt_in(result, params.hfunc, params.attrib, params.value, observer);
}

void read_kernel_attribute(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  const auto& params = params_of<cuKernelSetAttribute_params>(call);
  report_opt_in(result, reinterpret_cast<CUfunction>(params.kernel), params.attrib, params.val, observer);
}

int64_t to_bytes(std::size_t size) { return static_cast<int64_t>(std::min<std::size_t>(size, INT64_MAX)); }

template <typename Params>
void read_allocation(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  const auto& params = params_of<Params>(call);
  if (result == CUDA_SUCCESS) observer.on_memory({Kind::allocate, *params.dptr, to_bytes(params.bytesize)});
  if (result == CUDA_ERROR_OUT_OF_MEMORY) observer.on_memory({Kind::fail, 0, to_bytes(params.bytesize)});
}

void read_pitched_allocation(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  const auto& params = params_of<cuMemAllocPitch_v2_params>(call);
  if (result == CUDA_SUCCESS)
    observer.on_memory({Kind::allocate, *params.dptr, to_bytes(*params.pPitch * params.Height)});
  if (result == CUDA_ERROR_OUT_OF_MEMORY)
    observer.on_memory({Kind::fail, 0, to_bytes(params.WidthInBytes * params.Height)});
}

template <typename Params>
void read_free(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  if (result == CUDA_SUCCESS) observer.on_memory({Kind::free, params_of<Params>(call).dptr});
}

void read_create(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  const auto& params = params_of<cuMemCreate_params>(call);
  if (params.prop == nullptr || params.prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return;
  if (result == CUDA_SUCCESS) observer.on_memory({Kind::create, 0, to_bytes(params.size), *params.handle});
  if (result == CUDA_ERROR_OUT_OF_MEMORY) observer.on_memory({Kind::fail, 0, to_bytes(params.size)});
}

void read_retain(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  if (result == CUDA_SUCCESS)
    observer.on_memory({Kind::retain, 0, 0, *params_of<cuMemRetainAllocationHandle_params>(call).handle});
}

void read_release(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  if (result == CUDA_SUCCESS)
    observer.on_memory({Kind::release, 0, 0, params_of<cuMemRelease_params>(call).handle});
}

void read_map(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  const auto& params = params_of<cuMemMap_params>(call);
  if (result == CUDA_SUCCESS)
    observer.on_memory({Kind::map, params.ptr, to_bytes(params.size), params.handle});
}

void read_unmap(const CUpti_CallbackData& call, CUresult result, CudaObserver& observer) {
  const auto& params = params_of<cuMemUnmap_params>(call);
  if (result == CUDA_SUCCESS) observer.on_memory({Kind::unmap, params.ptr, to_bytes(params.size)});
}

// A call, read by a template over its own parameter struct.
#define HEADROOM_WATCH(call, reader) \
  WatchedCall { CUPTI_DRIVER_TRACE_CBID_##call, reader<call##_params> }

constexpr std::array kWatchedCalls{
    HEADROOM_WATCH(cuLaunchKernel, read_launch),
    HEADROOM_WATCH(cuLaunchKernel_ptsz, read_launch),
    HEADROOM_WATCH(cuLaunchKernelEx, read_launch),
    HEADROOM_WATCH(cuLaunchKernelEx_ptsz, read_launch),
    HEADROOM_WATCH(cuLaunchCooperativeKernel, read_launch),
    HEADROOM_WATCH(cuLaunchCooperativeKernel_ptsz, read_launch),
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuFuncSetAttribute, read_function_attribute},
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuKernelSetAttribute, read_kernel_attribute},
    HEADROOM_WATCH(cuMemAlloc_v2, read_allocation),
    HEADROOM_WATCH(cuMemAllocManaged, read_allocation),
    HEADROOM_WATCH(cuMemAllocAsync, read_allocation),
    HEADROOM_WATCH(cuMemAllocAsync_ptsz, read_allocation),
    HEADROOM_WATCH(cuMemAllocFromPoolAsync, read_allocation),
    HEADROOM_WATCH(cuMemAllocFromPoolAsync_ptsz, read_allocation),
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2, read_pitched_allocation},
    HEADROOM_WATCH(cuMemFree_v2, read_free),
    HEADROOM_WATCH(cuMemFreeAsync, read_free),
    HEADROOM_WATCH(cuMemFreeAsync_ptsz, read_free),
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemCreate, read_create},
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemRetainAllocationHandle, read_retain},
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemRelease, read_release},
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemMap, read_map},
    WatchedCall{CUPTI_DRIVER_TRACE_CBID_cuMemUnmap, read_unmap},
};

#undef HEADROOM_WATCH

}  // namespace

std::span<const WatchedCall> watched_calls() { return kWatchedCalls; }

}  // namespace headroom
