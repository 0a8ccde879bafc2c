#pragma once

// The batch notation of vLLM's attention benchmarks: groups joined by `_`, each `[count]q<new>[s<total>]`.

#include <string>
#include <string_view>
#include <vector>

#include "kernels/plan/problem.hpp"

namespace headroom {

/// Throws InputError.
std::vector<RequestRun> parse_requests(std::string_view text);

/// The shortest text for these requests, in their order.
std::string requests_text(const std::vector<RequestRun>& requests);

}  // namespace headroom
