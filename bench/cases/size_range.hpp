#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace headroom {

/// The values of "1..64" (each one), "8..256:+8" or "1K..1M:x2", from the first end up to the second at most.
/// Empty for text that is not written as a range. Throws InputError, also past `kMaxSweepCases` values.
std::vector<int64_t> parse_size_range(std::string_view text);

}  // namespace headroom
