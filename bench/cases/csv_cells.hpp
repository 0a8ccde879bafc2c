#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// A space stands for any run of spaces.
inline constexpr std::string_view kCsvSeparators = ",;\t| ";

/// The cells of one line of CSV, trimmed and unquoted, without any empty ones at its end. `separator` is one
/// of `kCsvSeparators`. Throws InputError for a quote that is not closed.
std::vector<std::string> csv_cells(std::string_view line, char separator);

}  // namespace headroom
