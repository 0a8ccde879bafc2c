#pragma once

#include "kernels/runtime/buffer.hpp"

namespace headroom {

/// Reads a buffer and does nothing else: the yardstick for bandwidth, and the broom for the L2.
void read_memory(const Buffer& buffer, cudaStream_t stream);

}  // namespace headroom
