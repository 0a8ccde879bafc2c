#pragma once

#include "kernels/plan/gpu_limits.hpp"

namespace headroom {

/// Makes a GPU current and reads its limits. Throws UnavailableError if there is no driver or no GPU, and
/// InputError if there are GPUs but none has this index.
GpuLimits open_device(int index);

}  // namespace headroom
