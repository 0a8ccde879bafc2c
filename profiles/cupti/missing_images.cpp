#include "profiles/cupti/missing_images.hpp"

#include <algorithm>
#include <array>

#include "profiles/cupti/driver_queries.hpp"

namespace headroom {
namespace {

/// What this thread's latest failures were. The runtime's call and the driver calls inside it share a
/// correlation.
struct LatestFailures {
  uint32_t reported_correlation = 0;
  uint32_t look_up_correlation = 0;
  CUresult look_up_result = CUDA_SUCCESS;
  std::array<char, 1024> look_up_symbol{};  // Not a string, since hooks can run after a thread's destructors.
};
thread_local LatestFailures latest_failures;

template <typename Geometry>
LaunchShape shape_of(const Geometry& launch, std::size_t shared_bytes) {
  const auto dim = [](const dim3& extent) { return Dim3{extent.x, extent.y, extent.z}; };
  return {.grid = dim(launch.gridDim),
          .block = dim(launch.blockDim),
          .dynamic_shared_bytes = static_cast<int64_t>(shared_bytes)};
}

template <typename Params>
LaunchShape runtime_shape(const CUpti_CallbackData& call) {
  const auto& params = params_of<Params>(call);
  if constexpr (requires { params.config; }) {
    return params.config != nullptr ? shape_of(*params.config, params.config->dynamicSmemBytes)
                                    : LaunchShape{};
  } else if constexpr (requires { params.pNodeParams; }) {
    return params.pNodeParams != nullptr ? shape_of(*params.pNodeParams, params.pNodeParams->sharedMemBytes)
                                         : LaunchShape{};
  } else {
    return shape_of(params, params.sharedMem);
  }
}

struct RuntimeLaunch {
  CUpti_CallbackId id;
  RuntimeCalls kind;
  LaunchShape (*shape)(const CUpti_CallbackData& call);
};

#define HEADROOM_RUNTIME(call, kind) \
  RuntimeLaunch { CUPTI_RUNTIME_TRACE_CBID_##call, RuntimeCalls::kind, runtime_shape<call##_params> }
constexpr std::array kRuntimeLaunches{HEADROOM_RUNTIME(cudaLaunchKernel_v7000, launches),
                                      HEADROOM_RUNTIME(cudaLaunchKernel_ptsz_v7000, launches),
                                      HEADROOM_RUNTIME(cudaLaunchKernelExC_v11060, launches),
                                      HEADROOM_RUNTIME(cudaLaunchKernelExC_ptsz_v11060, launches),
                                      HEADROOM_RUNTIME(cudaLaunchCooperativeKernel_v9000, launches),
                                      HEADROOM_RUNTIME(cudaLaunchCooperativeKernel_ptsz_v9000, launches),
                                      HEADROOM_RUNTIME(cudaGraphAddKernelNode_v10000, graph_nodes),
                                      HEADROOM_RUNTIME(cudaGraphKernelNodeSetParams_v10000, graph_nodes),
                                      HEADROOM_RUNTIME(cudaGraphExecKernelNodeSetParams_v10010, graph_nodes)};
#undef HEADROOM_RUNTIME

}  // namespace

void note_failure_for_images(CUpti_CallbackId id, const CUpti_CallbackData& call, CUresult result,
                             bool was_read, CallState& state) {
  LatestFailures& latest = latest_failures;
  if (was_read) latest.reported_correlation = call.correlationId;
  if (!is_missing_image(result)) return;
  state.image_was_missing = true;
  const char* symbol = nullptr;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuLibraryGetKernel)
    symbol = params_of<cuLibraryGetKernel_params>(call).name;
  if (id == CUPTI_DRIVER_TRACE_CBID_cuModuleGetFunction)
    symbol = params_of<cuModuleGetFunction_params>(call).name;
  latest = {latest.reported_correlation, call.correlationId, result};
  if (symbol != nullptr)
    std::string_view(symbol).copy(latest.look_up_symbol.data(), latest.look_up_symbol.size() - 1);
}

std::vector<CUpti_CallbackId> runtime_calls(RuntimeCalls kind) {
  std::vector<CUpti_CallbackId> ids;
  for (const RuntimeLaunch& call : kRuntimeLaunches) {
    if (call.kind == kind) ids.push_back(call.id);
  }
  return ids;
}

void read_runtime_launch(CUpti_CallbackId id, const CUpti_CallbackData& call, CallState& state) {
  if (call.callbackSite != CUPTI_API_EXIT) return;
  const int error = *static_cast<const cudaError_t*>(call.functionReturnValue);
  const LatestFailures& latest = latest_failures;
  if (error == cudaSuccess || latest.reported_correlation == call.correlationId) return;
  // `<<<>>>` looks its kernel up in the call before. A graph's node does so inside, and then answers with
  // another error.
  const uint32_t calls_since_look_up = call.correlationId - latest.look_up_correlation;
  if (!is_missing_image(error) && calls_since_look_up != 0) return;
  const char* symbol = calls_since_look_up <= 1 ? latest.look_up_symbol.data() : "";
  if (*symbol == '\0') symbol = call.symbolName != nullptr ? call.symbolName : "unknown kernel";

  const auto* launch = std::ranges::find(kRuntimeLaunches, id, &RuntimeLaunch::id);
  const CUresult cause = is_missing_image(error) ? static_cast<CUresult>(error) : latest.look_up_result;
  state.observer.on_event(RefusedLaunch{.symbol = symbol,
                                        .shape = launch->shape(call),
                                        .facts = {.lacks_image = true},
                                        .error = error_name(cause),
                                        .was_awaited = false});
}

}  // namespace headroom
