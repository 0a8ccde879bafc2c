#pragma once

// GPU limits as data. Each file in profiles/gpus/ is a built-in GPU, and a user's file has the same keys.

#include <string>
#include <string_view>
#include <vector>

#include "kernels/plan/gpu_limits.hpp"

namespace headroom {

/// "a100", "b200", ...
std::vector<std::string_view> built_in_gpu_names();

/// A built-in GPU, by its short name in any letter case or by the full name that results give, or a JSON
/// file. Throws InputError with the file, the key and the cause.
GpuLimits load_gpu(const std::string& name_or_file);

}  // namespace headroom
