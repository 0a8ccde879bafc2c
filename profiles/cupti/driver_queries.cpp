#include "profiles/cupti/driver_queries.hpp"

#include <array>
#include <cctype>
#include <string_view>

#include <dlfcn.h>

namespace headroom {
namespace {

template <typename... Arguments>
bool call_driver(const char* name, Arguments... arguments) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  auto* function =
      reinterpret_cast<CUresult (*)(Arguments...)>(driver != nullptr ? dlsym(driver, name) : nullptr);
  return function != nullptr && function(arguments...) == CUDA_SUCCESS;
}

std::optional<int> attribute(CUfunction function, CUfunction_attribute which) {
  int value = 0;
  CUdevice device = 0;
  if (call_driver("cuFuncGetAttribute", &value, which, function) ||
      (call_driver("cuCtxGetDevice", &device) &&
       call_driver("cuKernelGetAttribute", &value, which, function, device))) {
    return value;
  }
  return std::nullopt;
}

/// Of the calling thread's GPU. 0 if the driver does not say.
int device_attribute(CUdevice_attribute which) {
  int value = 0;
  if (const auto device = query_device()) call_driver("cuDeviceGetAttribute", &value, which, *device);
  return value;
}

}  // namespace

std::string query_symbol(CUfunction function) {
  const char* symbol = nullptr;
  const bool named = function != nullptr && (call_driver("cuFuncGetName", &symbol, function) ||
                                             call_driver("cuKernelGetName", &symbol, function));
  return named && symbol != nullptr ? symbol : "unknown kernel";
}

KernelAttributes query_kernel(CUfunction function) {
  KernelAttributes kernel{.symbol = query_symbol(function)};
  if (function == nullptr) return kernel;
  kernel.static_shared_bytes = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES).value_or(0);
  kernel.dynamic_limit_bytes = attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  kernel.registers = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
  kernel.max_block_threads = attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
  const auto value = [&](CUfunction_attribute which) { return attribute(function, which).value_or(0); };
  if (const int width = value(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH); width > 0) {
    kernel.required_cluster = {width, value(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT),
                               value(CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH)};
  }
  const bool opted_in = value(CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) != 0;
  kernel.max_cluster_blocks = device_attribute(CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH) == 0 ? 1
                              : opted_in                                                ? 16
                                                                                        : 8;
  return kernel;
}

std::optional<int64_t> query_resident_blocks(CUfunction function, const LaunchShape& shape) {
  int per_sm = 0;
  if (!call_driver("cuOccupancyMaxActiveBlocksPerMultiprocessor", &per_sm, function,
                   static_cast<int>(shape.block.volume()),
                   static_cast<std::size_t>(shape.dynamic_shared_bytes))) {
    return std::nullopt;
  }
  return int64_t{per_sm} * device_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
}

std::optional<CUDA_KERNEL_NODE_PARAMS> query_kernel_node(CUgraphNode node) {
  CUDA_KERNEL_NODE_PARAMS params{};
  return call_driver("cuGraphKernelNodeGetParams_v2", node, &params) ? std::optional(params) : std::nullopt;
}

std::optional<CUdevice> query_device() {
  CUdevice device = 0;
  return call_driver("cuCtxGetDevice", &device) ? std::optional(device) : std::nullopt;
}

std::optional<std::size_t> query_stack_bytes() {
  std::size_t bytes = 0;
  return call_driver("cuCtxGetLimit", &bytes, CU_LIMIT_STACK_SIZE) ? std::optional(bytes) : std::nullopt;
}

std::optional<int64_t> query_free_bytes() {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  if (!call_driver("cuMemGetInfo_v2", &free_bytes, &total_bytes)) return std::nullopt;
  return static_cast<int64_t>(free_bytes);
}

std::string query_bus_id(CUdevice device) {
  std::array<char, 32> bus_id{};
  call_driver("cuDeviceGetPCIBusId", bus_id.data(), static_cast<int>(bus_id.size()) - 1, device);
  return bus_id.data();
}

std::optional<GpuLimits> query_gpu() {
  CUdevice device = 0;
  std::array<char, 256> name{};
  std::size_t memory_bytes = 0;
  if (!call_driver("cuCtxGetDevice", &device) ||
      !call_driver("cuDeviceGetName", name.data(), static_cast<int>(name.size()) - 1, device) ||
      !call_driver("cuDeviceTotalMem_v2", &memory_bytes, device)) {
    return std::nullopt;
  }
  const auto read = device_attribute;
  return GpuLimits{.name = name.data(),
                   .sm = 10 * read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                         read(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
                   .sm_count = read(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                   .shared_opt_in_bytes = read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
                   .shared_per_sm_bytes = read(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
                   .memory_bytes = static_cast<int64_t>(memory_bytes)};
}

bool query_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return call_driver("cuStreamIsCapturing", stream, &status) && status != CU_STREAM_CAPTURE_STATUS_NONE;
}

std::vector<MemoryEvent> query_memory_nodes(CUgraph graph) {
  std::size_t count = 0;
  if (!call_driver("cuGraphGetNodes", graph, static_cast<CUgraphNode*>(nullptr), &count) || count == 0)
    return {};
  std::vector<CUgraphNode> nodes(count);
  if (!call_driver("cuGraphGetNodes", graph, nodes.data(), &count)) return {};

  std::vector<MemoryEvent> events;
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    call_driver("cuGraphNodeGetType", node, &type);
    CUDA_MEM_ALLOC_NODE_PARAMS memory{};
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && call_driver("cuGraphMemAllocNodeGetParams", node, &memory))
      events.push_back({MemoryEvent::Kind::allocate, memory.dptr, static_cast<int64_t>(memory.bytesize)});
    if (type == CU_GRAPH_NODE_TYPE_MEM_FREE && call_driver("cuGraphMemFreeNodeGetParams", node, &memory.dptr))
      events.push_back({MemoryEvent::Kind::free, memory.dptr});
  }
  return events;
}

// The runtime gives these errors the same numbers.
bool is_missing_image(int error) {
  return error == CUDA_ERROR_NO_BINARY_FOR_GPU || error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ||
         error == CUDA_ERROR_JIT_COMPILER_NOT_FOUND || error == CUDA_ERROR_JIT_COMPILATION_DISABLED;
}

// Asking the runtime would start a second one inside a recorded program. Its names are the driver's in camel
// case, but for a few.
std::string error_name(CUresult result) {
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return "cudaErrorMemoryAllocation";
  if (result == CUDA_ERROR_INVALID_HANDLE) return "cudaErrorInvalidResourceHandle";
  if (result == CUDA_ERROR_LAUNCH_FAILED) return "cudaErrorLaunchFailure";
  if (result == CUDA_ERROR_NO_BINARY_FOR_GPU) return "cudaErrorNoKernelImageForDevice";
  if (result == CUDA_ERROR_INVALID_CONTEXT) return "cudaErrorDeviceUninitialized";
  if (result == CUDA_ERROR_NOT_FOUND) return "cudaErrorSymbolNotFound";
  const char* driver_name = nullptr;
  if (!call_driver("cuGetErrorName", result, &driver_name)) return "CUDA error " + std::to_string(result);
  std::string name;
  char previous = 0;
  for (const char c : std::string_view(driver_name)) {
    if (c != '_') name += previous == '_' ? c : static_cast<char>(std::tolower(c));
    previous = c;
  }
  return name;
}

}  // namespace headroom
