// The driver calls that can refuse a kernel: launches, opt-ins, graph nodes and TMA descriptors.

#include <algorithm>

#include "profiles/cupti/driver_calls.hpp"
#include "profiles/cupti/driver_queries.hpp"

namespace headroom {
namespace {

using LaunchAttributes = std::span<const CUlaunchAttribute>;

/// `geometry` is a launch's parameters, its CUlaunchConfig or a graph's kernel node: they name their fields
/// alike. `refusal` has whatever else the caller knows.
template <typename Geometry>
void report_refusal(RefusedLaunch refusal, CUresult result, CUfunction function, const Geometry& geometry,
                    LaunchAttributes attributes, CallState& state) {
  const KernelAttributes kernel = query_kernel(function);
  const std::string error = error_name(result);
  if (refusal.symbol.empty()) refusal.symbol = kernel.symbol;
  refusal.error = error;
  LaunchShape& shape = refusal.shape;
  shape = {.grid = {geometry.gridDimX, geometry.gridDimY, geometry.gridDimZ},
           .block = {geometry.blockDimX, geometry.blockDimY, geometry.blockDimZ},
           .static_shared_bytes = kernel.static_shared_bytes,
           .dynamic_shared_bytes = geometry.sharedMemBytes};
  KernelFacts& facts = refusal.facts;
  facts = {.registers = kernel.registers,
           .max_block_threads = kernel.max_block_threads,
           .cluster = kernel.required_cluster,
           .max_cluster_blocks = kernel.max_cluster_blocks,
           .lacks_image = is_missing_image(result)};
  if (kernel.dynamic_limit_bytes) {
    const int64_t limit = kernel.static_shared_bytes + *kernel.dynamic_limit_bytes;
    shape.opted_in = limit > kDefaultSharedBytes;
    if (limit != kDefaultSharedBytes && limit < shape.shared_bytes())
      facts.dynamic_limit_bytes = kernel.dynamic_limit_bytes;
  }
  for (const CUlaunchAttribute& attribute : attributes) {
    const auto& [x, y, z] = attribute.value.clusterDim;
    if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION) facts.cluster = {x, y, z};
  }
  if (result == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE)
    facts.resident_blocks = query_resident_blocks(function, shape);
  state.observer.on_event(refusal);
}

template <typename Params>
void read_launch(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS) return;
  const auto& params = params_of<Params>(call);
  const RefusedLaunch known{.symbol = call.symbolName != nullptr ? call.symbolName : "",
                            .was_awaited = !state.graphs.any_capture()};
  if constexpr (requires { params.config; }) {
    if (params.config == nullptr) return;
    const CUlaunchConfig& config = *params.config;
    report_refusal(known, result, params.f, config,
                   {config.attrs, config.attrs != nullptr ? config.numAttrs : 0}, state);
  } else {
    report_refusal(known, result, params.f, params, {}, state);
  }
}

template <typename Node>
CUfunction function_of(const Node& node) {
  if constexpr (requires { node.kern; }) {
    if (node.func == nullptr) return reinterpret_cast<CUfunction>(node.kern);
  }
  return node.func;
}

template <typename Params>
concept UpdatesGraph = requires(Params params) {
  params.hGraphExec;
};

/// A call that adds a node to a graph, or changes one. Its node is a kernel's, or of any kind.
template <typename Params>
void read_node(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto* node = params_of<Params>(call).nodeParams;
  if (result == CUDA_SUCCESS || node == nullptr) return;
  const RefusedLaunch known{.was_awaited = false, .is_graph_update = UpdatesGraph<Params>};
  if constexpr (requires { node->type; }) {
    if (node->type == CU_GRAPH_NODE_TYPE_KERNEL)
      report_refusal(known, result, function_of(node->kernel), node->kernel, {}, state);
  } else {
    report_refusal(known, result, function_of(*node), *node, {}, state);
  }
}

void read_node_attribute(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& [node, id, value] = params_of<cuGraphKernelNodeSetAttribute_params>(call);
  const bool shapes_launch =
      id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION || id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE;
  if (result == CUDA_SUCCESS || !shapes_launch || value == nullptr) return;
  const CUlaunchAttribute attribute{.id = id, .value = *value};
  if (const auto kernel = query_kernel_node(node))
    report_refusal({.was_awaited = false}, result, function_of(*kernel), *kernel, {&attribute, 1}, state);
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
  state.observer.on_event(
      RefusedLaunch{.symbol = kernel.symbol,
                    .shape = {.static_shared_bytes = kernel.static_shared_bytes,
                              .dynamic_shared_bytes = bytes,
                              .opted_in = true},
                    .facts = {.registers = kernel.registers, .lacks_image = is_missing_image(result)},
                    .error = error,
                    .is_opt_in = true,
                    .was_awaited = false});
}

