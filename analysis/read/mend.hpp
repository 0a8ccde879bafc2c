#pragma once

// Turns the near-JSON that benchmark programs really write into JSON that a strict parser takes.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headroom {

inline constexpr std::size_t kMaxValueBytes = std::size_t{128} << 20U;  ///< Of one row, or one context.

/// How often each kind of fault was put right.
struct Repairs {
  std::size_t foreign_lines = 0;
  std::size_t non_finite_numbers = 0;
  std::size_t bad_characters = 0;
  std::size_t trailing_commas = 0;

  Repairs& operator+=(const Repairs& other);
  /// One phrase for each kind that occurred.
  [[nodiscard]] std::vector<std::string> describe() const;
};

struct MendedValue {
  enum class Outcome { whole, cut_short, not_json };

  Outcome outcome = Outcome::whole;
  std::size_t length = 0;  ///< How much of the text was read.
  std::string json;
  Repairs repairs;
};

/// Mends the value at the start of `text`. `NaN` and `inf` become null; raw control characters, stray
/// backslashes and Latin-1 in strings are escaped; log lines and trailing commas are dropped. Only tokens and
/// brackets are checked: the grammar is the parser's job.
/// Throws InputError past the limits of size and nesting.
MendedValue mend_value(std::string_view text);

}  // namespace headroom
