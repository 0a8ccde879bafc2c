#pragma once

// Repairs what benchmark programs really write and no JSON parser accepts: log lines in the middle of a row,
// printf's spellings of NaN, and strings that were never escaped.

#include "analysis/json/parse.hpp"

namespace headroom {

inline constexpr std::size_t kMaxValueBytes = std::size_t{128} << 20U;  ///< Of one row, or one context.
inline constexpr int kMaxRepairs = 4096;  ///< In one row. Each has the row parsed again.

/// How many repairs of each kind were made.
struct Repairs {
  std::size_t log_lines = 0;
  std::size_t non_finite_numbers = 0;
  std::size_t bad_characters = 0;
};

/// Parses the value at the start of `text`, and repairs each place at which the parser stops. If that fails,
/// the result has the error, and its `length` reaches that place; otherwise the repairs are added to `total`.
/// Throws InputError past the limits of size and nesting.
ParsedJson parse_and_mend(std::string_view text, Repairs& total);

}  // namespace headroom
