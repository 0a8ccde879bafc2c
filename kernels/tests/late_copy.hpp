#pragma once

#include <cuda_runtime_api.h>

namespace headroom {

/// A kernel that lets the next one start at once, and copies `count` ints only a millisecond later.
void copy_late(int* target, const int* source, int count, cudaStream_t stream);

}  // namespace headroom
