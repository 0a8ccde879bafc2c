#pragma once

#include <cstdint>
#include <initializer_list>

namespace headroom {

using std::int32_t;
using std::int64_t;
using std::uint32_t;
using std::uint64_t;

inline constexpr int64_t kKiB = 1024;
inline constexpr int64_t kMiB = 1024 * kKiB;
inline constexpr int64_t kGiB = 1024 * kMiB;

template <typename T>
constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <typename T>
constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

/// The product or sum of sizes. Both throw InputError past 2^62, which leaves room to round the result up.
int64_t checked_product(std::initializer_list<int64_t> factors);
int64_t checked_sum(std::initializer_list<int64_t> terms);

}  // namespace headroom
