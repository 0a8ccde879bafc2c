#pragma once

#include <span>

#include "analysis/json/json.hpp"
#include "profiles/embedded_file.hpp"

namespace headroom {

/// The HTML of a page that `scripts` draw from `data`.
std::string page_with(std::span<const EmbeddedFile> scripts, const Json& data);

}  // namespace headroom
