#pragma once

#include "bench/measure/backends/backend.hpp"

namespace headroom {

/// Loads a plug-in, for good. It needs no GPU. Throws InputError for a file that is not one,
/// or is of a later version.
std::unique_ptr<Backend> make_plugin_backend(const std::string& file);

}  // namespace headroom
