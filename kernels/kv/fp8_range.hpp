#pragma once

namespace headroom {

/// E4M3's largest finite value, to which a scale takes the largest magnitude that it covers.
inline constexpr float kLargestFp8 = 448;

}  // namespace headroom
