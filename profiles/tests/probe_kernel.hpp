#pragma once

namespace headroom {

inline constexpr int kProbeStaticBytes = 256;

/// A kernel with static shared memory and one pointer parameter, which may be null.
const void* probe_kernel();

}  // namespace headroom
