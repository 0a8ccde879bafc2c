#pragma once

#include <cstdint>
#include <string>

namespace headroom {

/// 50176 -> "50,176". Limits are exact, so messages about them give every digit.
std::string with_commas(std::int64_t value);

/// 13400000000 -> "13.4 GB": decimal units, three significant digits.
std::string readable_bytes(std::int64_t bytes);

}  // namespace headroom
