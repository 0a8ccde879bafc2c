#pragma once

#include <span>
#include <string>
#include <vector>

namespace headroom {

/// Kernels' names in about `width` characters each, such that names which differ still do. Where leaving out
/// the middle would make two alike, each keeps the part that sets it apart instead of its end.
std::vector<std::string> short_names(std::span<const std::string> names, std::size_t width);

}  // namespace headroom
