#pragma once

// Searches as the rows of a result file.

#include "analysis/search/frontier.hpp"

namespace headroom {

/// `name` says what was searched. The row is `ok` if any value is safe, whatever happens above it.
Row row_of_search(const Search& found, const std::string& name, Mode mode);

/// One row for each value of the second axis.
std::vector<Row> rows_of_frontier(const Frontier& frontier, const std::string& name, Mode mode);

}  // namespace headroom
