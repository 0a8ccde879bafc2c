#pragma once

#include <cstdint>

namespace headroom {

/// Measures how reliable `find --speed` and `history` are, on simulated programs and commits. It prints the
/// figures in docs/find.md and docs/history.md.
void print_search_rates(int64_t trials);

}  // namespace headroom
