#pragma once

// Questions to the driver from inside a hook. NVIDIA does not support calls there, so they are rare: after
// a failure or a slow call, for a graph, or once. The driver is found at run time, which lets the programs
// start on a machine without one.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <cuda.h>

#include "kernels/plan/gpu_limits.hpp"
#include "kernels/plan/launch_shape.hpp"
#include "profiles/memory_ledger.hpp"

namespace headroom {

/// What the driver could tell. It tells nothing once the context has faulted.
struct KernelAttributes {
  std::string symbol;
  std::int64_t static_shared_bytes = 0;
  std::optional<std::int64_t> dynamic_limit_bytes;
  std::optional<int> registers;
  std::optional<int> max_block_threads;
  std::optional<Dim3> required_cluster;  ///< From `__cluster_dims__`.
  std::int64_t max_cluster_blocks = 0;
};

/// `function` may also be a CUkernel, which is what the runtime launches.
KernelAttributes query_kernel(CUfunction function);
std::string query_symbol(CUfunction function);

/// The GPU of the calling thread's context, if it has one.
std::optional<GpuLimits> query_gpu();

/// How many blocks of this shape the GPU can hold at once.
std::optional<std::int64_t> query_resident_blocks(CUfunction function, const LaunchShape& shape);

std::optional<CUDA_KERNEL_NODE_PARAMS> query_kernel_node(CUgraphNode node);

/// Of the calling thread's context, if it has one.
std::optional<CUdevice> query_device();
std::optional<std::size_t> query_stack_bytes();
std::optional<std::int64_t> query_free_bytes();

/// Empty if the driver does not say.
std::string query_bus_id(CUdevice device);

bool query_capturing(CUstream stream);

/// A graph's allocations and frees, in the order in which they were added.
std::vector<MemoryEvent> query_memory_nodes(CUgraph graph);

/// Whether an error means that there is no code for this GPU, in a form that this driver can load.
bool is_missing_image(int error);

/// The runtime's name for an error, "cudaErrorInvalidValue", which is the one that programs print.
std::string error_name(CUresult result);

}  // namespace headroom
