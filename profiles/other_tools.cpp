#include "profiles/other_tools.hpp"

#include <array>
#include <cstdlib>
#include <utility>

namespace headroom {

std::optional<std::string> other_tool() {
  constexpr std::array kSigns{
      std::pair{"NSYS_PROFILING_SESSION_ID", "Nsight Systems"},
      std::pair{"NV_COMPUTE_PROFILER_PERFWORKS_DIR", "Nsight Compute"},
      std::pair{"NV_SANITIZER_INJECTION_PORT_BASE", kComputeSanitizer},
      std::pair{"CUDA_INJECTION64_PATH", "the tool in CUDA_INJECTION64_PATH"},
  };
  for (const auto& [variable, tool] : kSigns) {
    const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe): nothing here sets variables
    if (value != nullptr && *value != '\0') return tool;
  }
  return std::nullopt;
}

}  // namespace headroom
