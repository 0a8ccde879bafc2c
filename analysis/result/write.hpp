#pragma once

// Results as strict JSON in Google Benchmark's format, one row a line. docs/results.md lists the keys.

#include <iosfwd>
#include <string>

#include "analysis/result/result.hpp"

namespace headroom {

/// What follows the last row of a file.
inline constexpr std::string_view kResultEnd = "\n]}\n";

void write_result(const Result& result, std::ostream& out);

/// One JSON object with no line break in it or after it. A planned row has none of the keys for times.
std::string to_json_line(const Row& row, Mode mode = Mode::measured);
std::string to_json_line(const Context& context);

}  // namespace headroom
