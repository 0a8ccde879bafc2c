#pragma once

// Looking into device memory from the host. Each call waits for `stream`.

#include <vector>

#include <cuda_runtime_api.h>

#include "kernels/plan/problem.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/workspace.hpp"

namespace headroom {

/// The given rows of a tensor, one after another.
std::vector<float> read_rows(const void* tensor, DType dtype, int64_t row_elements,
                             const std::vector<int64_t>& rows, cudaStream_t stream);

/// How many elements are NaN or infinite.
int64_t count_not_finite(const void* tensor, DType dtype, int64_t elements, cudaStream_t stream);

/// How many bytes, counted in whole words of four, no longer hold the NaN fill.
int64_t count_written_bytes(const void* memory, int64_t bytes, cudaStream_t stream);

/// A digest of the buffers' contents, which changes if any word changes or moves.
uint64_t digest_of(const std::vector<const Buffer*>& buffers, cudaStream_t stream);

/// The share of tiles that skip-softmax has skipped since the workspace was prepared.
double skipped_share(const Workspace& workspace, cudaStream_t stream);

}  // namespace headroom
