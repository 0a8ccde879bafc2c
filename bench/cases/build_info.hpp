#pragma once

#include "analysis/result/result.hpp"
#include "bench/planning/defects.hpp"

namespace headroom {

/// What a result's context can say without a GPU: the date, the defects, and how this program was built.
Context base_context(Mode mode, const Defects& defects);

/// The same for a recorded command. It leaves out the commit and the build, which describe our kernels.
Context command_context(const std::vector<std::string>& command);

/// "headroom 0.1.0 (1a2b3c4d5e), for CUDA architectures 80,90a-real".
std::string version_line();

}  // namespace headroom
