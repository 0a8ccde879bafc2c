#pragma once

// Short names for contents, the same on every host. They tell versions apart, and are no defence against
// forgery.

#include <map>
#include <span>
#include <string>

#include "bench/cases/case.hpp"

namespace headroom {

/// Of the cases' names, in order.
std::string sweep_digest(std::span<const Case> cases);

/// Of each config and plug-in that the cases use, by its part of their names: "backend:mine".
std::map<std::string, std::string> file_digests(std::span<const Case> cases);

}  // namespace headroom
