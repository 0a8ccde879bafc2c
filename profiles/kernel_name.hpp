#pragma once

#include <string>

namespace headroom {

/// A symbol as people write it: demangled, without its return type,
/// its parameters or this project's namespace.
/// "_ZN8headroom14combine_sharedENS_12DecodeParamsE" gives "combine_shared". A plain C name stays as it is.
std::string kernel_name(const std::string& symbol);

}  // namespace headroom
