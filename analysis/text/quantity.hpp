#pragma once

// Numbers with units, as people write and read them. Each parser throws InputError with an example.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace headroom {

/// A count: "768K", "1m", "1.5M" or "1_048_576". K is 1,024.
std::int64_t parse_size(std::string_view text);

/// Bytes: a size, "48 KiB" (powers of 1,024) or "100MB" (powers of 1,000).
std::int64_t parse_bytes(std::string_view text);

/// "250us", "1.5 ms" or "2min". A bare number is seconds.
double parse_seconds(std::string_view text);

/// "3%" or "3", as the fraction 0.03.
double parse_percent(std::string_view text);

/// `value`, if it is from `low` to `high`.
std::int64_t require_within(std::int64_t value, std::int64_t low, std::int64_t high);

/// A plain number that fills `text`, whatever the locale. "nan" and "inf" are numbers here.
std::optional<double> to_number(std::string_view text);
std::optional<std::int64_t> to_integer(std::string_view text);

/// 0.0000188 -> "18.8 us".
std::string readable_seconds(double seconds);

/// (3.1e12, "B/s") -> "3.1 TB/s".
std::string readable_rate(double per_second, std::string_view unit);

/// A table's cell for a launch's shared memory: "49,152 / 232,448 B". The limits of a column line up.
std::string bytes_of_limit(std::int64_t bytes, std::int64_t limit_bytes);

/// A ratio as a change: 1.052 -> "+5.2%", and 134 -> "134x".
std::string readable_ratio(double ratio);

}  // namespace headroom
