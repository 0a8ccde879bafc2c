#pragma once

#include <iosfwd>

#include "analysis/result/result.hpp"

namespace headroom {

/// The times, the worst steps and the first failure of a row that has a `replay`.
void print_replay(const Row& row, std::ostream& out);

/// A case's name for a terminal, in which a long `requests` value has its middle left out.
std::string with_short_requests(const std::string& name);

}  // namespace headroom
