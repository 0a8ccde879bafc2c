#pragma once

#include <iosfwd>

#include "analysis/result/result.hpp"

namespace headroom {

/// A result for a terminal: what it ran on, a row a case with its units, the rows' notes, and a tally.
void print_result(const Result& result, std::ostream& out);

}  // namespace headroom
