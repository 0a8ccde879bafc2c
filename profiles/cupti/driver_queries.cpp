#include "profiles/cupti/driver_queries.hpp"

#include <cuda_runtime_api.h>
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

}  // namespace

KernelAttributes query_kernel(CUfunction function) {
  KernelAttributes kernel;
  if (function == nullptr) return kernel;
  const char* symbol = nullptr;
  if (call_driver("cuFuncGetName", &symbol, function) || call_driver("cuKernelGetName", &symbol, function))
    kernel.symbol = symbol;
  kernel.static_shared_bytes = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES).value_or(0);
  kernel.dynamic_limit_bytes = attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  kernel.registers = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS);
  return kernel;
}

// The two APIs number their errors alike, and this call only reads a table.
std::string error_name(CUresult result) { return cudaGetErrorName(static_cast<cudaError_t>(result)); }

}  // namespace headroom
