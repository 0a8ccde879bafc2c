#pragma once

#include <optional>
#include <string>

namespace headroom {

inline constexpr const char* kComputeSanitizer = "Compute Sanitizer";

/// The name of the profiler or checker that this process runs under, if its environment shows one.
///
/// Ask before subscribing to CUPTI. Under Nsight Systems a second subscriber is accepted, and the report then
/// silently loses every kernel.
std::optional<std::string> other_tool();

}  // namespace headroom
