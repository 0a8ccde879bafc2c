#pragma once

#include "analysis/result/result.hpp"

namespace headroom {

/// Gives the native frames of every stack their functions, files and lines, as far as `addr2line` can tell
/// them. An inlined call becomes a frame of its own. Without that program the frames keep only their
/// addresses, and a note says so.
void resolve_native_frames(Result& result);

}  // namespace headroom