void read_function_attribute(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuFuncSetAttribute_params>(call);
  report_opt_in(result, params.hfunc, params.attrib, params.value, state);
}

void read_kernel_attribute(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  const auto& params = params_of<cuKernelSetAttribute_params>(call);
  report_opt_in(result, reinterpret_cast<CUfunction>(params.kernel), params.attrib, params.val, state);
}

template <typename Params>
void read_tensor_map(const CUpti_CallbackData& call, CUresult result, CallState& state) {
  if (result == CUDA_SUCCESS) return;
  constexpr std::array<uint32_t, 13> kElementBytesByType{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  const auto& params = params_of<Params>(call);
  const std::size_t type = params.tensorDataType;
  const uint32_t swizzle = std::min<uint32_t>(params.swizzle, CU_TENSOR_MAP_SWIZZLE_128B);
  TensorMapRequest request{
      .address = reinterpret_cast<uint64_t>(params.globalAddress),
      .rank = params.tensorRank,
      .element_bytes = type < kElementBytesByType.size() ? kElementBytesByType.at(type) : 0,
      .swizzle_bytes = swizzle == CU_TENSOR_MAP_SWIZZLE_NONE ? 0 : 16U << swizzle};
  const auto copy = [](const auto* source, uint32_t count, auto& target) {
    if (source != nullptr && count <= target.size()) std::copy_n(source, count, target.begin());
  };
  copy(params.globalDim, request.rank, request.extents);
  copy(params.globalStrides, request.rank - 1, request.stride_bytes);
  if constexpr (requires { params.boxDim; }) {
    request.has_box = true;
    copy(params.boxDim, request.rank, request.box);
  }
  state.observer.on_detail(RefusedTensorMap{call.functionName, error_name(result), request});
}

}  // namespace

std::vector<WatchedCall> launch_calls() {
  constexpr auto kKernel = WatchedCall::Launches::kernel;
  return {
    HEADROOM_WATCH(cuLaunchKernel, read_launch, kKernel),
        HEADROOM_WATCH(cuLaunchKernel_ptsz, read_launch, kKernel),
        HEADROOM_WATCH(cuLaunchKernelEx, read_launch, kKernel),
        HEADROOM_WATCH(cuLaunchKernelEx_ptsz, read_launch, kKernel),
        HEADROOM_WATCH(cuLaunchCooperativeKernel, read_launch, kKernel),
        HEADROOM_WATCH(cuLaunchCooperativeKernel_ptsz, read_launch, kKernel),
        {CUPTI_DRIVER_TRACE_CBID_cuFuncSetAttribute, read_function_attribute},
        {CUPTI_DRIVER_TRACE_CBID_cuKernelSetAttribute, read_kernel_attribute},

        HEADROOM_WATCH(cuGraphAddKernelNode, read_node), HEADROOM_WATCH(cuGraphAddKernelNode_v2, read_node),
        HEADROOM_WATCH(cuGraphKernelNodeSetParams, read_node),
        HEADROOM_WATCH(cuGraphKernelNodeSetParams_v2, read_node),
        HEADROOM_WATCH(cuGraphExecKernelNodeSetParams, read_node),
        HEADROOM_WATCH(cuGraphExecKernelNodeSetParams_v2, read_node),
        HEADROOM_WATCH(cuGraphAddNode, read_node), HEADROOM_WATCH(cuGraphAddNode_v2, read_node),
        HEADROOM_WATCH(cuGraphNodeSetParams, read_node), HEADROOM_WATCH(cuGraphExecNodeSetParams, read_node),
        {CUPTI_DRIVER_TRACE_CBID_cuGraphKernelNodeSetAttribute, read_node_attribute},

        HEADROOM_WATCH(cuTensorMapEncodeTiled, read_tensor_map),
        HEADROOM_WATCH(cuTensorMapEncodeIm2col, read_tensor_map),
#if CUDA_VERSION >= 12080
        HEADROOM_WATCH(cuTensorMapEncodeIm2colWide, read_tensor_map),
#endif
  };
}

}  // namespace headroom
