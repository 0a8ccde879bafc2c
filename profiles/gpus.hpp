#pragma once

// GPU limits as data. Each file in profiles/gpus/ is a built-in GPU.

#include <string>
#include <string_view>
#include <vector>

#include "kernels/plan/gpu_limits.hpp"

namespace headroom {

/// "a100", "b200", ...
std::vector<std::string_view> built_in_gpu_names();

/// The built-in GPU with exactly this name. Throws InputError.
GpuLimits load_gpu(std::string_view name);

}  // namespace headroom
