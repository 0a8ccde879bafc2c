#pragma once

// What `--gpu` takes: a built-in GPU, or a file with the same keys as theirs.

#include <string>

#include "kernels/plan/gpu_limits.hpp"

namespace headroom {

/// A built-in GPU, by its short name or by the full one that results give, a file, or a file's text on one
/// line. Throws InputError with the file, the key and the cause.
GpuLimits choose_gpu(const std::string& name_or_file);

/// A file that `choose_gpu` reads back.
std::string gpu_file_text(const GpuLimits& gpu);

}  // namespace headroom
