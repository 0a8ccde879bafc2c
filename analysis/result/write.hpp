#pragma once

// Results as strict JSON in Google Benchmark's format, one row a line. docs/results.md lists the keys.

#include <iosfwd>

#include "analysis/json/json.hpp"
#include "analysis/result/result.hpp"

namespace headroom {

/// What follows the last row of a file.
inline constexpr std::string_view kResultEnd = "\n]}\n";

void write_result(const Result& result, std::ostream& out);

/// A planned row has none of the keys for times.
Json to_json(const Row& row, Mode mode = Mode::measured);
Json to_json(const Context& context);
Json to_json(const GpuLimits& gpu);

}  // namespace headroom
