#pragma once

// The axes in the name of an NVTX range: "attention backend:flash n:4096" has two. Its parts are separated by
// spaces, commas or slashes.

#include "analysis/result/result.hpp"

namespace headroom {

inline constexpr std::string_view kRangeRowPrefix = "range/name:";

/// `name`, which is the whole name, and then each `key:value` part.
Params range_params(std::string_view range);

/// The name with `*` for the value of one axis.
std::string with_open_axis(std::string_view range, std::string_view key);

}  // namespace headroom
