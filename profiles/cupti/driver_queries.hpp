#pragma once

// Questions to the driver from inside a hook. NVIDIA does not support calls there, so they are asked only
// after a failure. The driver is found at run time, which lets the programs start on a machine without one.

#include <cstdint>
#include <optional>
#include <string>

#include <cuda.h>

namespace headroom {

/// What the driver could tell. It tells nothing once the context has faulted.
struct KernelAttributes {
  std::string symbol = "unknown kernel";
  std::int64_t static_shared_bytes = 0;
  std::optional<std::int64_t> dynamic_limit_bytes;
  std::optional<int> registers;
};

/// `function` may also be a CUkernel, which is what the runtime launches.
KernelAttributes query_kernel(CUfunction function);

/// The runtime's name for an error, "cudaErrorInvalidValue", which is the one that programs print.
std::string error_name(CUresult result);

}  // namespace headroom
